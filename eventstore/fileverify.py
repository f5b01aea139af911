"""Verification of a log in an SQLite file: its schema and its pages too, and the rows around an unreadable one."""

import sqlite3
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from . import schema
from .database import FAULTS
from .files import explain
from .filestore import FileStore, take_page
from .records import Finding, Row
from .store import COLUMNS, as_row
from .verify import Verification


class FileVerification(Verification):
    _store: FileStore

    def pages(self) -> Generator[list[Row], None, None]:
        database = self._store.database
        with database:
            connection, second = database.connect(), database.connect()
        if database.is_copy:
            self.notices.append("The log could not be opened in place, so a temporary copy was read.")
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


def _structure_problem(connection: sqlite3.Connection) -> str | None:
    """Streams and keys are looked up through indexes, which the chain does not cover."""
    try:
        result = str(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])
    except (sqlite3.DatabaseError, UnicodeError) as error:
        result = str(error)
    return None if result == "ok" else " ".join(result.split())[:200]
