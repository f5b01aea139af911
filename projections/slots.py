"""Every stream's revision and state during a replay, in bounded memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any

IN_MEMORY = 50_000

Slot = list[Any]
"""[revision, state]. A list, because replay updates one for every event."""


class Slots:
    """Streams beyond the first many thousand wait in a private temporary database."""

    def __init__(self) -> None:
        self.recent: dict[str, Slot] = {}
        self._spilled: sqlite3.Connection | None = None

    def load(self, stream: str, initial: object) -> Slot:
        """The slot of a stream that is not in `recent`."""
        if len(self.recent) >= IN_MEMORY:
            self._spill()
        query = "SELECT slot FROM slots WHERE stream = ?"
        found = self._spilled and self._spilled.execute(query, (stream,)).fetchone()
        slot = self.recent[stream] = pickle.loads(found[0]) if found else [0, initial]
        return slot

    def by_name(self) -> Iterator[tuple[str, Slot]]:
        if self._spilled is None:
            yield from sorted(self.recent.items())
            return
        for stream, slot in self._spill().execute("SELECT stream, slot FROM slots ORDER BY stream"):
            yield stream, pickle.loads(slot)

    def close(self) -> None:
        if self._spilled:
            self._spilled.close()

    def _spill(self) -> sqlite3.Connection:
        if self._spilled is None:
            self._spilled = sqlite3.connect("")
            self._spilled.execute("PRAGMA journal_mode = OFF")
            self._spilled.execute("CREATE TABLE slots (stream TEXT PRIMARY KEY, slot BLOB) WITHOUT ROWID")
        rows = ((stream, pickle.dumps(slot)) for stream, slot in sorted(self.recent.items()))
        self._spilled.executemany("REPLACE INTO slots VALUES (?, ?)", rows)
        self.recent.clear()
        return self._spilled
