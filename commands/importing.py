"""Archiving transcript files: exact bytes, only what is new, in commits of bounded size."""

import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, Literal

import msgspec

from ..eventstore.errors import BadInput, Conflict
from ..eventstore.files import live_files
from ..projections import archives
from ..projections.streams.archive import Abandoned, Archive, Grew, Started
from ..projections.transcripts import reading
from .effects.files import printable
from .effects.identity import this_user
from .incident import Incident, check_choice, choices
from .transact import Ledger, Transaction

CHUNK_BYTES = 4 << 20
_OUTCOMES = ("abandoned",)


class Imported(msgspec.Struct, kw_only=True):
    """What became of one file. `skipped` is no transcript; `failed` could not be read, or was named and is none."""

    path: str
    status: Literal["new", "grew", "rewritten", "unchanged", "skipped", "failed"]
    id: str | None = None
    generation: int | None = None
    added_bytes: int = 0
    parts_at: int | None = None
    code: str | None = None
    reason: str | None = None


def check_paths(paths: Iterable[str]) -> None:
    for path in paths:
        if not os.path.exists(path):
            hint = "Name transcript files or folders: evlog import ~/.claude/projects"
            raise BadInput("import.not_found", f"There is no file or folder {printable(path)}.", hint)


def import_paths(
    ledger: Ledger, paths: list[str], progress: Callable[[int, int], None] | None = None
) -> list[Imported]:
    """One file's failure does not stop the others. `progress` gets bytes done and bytes in all."""
    check_paths(paths)
    results: list[Imported] = []
    files = dict.fromkeys(walk(paths, results), 0)
    for path in files:
        with suppress(OSError):
            files[path] = os.path.getsize(path)
    total, done = sum(files.values()), 0

    def reached(offset: int) -> None:
        if progress:
            progress(min(done + offset, total), total)

    for path, size in files.items():
        result = import_file(ledger, path, reached)
        if result.status == "skipped" and path in paths:
            result.status = "failed"
        results.append(result)
        done += size
    return results


def import_file(
    ledger: Ledger, path: str, reached: Callable[[int], None] = lambda offset: None, trust_start: bool = False
) -> Imported:
    """With `trust_start` only the last stored piece is compared, so the cost follows what is new."""
    result = Imported(path=printable(path), status="unchanged")
    try:
        # A file that changed while it was read is compared once more, in case it was rewritten.
        for _ in range(2):
            before = os.stat(path)
            _refuse_special(before, ledger.store.path)
            copy = _Copy(ledger, path, trust_start)
            more = True
            while more:
                # Losing every race for a while only means that another import is doing this work.
                with suppress(Conflict):
                    more = ledger.transact(copy.step)
                    copy.committed(result)
                reached(copy.offset)
            if os.stat(path).st_mtime_ns == before.st_mtime_ns:
                break
    except reading.NotATranscript as error:
        result.status, result.code = "skipped", "import.not_a_transcript"
        result.reason = f"it is not a transcript: {error}"
    except OSError as error:
        result.status, result.code = "failed", "import.unreadable"
        result.reason = f"it cannot be read: {error.strerror}"
    return result


def recover(ledger: Ledger, stream: str, dry_run: bool) -> Incident:
    """Copying a file changes nothing outside the log, so an interrupted import is simply finished."""
    source = ledger.load(stream).state.source
    incident = partial(Incident, stream=stream, in_flight=f"the import of {source}")
    problem = (
        None
        if source and archives.stream_for(source, ledger.store.scope) == stream and os.path.isfile(source)
        else "the file is gone"
    )
    if not problem and not dry_run:
        problem = import_file(ledger, source).reason
    if problem:
        unknown = "what the rest of the file held"
        return incident(
            status="unknown", found=problem, action="nothing", unknown=unknown, resolve=choices(stream, _OUTCOMES)
        )
    action = "would import the rest" if dry_run else "imported the rest"
    return incident(status="settled", found="the file is still there", action=action)


def resolve(ledger: Ledger, stream: str, outcome: str, note: bytes | None) -> None:
    check_choice(stream, outcome, _OUTCOMES)
    ledger.record(stream, Abandoned(this_user()), content=note)


