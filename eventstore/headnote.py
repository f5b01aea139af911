"""The head, noted beside the database: a chain alone cannot show that its tail is gone."""

import os
from collections.abc import Callable

from blake3 import blake3

from .records import Finding, Head
from .tuples import NamedTuple

SUFFIX = ".head"


class Note(NamedTuple):
    log_id: str
    head: Head


def write(database: str, note: Note) -> None:
    """Call after the commit is durable. Unsynced, the note can lag but never lead."""
    text = f"evlog.head.v1 {note.log_id} {note.head.seq:020d} {note.head.hash}".encode()
    try:
        fd = os.open(database + SUFFIX, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
        try:
            os.write(fd, b"%s %s\n" % (text, _checksum(text)))
        finally:
            os.close(fd)
    except OSError:
        pass  # The commit has landed and must be acknowledged; replay reports a note that lags.


def read(database: str) -> Note | None:
    """None if the note is missing, or torn by a crash or by a write in progress."""
    try:
        with open(database + SUFFIX, "rb", buffering=0) as file:
            text, _, checksum = file.read(256).partition(b"\n")[0].strip().rpartition(b" ")
        _, log_id, seq, digest = text.decode().split(" ")
        return Note(log_id, Head(int(seq), digest)) if checksum == _checksum(text) else None
    except (OSError, ValueError):
        return None


def disagreement(note: Note, log_id: str, head: Head, hash_at: Callable[[int], str | None]) -> Finding | None:
    """How a log contradicts a note that was read before it, if it does."""
    noted = note.head
    if note.log_id != log_id:
        return Finding(None, "head.other_log", f"this is log {log_id}, but its head note names {note.log_id}")
    if noted.seq > head.seq:
        message = f"the log ends at event {head.seq}, but its head note says that it reached {noted.seq}"
        return Finding(head.seq + 1, "head.ahead", message)
    if noted.seq and noted != head and hash_at(noted.seq) != noted.hash:
        return Finding(noted.seq, "head.mismatch", f"event {noted.seq} is not the one in the head note")
    return None


def _checksum(text: bytes) -> bytes:
    return blake3(text).hexdigest(4).encode()
