"""The log in SQLite: durable commits, and reads that go a page at a time."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import chain as flatten
from itertools import dropwhile

from . import blobs, chain, files, headnote, schema
from .database import FAULTS, Database
from .erasure import ERASURES, erased_through
from .errors import BadInput, Conflict, Failure, Refused, command, damaged
from .lock import DEFAULT_TIMEOUT, FileLock
from .records import Blob, Commit, Draft, Head, Row, check_name, check_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self

    from .records import Finding
    from .verify import Verification

COLUMNS = ", ".join(Row._fields)
PAGE_ROWS = 2000
PAGE_CHARACTERS = 4 << 20
LAST_SEQ = (1 << 63) - 1
_INSERT_ROWS = 90  # Old SQLite versions bind at most 999 values.
_FOLLOW_INTERVAL = 0.05

as_row: Callable[[tuple[object, ...]], Row] = partial(tuple.__new__, Row)


def as_stored(moment: datetime) -> str:
    """The log's one spelling of a time, in which times compare as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def timestamp(seconds: float) -> str:
    return as_stored(datetime.fromtimestamp(seconds, UTC))


def take_page(cursor: sqlite3.Cursor) -> list[Row]:
    """The cursor's next rows, bounded in number and in size."""
    page: list[Row] = []
    size = 0
    while len(page) < PAGE_ROWS and size < PAGE_CHARACTERS and (rows := cursor.fetchmany(16)):
        page += map(as_row, rows)
        size += sum([len(row[8]) for row in rows if type(row[8]) in (str, bytes)])  # Damage can put anything there.
    return page


