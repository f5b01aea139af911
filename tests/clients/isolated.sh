#!/bin/sh
# isolated.sh COMMAND...  Run from the checkout, with only a loopback network, a private /tmp and an empty environment.
# The process namespace ends with the command, and with it every client and tool that was left running.
set -eu

node=$(command -v node) || { echo "The clients need Node.js on PATH." >&2; exit 2; }
[ "$(id -u)" = 0 ] || as_root=--map-root-user

exec env -i PATH="/usr/sbin:/usr/bin:/sbin:/bin" HOME=/tmp LANG=C.UTF-8 REAL_CLIENTS_NODE="$node" \
    unshare ${as_root-} --net --mount --pid --mount-proc --kill-child sh -euc '
        checkout=$(pwd -P)
        ip link set lo up
        mount -t tmpfs tmpfs /tmp
        # A checkout below /tmp has just been hidden.
        mkdir -p "$checkout"
        mount --no-canonicalize --rbind . "$checkout"
        cd "$checkout"
        # This shell stays, to reap orphans.
        "$@" || exit' sh "$@"