def walk(paths: Iterable[str], failures: list[Imported]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        reason = f"it cannot be listed: {error.strerror}"
        failures.append(
            Imported(path=printable(error.filename), status="failed", code="import.unreadable", reason=reason)
        )

    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        for folder, subfolders, names in os.walk(path, onerror=unreadable):
            subfolders.sort()
            # Links to folders are not followed, but they are counted among what was skipped.
            links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
            yield from filter(_may_exist, (os.path.join(folder, name) for name in sorted(names + links)))


def _may_exist(path: str) -> bool:
    """A file that cannot be looked at is reported, where a dangling link is passed over."""
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True


def _refuse_special(file: os.stat_result, log: str) -> None:
    if not stat.S_ISREG(file.st_mode):
        raise reading.NotATranscript("it is not a regular file")
    # Opening one of these would drop SQLite's locks on the log.
    for own in live_files(log):
        with suppress(FileNotFoundError):
            if os.path.samestat(file, os.stat(own)):
                raise reading.NotATranscript("it is the log itself")


class _Copy:
    """Brings an archive level with its file, one commit at a time. Each step looks at both afresh."""

    def __init__(self, ledger: Ledger, path: str, trust_start: bool) -> None:
        self._store = ledger.store
        self._trust_start = trust_start
        self._path = path
        self._stream = archives.stream_for(path, ledger.store.scope)
        self._agreed = (0, 0, 0)  # Inode, generation, and the bytes in which they are known to agree.
        self._facts: list[Started | Grew] = []
        self.offset = 0

    def step(self, transaction: Transaction) -> bool:
        """Record the next chunk. True if more follow."""
        archive: Archive = transaction.state(self._stream)
        self._facts = []
        with open(self._path, "rb") as file:
            status = os.fstat(file.fileno())
            self._inode, self._generation = status.st_ino, len(archive.generations)
            if not archive.generations:
                reading.detect(lambda: _chunks(file), [])
            parts_at = self._first_difference(file, archive, archive.newest.size - 1 if self._trust_start else 0)
            if parts_at is not None and self._trust_start:
                self._agreed = (0, 0, 0)
                parts_at = self._first_difference(file, archive, 0)
            if not archive.generations or parts_at is not None:
                self._generation += 1
                source = printable(os.path.realpath(self._path))
                self._facts.append(Started(self._generation, source, parts_at, more=status.st_size > 0))
                transaction.record(self._stream, self._facts[-1])
            newest = transaction.state(self._stream).newest
            file.seek(newest.size)
            chunk = file.read(CHUNK_BYTES)
        self.offset = newest.size + len(chunk)
        more = len(chunk) == CHUNK_BYTES and self.offset < status.st_size
        if chunk or newest.partial:
            self._facts.append(Grew(newest.size, len(chunk), more=more))
            transaction.record(self._stream, self._facts[-1], chunk)
        return more

    def committed(self, result: Imported) -> None:
        self._agreed = (self._inode, self._generation, self.offset)
        result.id, result.generation = self._stream.partition("/")[2], self._generation
        for fact in self._facts:
            if isinstance(fact, Started):
                result.status = "new" if fact.generation == 1 else "rewritten"
                result.parts_at = fact.parts_at
            else:
                result.status = "grew" if result.status == "unchanged" else result.status
                result.added_bytes += fact.size

    def _first_difference(self, file: BinaryIO, archive: Archive, trusted: int) -> int | None:
        """None if the file starts with all of the newest generation."""
        agreed = self._agreed[2] if self._agreed[:2] == (self._inode, self._generation) else max(trusted, 0)
        if archive.generations and archive.source is None:
            return 0  # Salvaged without its first event.
        if agreed < archive.newest.size:
            expected = agreed
            for fact, row in archives.pieces(self._store, self._stream, self._generation, agreed):
                if fact.offset > expected or row.blob is None:  # Lost before a salvage.
                    return min(fact.offset, expected)
                expected = fact.offset + fact.size
                stored = self._store.content(row)
                file.seek(fact.offset)
                # Erased bytes cannot be compared, and must not be archived again.
                if stored is not None and (found := file.read(len(stored))) != stored:
                    return fact.offset + _common_length(stored, found)
        size = os.fstat(file.fileno()).st_size
        self._agreed = (self._inode, self._generation, min(size, archive.newest.size))
        return size if size < archive.newest.size else None


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    offset = 0
    while file.seek(offset) == offset and (chunk := file.read(1 << 16)):
        offset += len(chunk)
        yield chunk


def _common_length(first: bytes, second: bytes) -> int:
    return bisect_left(range(min(len(first), len(second))), True, key=lambda n: first[: n + 1] != second[: n + 1])
