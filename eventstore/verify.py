"""Verification of everything that the store promises. It only reads, and goes on past damage."""

import sqlite3
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from . import blobs, chain, headnote, schema
from .database import FAULTS
from .erasure import ERASURES, erased_through
from .files import explain
from .records import Finding, Head, Row
from .store import COLUMNS, Store, as_row, read_blob, take_page


class Verification:
    """One pass over a snapshot of the log. The attributes are final once `pages` is exhausted."""

    def __init__(self, store: Store, report: Callable[[Finding], None]) -> None:
        self._store = store
        self._report = report
        # Read before the snapshot begins, or a concurrent commit would look like a lost tail.
        self.note = store.note()
        self.head = chain.origin(store.id)
        self.blobs = 0
        self.erased_blobs = 0
        self._commit_end = 0
        self._erased: dict[str, int] = {}

    def pages(self) -> Generator[list[Row], None, None]:
        """The events whose hashes hold, in order."""
        database = self._store.database
        with database:
            connection, second = database.connect(), database.connect()
        # SQLite checks its own pages and indexes without the interpreter, so on another core.
        with closing(connection), closing(second), ThreadPoolExecutor(1) as pool:
            structure = pool.submit(_structure_problem, second)
            try:
                connection.execute("BEGIN")
                self._check_schema(connection)
                self._load_tombstones(connection)
                yield from self._checked_pages(connection)
                self._check_end(connection)
            except FAULTS as error:
                self._unreadable(error)
            except BaseException:
                second.interrupt()
                raise
            if problem := structure.result():
                self._report(Finding(None, "file.corrupt", f"SQLite finds the file inconsistent: {problem}"))

    def _unreadable(self, error: sqlite3.Error | OSError | UnicodeError) -> None:
        if (failure := explain(error, self._store.path)).code != "log.damaged":
            raise failure from error  # The machine failed, which says nothing about the log.
        message = f"nothing after event {self.head.seq} could be checked: {error!s:.120}"
        self._report(Finding(self.head.seq + 1, "file.unreadable", message))

    def _check_schema(self, connection: sqlite3.Connection) -> None:
        found = dict(connection.execute("SELECT name, sql FROM sqlite_master"))
        for name, definition in schema.DEFINITIONS.items():
            if found.get(name) != definition:
                what = "guard trigger" if name in schema.GUARDS else "table or index"
                how = "was changed" if name in found else "is missing"
                self._report(Finding(None, "schema.changed", f"the {what} {name} {how}"))
        # A stranger's trigger could drop or alter appends. Views and indexes can do no such harm.
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            if name not in schema.GUARDS:
                self._report(Finding(None, "schema.changed", f"the trigger {name} is not one of evlog's"))

    def _load_tombstones(self, connection: sqlite3.Connection) -> None:
        try:
            rows = connection.execute(f"SELECT {COLUMNS} FROM events WHERE stream = ?", (ERASURES,))
            self._erased = erased_through(map(as_row, rows))
        except sqlite3.DatabaseError as error:
            self._report(Finding(None, "file.unreadable", f"the tombstones cannot be read: {error!s:.120}"))

    def _checked_pages(self, connection: sqlite3.Connection) -> Iterator[list[Row]]:
        cursor = connection.execute(f"SELECT {COLUMNS} FROM events ORDER BY seq")
        try:
            while page := take_page(cursor):
                yield self._sound_rows(connection, page)
        except (sqlite3.DatabaseError, UnicodeError):
            # Find the very row that cannot be read: go on one at a time, taking text as it comes.
            connection.text_factory = lambda text: text.decode(errors="surrogateescape")
            query = f"SELECT {COLUMNS} FROM events WHERE seq > ? ORDER BY seq LIMIT 1"
            while (row := connection.execute(query, (self.head.seq,)).fetchone()) and row[0] > self.head.seq:
                yield self._sound_rows(connection, [as_row(row)])

    def _sound_rows(self, connection: sqlite3.Connection, page: list[Row]) -> list[Row]:
        sound = []
        seq, previous = self.head
        commit_end, event_hash = self._commit_end, chain.event_hash
        for row in page:
            try:
                holds = event_hash(previous, row) == row.hash
            except (TypeError, UnicodeError):
                holds = False
            # Whoever recomputes the hashes could put text where the format has numbers.
            if holds and row.seq == seq + 1 and type(row.revision) is type(row.commit_end) is int:
                if row.commit_end != commit_end or row.key or seq == commit_end:
                    self._check_boundary(row, commit_end)
                    commit_end = row.commit_end
                if row.blob:
                    self._check_blob(connection, row)
                sound.append(row)
            else:
                self._report(_broken_link(row, seq + 1))
                if not isinstance(row.seq, int) or row.seq < 1:
                    continue  # It has no place in the chain, so the next event does not link to it.
                commit_end = -1
            seq, previous = row.seq, row.hash
        self.head, self._commit_end = Head(seq, str(previous)), commit_end
        return sound

    def _check_boundary(self, row: Row, open_until: int) -> None:
        """For a row that claims to begin a commit, or has to."""
        if row.seq <= open_until or row.commit_end < row.seq:
            self._report(Finding(row.seq, "commit.broken", f"event {row.seq} does not fit its commit's bounds"))

    def _check_blob(self, connection: sqlite3.Connection, row: Row) -> None:
        try:
            blob = read_blob(connection, row.seq)
        except sqlite3.DatabaseError:
            self._report(Finding(row.seq, "blob.unreadable", f"the content of event {row.seq} cannot be read"))
            return
        if blob is not None:
            self.blobs += 1
            if not blobs.matches(blob, row):
                self._report(Finding(row.seq, "blob.changed", f"the content of event {row.seq} was changed"))
        elif row.seq <= self._erased.get(row.stream, 0):
            self.erased_blobs += 1
        else:
            message = f"the content of event {row.seq} is gone, and no tombstone covers it"
            self._report(Finding(row.seq, "blob.missing", message))

    def _check_end(self, connection: sqlite3.Connection) -> None:
        def hash_at(seq: int) -> str | None:
            found = connection.execute("SELECT hash FROM events WHERE seq = ?", (seq,)).fetchone()
            return found[0] if found else None

        if self._commit_end > self.head.seq:
            message = f"the log ends at event {self.head.seq}, inside a commit that runs to {self._commit_end}"
            self._report(Finding(self.head.seq + 1, "commit.cut", message))
        if self.note and (finding := headnote.disagreement(self.note, self._store.id, self.head, hash_at)):
            self._report(finding)
        stray = connection.execute(
            "SELECT min(seq) FROM blobs WHERE (SELECT blob FROM events WHERE seq = blobs.seq) IS NULL"
        ).fetchone()[0]
        if stray is not None:
            self._report(Finding(stray, "blob.stray", f"content is stored for seq {stray}, where no event has any"))


def _broken_link(row: Row, expected: int) -> Finding:
    if row.seq == expected:
        return Finding(row.seq, "chain.broken", f"event {row.seq} does not match its hash: it was changed or moved")
    if not isinstance(row.seq, int) or row.seq < expected:
        return Finding(expected, "chain.broken", f"an event numbered {row.seq} stands where {expected} belongs")
    lost = f"event {expected} is" if row.seq == expected + 1 else f"events {expected} to {row.seq - 1} are"
    return Finding(expected, "chain.gap", f"{lost} missing")


def _structure_problem(connection: sqlite3.Connection) -> str | None:
    """Streams and keys are looked up through indexes, which the chain does not cover."""
    try:
        result = str(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])
    except (sqlite3.DatabaseError, UnicodeError) as error:
        result = str(error)
    return None if result == "ok" else " ".join(result.split())[:200]
