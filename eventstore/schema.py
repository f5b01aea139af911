"""The SQLite schema, as one migration per format version."""

import os
import sqlite3
from collections.abc import Callable

from .erasure import ERASED, ERASURES

APPLICATION_ID = int.from_bytes(b"evlg")


def _guard(name: str, when: str, message: str) -> str:
    return f"CREATE TRIGGER {name} BEFORE {when} BEGIN SELECT RAISE(ABORT, '{message}'); END"


# An audit compares these texts with the file's, so a released statement never changes.
DEFINITIONS = {
    "log": "CREATE TABLE log (id TEXT NOT NULL)",
    "events": """CREATE TABLE events (
  seq INTEGER PRIMARY KEY,
  stream TEXT NOT NULL,
  revision INTEGER NOT NULL,
  type TEXT NOT NULL,
  at TEXT NOT NULL,
  commit_end INTEGER NOT NULL,
  key TEXT,
  blob TEXT,
  data TEXT NOT NULL,
  hash TEXT NOT NULL
)""",
    "events_by_stream": "CREATE UNIQUE INDEX events_by_stream ON events (stream, revision)",
    "events_by_key": "CREATE UNIQUE INDEX events_by_key ON events (key) WHERE key IS NOT NULL",
    "blobs": """CREATE TABLE blobs (
  seq INTEGER PRIMARY KEY REFERENCES events,
  salt BLOB NOT NULL,
  codec TEXT NOT NULL,
  body BLOB NOT NULL
)""",
}
GUARDS = {
    # INSERT OR REPLACE deletes without firing delete triggers, so inserts are guarded too.
    "log_no_insert": ("INSERT ON log WHEN EXISTS (SELECT 1 FROM log)", "a log has one id"),
    "log_no_update": ("UPDATE ON log", "a log keeps its id"),
    "log_no_delete": ("DELETE ON log", "a log keeps its id"),
    "events_append_only": (
        """INSERT ON events
WHEN NEW.seq IS NOT coalesce((SELECT max(seq) FROM events), 0) + 1
  OR EXISTS (SELECT 1 FROM events WHERE stream = NEW.stream AND revision = NEW.revision)
  OR NEW.key IS NOT NULL AND EXISTS (SELECT 1 FROM events WHERE key = NEW.key)""",
        "events can only be appended",
    ),
    "events_no_update": ("UPDATE ON events", "events cannot be changed"),
    "events_no_delete": ("DELETE ON events", "events cannot be deleted"),
    "blobs_append_only": (
        "INSERT ON blobs WHEN NEW.seq <= coalesce((SELECT max(seq) FROM blobs), 0)",
        "blobs can only be appended",
    ),
    "blobs_no_update": ("UPDATE ON blobs", "blobs cannot be changed"),
    "blobs_need_tombstone": (
        f"""DELETE ON blobs WHEN NOT EXISTS (
  SELECT 1 FROM events AS tombstone, events AS owner
  WHERE tombstone.seq = (SELECT max(seq) FROM events) AND owner.seq = OLD.seq
    AND tombstone.stream = '{ERASURES}' AND tombstone.type = '{ERASED}'
    AND json_extract(tombstone.data, '$.stream') = owner.stream
    AND json_extract(tombstone.data, '$.through') >= owner.seq)""",
        "a blob can only be erased under a tombstone",
    ),
}
DEFINITIONS |= {name: _guard(name, *guard) for name, guard in GUARDS.items()}


def _format_1(connection: sqlite3.Connection) -> None:
    for statement in DEFINITIONS.values():
        connection.execute(statement)
    connection.execute("INSERT INTO log VALUES (?)", (os.urandom(16).hex(),))
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")


STEPS: list[Callable[[sqlite3.Connection], None]] = [_format_1]
FORMAT = len(STEPS)


def migrate(connection: sqlite3.Connection) -> None:
    """Apply the missing steps, each in a transaction with its version. Hold the writer lock."""
    from sqlite_utils import Database, Migrations

    migrations = Migrations("evlog")
    for version, step in enumerate(STEPS, 1):

        @migrations(name=f"format-{version}")
        def apply(_: Database, version: int = version, step: Callable[..., None] = step) -> None:
            step(connection)
            connection.execute(f"PRAGMA user_version = {version}")

    migrations.apply(Database(connection, execute_plugins=False))