class Store:
    """One log. Safe to use from many threads and processes at once."""

    is_remote = False
    scope = ""
    """Where hosts share a log, this one's name: the same path is then not the same file."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        writable: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.path = os.path.realpath(path)
        self.writable = writable
        self.clock = clock
        self._timeout = timeout
        self.database = Database(self.path, writable=writable, timeout=timeout)
        try:
            self.id = self._open()
        except BaseException as error:
            self.close()
            if isinstance(error, FAULTS):
                raise files.explain(error, self.path) from error
            raise

    def _open(self) -> str:
        if files.is_absent(self.path):
            if not self.writable:
                raise files.missing(self.path)
            files.create(self.path, self._timeout)
        # SQLite deletes the WAL of an empty database, even when it only reads, and that WAL is evidence.
        if not os.path.isfile(self.path) or not os.path.getsize(self.path):
            raise files.not_a_log(self.path)
        self._inode = os.stat(self.path).st_ino
        with self.database as connection:
            outdated = files.format_of(connection, self.path) < schema.FORMAT
        if outdated and self.writable:
            with self._lock(), self.database as connection:
                schema.migrate(connection)
        with self.database as connection:
            match connection.execute("SELECT id FROM log LIMIT 2").fetchall():
                case [(str(log_id),)]:
                    return log_id
        raise damaged("its id is missing")

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Writing

    def commit(
        self, drafts: Sequence[Draft], expect: Mapping[str, int] | None = None, key: str | None = None
    ) -> Commit:
        """Append all of the events or none. When this returns, they are on disk."""
        return self._commit(drafts, expect or {}, key)

    def erase(self, tombstone: Draft, expect: Mapping[str, int] | None = None) -> Commit:
        """Append a tombstone and delete the blobs that it covers, salts included."""

        def delete_blobs(connection: sqlite3.Connection, rows: list[Row]) -> None:
            connection.executemany(
                "DELETE FROM blobs WHERE seq IN (SELECT seq FROM events WHERE stream = ? AND seq <= ?)",
                erased_through(rows).items(),
            )

        commit = self._commit([tombstone], expect or {}, None, delete_blobs)
        self.empty_wal()
        return commit

    def durable_head(self) -> Head:
        """The head, once it is sure to survive a power cut: a writer may have died before its fsync."""
        self._require_writable()
        with self._lock(), self.database as connection:
            head = self._sound_head(connection)
            connection.execute(f"PRAGMA user_version = {files.format_of(connection, self.path)}")
        return head

    def _require_writable(self) -> None:
        if not self.writable:
            raise Refused("log.read_only", "This log handle is read-only.", "Open it without readonly.")

    def empty_wal(self) -> None:
        with self._lock(), self.database as connection:
            blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if blocked:
            message = "The tombstone is written, but a reader keeps the erased bytes in the log's files."
            raise Refused("erase.incomplete", message, "Let that reader finish, then erase again.")

    def _commit(
        self,
        drafts: Sequence[Draft],
        expect: Mapping[str, int],
        key: str | None,
        also: Callable[[sqlite3.Connection, list[Row]], None] | None = None,
    ) -> Commit:
        self._require_writable()
        streams = checked_streams(drafts, expect, key)
        # Compressing and hashing content happen before the lock is taken.
        packed = [None if draft.content is None else blobs.pack(draft.content) for draft in drafts]
        digests = [blob and blobs.digest(blob) for blob in packed]
        with self._lock(), self.database as connection:
            connection.execute("BEGIN IMMEDIATE")
            try:
                files.format_of(connection, self.path)  # A newer evlog may have migrated it since it was opened.
                head = self._sound_head(connection)
                if key is not None and (first := self._repeat(key, drafts)):
                    return first
                revisions = {stream: _revision(connection, stream) for stream in streams}
                for stream, expected in expect.items():
                    if revisions[stream] != expected:
                        raise Conflict(stream, expected, revisions[stream])
                rows = chain.link(head, drafts, digests, revisions, timestamp(self.clock()), key)
                _insert(connection, rows, packed)
                if also:
                    also(connection, rows)
                connection.execute("COMMIT")  # Any checkpoint runs in here, still under the lock.
            finally:
                if connection.in_transaction:  # A full disk has rolled back already.
                    connection.execute("ROLLBACK")
            headnote.write(self.path, headnote.Note(self.id, Head(rows[-1].seq, rows[-1].hash)))
        return Commit(rows)

    def _lock(self) -> FileLock:
        return FileLock(self.path + files.LOCK_SUFFIX, self._timeout)

    def _sound_head(self, connection: sqlite3.Connection) -> Head:
        """Appending over a lost tail would hide the loss, and to a deleted file would be one."""
        if not os.path.exists(self.path) or os.stat(self.path).st_ino != self._inode:
            message = f"{self.path} was deleted or replaced while it was open."
            raise Failure("log.replaced", message, "Open the log again.")
        last = connection.execute("SELECT seq, hash, commit_end FROM events ORDER BY seq DESC LIMIT 1").fetchone()
        head = Head(*last[:2]) if last else chain.origin(self.id)
        if last and last[2] != head.seq:
            raise damaged("it ends in the middle of a commit")
        note = headnote.read(self.path)
        if note and (finding := headnote.disagreement(note, self.id, head, self.hash_at)):
            raise damaged(finding.message)
        return head

    def _first_under(self, key: str, drafts: Sequence[Draft]) -> list[Row]:
        rows = self.committed_under(key)
        if rows and (len(rows) != len(drafts) or not all(map(self._is_same, rows, drafts))):
            raise Refused(
                "key.reused",
                f"The key {key!r} was used for a different request, at event {rows[0].seq}.",
                f"Choose another key, or see that request: {command('events', '--from', rows[0].seq)}",
            )
        return rows

    def _repeat(self, key: str, drafts: Sequence[Draft]) -> Commit | None:
        if not (rows := self._first_under(key, drafts)):
            return None
        with self.database as connection:
            # The first writer may have died before its fsync. A real write makes its commit durable.
            connection.execute(f"PRAGMA user_version = {schema.FORMAT}")
            connection.execute("COMMIT")
        return Commit(rows, repeated=True)

    def _is_same(self, row: Row, draft: Draft) -> bool:
        return (
            (row.stream, row.type, row.blob is None) == (draft.stream, draft.type, draft.content is None)
            and (row.data == draft.data or _canonical(row.data) == _canonical(draft.data))
            # Erased content cannot be compared, and no fingerprint of it remains.
            and self.content(row) in (None, draft.content)
        )

    # Reading

    def verification(self, report: "Callable[[Finding], None]") -> "Verification":
        from .verify import Verification

        return Verification(self, report)

    def note(self) -> headnote.Note | None:
        return headnote.read(self.database.read_path)

    def stored_blob(self, seq: int) -> Blob | None:
        with self.database as connection:
            return read_blob(connection, seq)

    def _changes(self) -> Iterator[None]:
        """Yields at once, and then whenever the log may have grown."""
        while True:
            yield
            time.sleep(_FOLLOW_INTERVAL)

    def head(self) -> Head:
        with self.database as connection:
            last = connection.execute("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1").fetchone()
        return Head(*last) if last else chain.origin(self.id)

    def hash_at(self, seq: int) -> str | None:
        row = self.row(seq)
        return row.hash if row else None

    def row(self, seq: int) -> Row | None:
        return next(iter(self._page("seq = ?", min(max(seq, 0), LAST_SEQ))), None)

    def first(self, stream: str) -> Row | None:
        return next(iter(self._page("stream = ? AND revision = 1", stream)), None)

    def revision(self, stream: str) -> int:
        with self.database as connection:
            return _revision(connection, stream)

    def committed_under(self, key: str) -> list[Row]:
        check_name("key", key)
        first = self._page("key = ?", key)
        return list(self.scan(first[0].seq - 1, first[0].commit_end)) if first else []

    def read(self, stream: str, after: int = 0) -> Iterator[Row]:
        """A stream's events past revision `after`."""
        check_stream(stream)
        while page := self._page("stream = ? AND revision > ? ORDER BY revision", stream, after):
            yield from page
            after = _past(after, page[-1].revision)

    def scan(self, after: int = 0, through: int = LAST_SEQ) -> Iterator[Row]:
        """All events past seq `after`."""
        while page := self._page("seq > ? AND seq <= ? ORDER BY seq", min(after, LAST_SEQ), through):
            yield from page
            after = _past(after, page[-1].seq)

    def select(self, stream: str | None, after: int = 0) -> Iterator[Row]:
        """One stream's events, or all, past seq `after`."""
        if stream is None:
            return self.scan(after)
        return dropwhile(lambda row: row.seq <= after, self.read(stream)) if after else self.read(stream)

    def follow(self, stream: str | None, after: int = 0) -> Iterator[Row]:
        """Like `select`, and then each new event as it lands."""
        position = after if stream is None else 0
        for _ in self._changes():
            for row in self.scan(position) if stream is None else self.read(stream, position):
                position = row.seq if stream is None else row.revision
                if row.seq > after:
                    yield row

    def streams(self, prefix: str, limit: int) -> list[str]:
        """The first names that start with `prefix`, found without reading their events."""
        check_name("stream name", prefix)
        names: list[str] = []
        with self.database as connection:
            while len(names) < limit:
                query = f"SELECT min(stream) FROM events WHERE stream {'>' if names else '>='} ?"
                name = connection.execute(query, names[-1:] or [prefix]).fetchone()[0]
                if not (isinstance(name, str) and name.startswith(prefix)):
                    break
                names.append(name)
        return names

    def content(self, row: Row) -> bytes | None:
        """The event's content, checked against its digest. None if it has none, or it was erased."""
        if row.blob is None:
            return None
        if blob := self.stored_blob(row.seq):
            return blobs.unpack(blob, row)
        if row.seq > erased_through(self.read(ERASURES)).get(row.stream, 0):
            raise damaged(f"the content of event {row.seq} is missing, and no tombstone covers it")
        return None

    def content_sizes(self, streams: Sequence[str] | None, before: str | None) -> list[tuple[str, int, int, int]]:
        """For streams with no content since `before`: the name, blobs, stored bytes and last seq with content."""
        chosen = "" if streams is None else f"WHERE stream IN ({','.join('?' * len(streams))})"
        query = f"""SELECT stream, count(*), CAST(sum(length(body)) AS bigint), max(seq)
                    FROM events JOIN blobs USING (seq) {chosen} GROUP BY stream HAVING max(at) < ?"""
        with self.database as connection:
            return connection.execute(query, (*(streams or ()), before or "~")).fetchall()

    def _page(self, condition: str, *values: object) -> list[Row]:
        # No read stays open between pages, so a slow reader never keeps the WAL from being reset.
        with self.database as connection:
            cursor = connection.execute(f"SELECT {COLUMNS} FROM events WHERE {condition}", values)
            try:
                page = take_page(cursor)
            finally:
                cursor.close()
        if not all(type(row.seq) is int for row in page):
            raise damaged("an event has no number")
        return page


