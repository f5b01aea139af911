#!/bin/sh
# A tour of evlog in a scratch folder. Each step is a `step` heading and a few `run` lines.
set -eu

examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export HOME="$scratch" EVLOG_HOME="$scratch/evlog"
unset EVLOG_LOG
cd "$scratch"

step() { printf '\n== %s\n' "$1"; }

# run COMMAND [STATUS]: show a command line, run it, and stop unless it exits with STATUS (default 0).
run() {
    printf '\n$ %s\n' "$1"
    status=0
    eval "$1" || status=$?
    if [ "$status" -ne "${2:-0}" ]; then
        echo "demo: that exited with $status, not ${2:-0}" >&2
        exit 1
    fi
}

step "Archive a Claude Code session. A second import adds nothing."
cp "$examples/session.jsonl" .
run "evlog import session.jsonl"
run "evlog import session.jsonl"

step "Read it. The last tool call has no result: whether the push happened is unknown."
run "evlog archive list"
run "evlog archive show session.jsonl"

step "Lose the source, and get every byte back."
run "mv session.jsonl original.jsonl"
run "evlog archive export session.jsonl | cmp - original.jsonl && echo identical"

step "Audit the log."
run "evlog replay"

step "Backdate an event in a copy of the log. The audit names it."
cp "$examples/tamper.py" .
run "python3 tamper.py evlog/log.db tampered.db"
run "evlog replay --log tampered.db" 1
