"""Verification of a log in PostgreSQL: the same checks, over a snapshot on the server."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import psycopg

from ..records import Finding, Row, as_row
from ..store import COLUMNS
from ..verify import Verification
from .store import PostgresStore

_GUARDS = ("events_append_only", "blobs_append_only", "events_immutable", "blobs_immutable")
_TRIGGERS = """
SELECT tgname, tgenabled IN ('O', 'A') FROM pg_trigger
WHERE tgrelid IN ('evlog.all_events'::regclass, 'evlog.all_blobs'::regclass) AND NOT tgisinternal
"""
_ROWS = 200  # An event may be 1 MiB.


class PostgresVerification(Verification):
    def __init__(self, store: PostgresStore, report: Callable[[Finding], None]) -> None:
        super().__init__(store, report)
        self._server = store.server

    def pages(self) -> Generator[list[Row], None, None]:
        try:
            session: Any = self._server.connect()
            with closing(session):
                session.execute("SET idle_in_transaction_session_timeout = 0")
                session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                self._check_guards(dict(session.execute(_TRIGGERS).fetchall()))
                self._load_tombstones(session)
                session.execute(f"DECLARE audit NO SCROLL CURSOR FOR SELECT {COLUMNS} FROM events ORDER BY seq")
                while page := session.execute(f"FETCH {_ROWS} FROM audit").fetchall():
                    yield self._sound_rows(session, list(map(as_row, page)))
                self._check_end(session)
        except psycopg.Error as error:
            raise self._server.explain(error) from None

    def _check_guards(self, enabled: dict[str, bool]) -> None:
        for name in sorted({*_GUARDS, *enabled}):
            if name not in _GUARDS or not enabled.get(name):
                self._report(Finding(None, "schema.changed", f"the trigger {name} is missing, disabled or foreign"))