def read_blob(connection: sqlite3.Connection, seq: int) -> Blob | None:
    found = connection.execute("SELECT salt, codec, body FROM blobs WHERE seq = ?", (seq,)).fetchone()
    return Blob(*found) if found else None


def checked_streams(drafts: Sequence[Draft], expect: Mapping[str, int], key: str | None) -> set[str]:
    """The streams that a commit writes or relies on. Refuses a request that is not well formed."""
    if not drafts:
        raise BadInput("commit.empty", "A commit needs at least one event.", "Pass one or more events.")
    streams = {draft.stream for draft in drafts}.union(expect)
    for stream in streams:
        check_stream(stream)
    for type_ in {draft.type for draft in drafts}:
        check_name("event type", type_)
    if key is not None:
        check_name("key", key)
    for expected in expect.values():
        if type(expected) is not int or expected < 0:
            raise BadInput("revision.invalid", f"{expected!r:.80} is not a revision.", "A new stream is at 0.")
    return streams


def _past(position: int, following: object) -> int:
    """In a damaged file a page can end before it began, and paging would never stop."""
    if not isinstance(following, int) or following <= position:
        raise damaged("its events are out of order")
    return following


def _revision(connection: sqlite3.Connection, stream: str) -> int:
    revision = connection.execute("SELECT max(revision) FROM events WHERE stream = ?", (stream,)).fetchone()[0]
    return 0 if revision is None else _past(0, revision)


def _insert(connection: sqlite3.Connection, rows: list[Row], packed: list[Blob | None]) -> None:
    for start in range(0, len(rows), _INSERT_ROWS):
        batch = rows[start : start + _INSERT_ROWS]
        values = ",".join(["(?,?,?,?,?,?,?,?,?,?)"] * len(batch))
        connection.execute(f"INSERT INTO events VALUES {values}", list(flatten.from_iterable(batch)))
    if any(packed):
        stored = ((row.seq, *blob) for row, blob in zip(rows, packed, strict=True) if blob)
        connection.executemany("INSERT INTO blobs VALUES (?, ?, ?, ?)", stored)


def _canonical(data: str) -> str:
    import json

    return json.dumps(json.loads(data), sort_keys=True)
