"""Hook calls that could not reach the log, kept in files until the next tick. Hooks import this."""

import os
import time
from collections.abc import Iterator

from blake3 import blake3

VARIABLE = "EVLOG_SPOOL"
"""Names a spool inside evlog's own sandbox, where the log is hidden."""


def fallback_folder(log: str) -> str:
    """For when the log's own folder is unwritable or hidden. A timer's TMPDIR need not be an agent's."""
    temporary = "/tmp" if os.name == "posix" else os.environ.get("TEMP", ".")
    return os.path.join(temporary, "evlog-spool-" + blake3(os.fsencode(os.path.realpath(log))).hexdigest(8))


def is_ours(folder: str) -> bool:
    """Anyone can make a folder in /tmp."""
    status = os.lstat(folder)
    return os.name != "posix" or (status.st_uid == os.geteuid() and status.st_mode == 0o040700)


def put(folders: list[str], client: str, payload: bytes) -> bool:
    name = f"{time.time_ns():020d}-{os.urandom(6).hex()}.{client}"
    for folder in folders:
        try:
            if not os.path.lexists(folder):
                os.makedirs(folder, 0o700, exist_ok=True)
            if is_ours(folder):
                _write_durably(folder, name, payload)
                return True
        except OSError:
            continue
    return False


def _write_durably(folder: str, name: str, payload: bytes) -> None:
    from ..eventstore.files import sync_folder

    partial = os.path.join(folder, f".{name}")
    try:
        with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        os.rename(partial, os.path.join(folder, name))
    finally:
        if os.path.lexists(partial):
            os.unlink(partial)
    sync_folder(folder)


def folders_of(log: str) -> list[str]:
    import glob

    found = [log + ".spool", *glob.glob(glob.escape(fallback_folder(log)) + "*")]
    return [folder for folder in found if os.path.isdir(folder) and is_ours(folder)]


def waiting(log: str) -> Iterator[str]:
    """Oldest first. A sandbox can write here, so only plain files with a spooled call's name count."""
    import re

    entries = [entry for folder in folders_of(log) for entry in os.scandir(folder)]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if re.fullmatch(r"0\d{19}-[0-9a-f]{12}\.[a-z]+", entry.name) and entry.is_file(follow_symlinks=False):
            yield entry.path


class lent:
    """A spool of its own for one sandbox, which must not see other calls. It stays only if it was used."""

    def __init__(self, log: str) -> None:
        self._folder = f"{fallback_folder(log)}-{os.urandom(6).hex()}"

    def __enter__(self) -> str:
        os.mkdir(self._folder, 0o700)
        return self._folder

    def __exit__(self, *_: object) -> None:
        if not os.listdir(self._folder):
            os.rmdir(self._folder)
