"""The head, noted beside the database: a chain alone cannot show that its tail is gone."""

import os
from collections.abc import Callable

from blake3 import blake3

from .records import Finding, Head
from .tuples import NamedTuple

SUFFIX = ".head"
_FLAGS = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
_LONGEST = 256


class Note(NamedTuple):
    log_id: str
    head: Head


class Keeper:
    """The note, held open for one commit. A note that cannot be read or written stops no commit."""

    text = b""
    _fd: int | None = None

    def __init__(self, database: str) -> None:
        self._path = database + SUFFIX

    def __enter__(self) -> "Keeper":
        try:
            self._fd = os.open(self._path, _FLAGS, 0o600)
            self.text = os.read(self._fd, _LONGEST)
        except OSError:
            self.text = _text_at(self._path)
        return self

    def __exit__(self, *_: object) -> None:
        if self._fd is not None:
            os.close(self._fd)

    def write(self, text: bytes) -> None:
        """Call after the commit is durable. Unsynced, the note can lag but never lead."""
        if self._fd is not None:
            try:
                os.lseek(self._fd, 0, os.SEEK_SET)
                os.write(self._fd, text)
            except OSError:
                pass  # The commit has landed and must be acknowledged; replay reports a note that lags.


def text_of(log_id: str, head: tuple[int, str]) -> bytes:
    fields = f"evlog.head.v1 {log_id} {head[0]:020d} {head[1]}".encode()
    return b"%s %s\n" % (fields, _checksum(fields))


def write(database: str, note: Note) -> None:
    with Keeper(database) as keeper:
        keeper.write(text_of(*note))


def read(database: str) -> Note | None:
    return parse(_text_at(database + SUFFIX))


def parse(text: bytes) -> Note | None:
    """None if the note is missing, or torn by a crash or by a write in progress."""
    fields, _, checksum = text.partition(b"\n")[0].strip().rpartition(b" ")
    try:
        _, log_id, seq, digest = fields.decode().split(" ")
        return Note(log_id, Head(int(seq), digest)) if checksum == _checksum(fields) else None
    except ValueError:
        return None


def _text_at(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(_LONGEST)
    except OSError:
        return b""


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
