"""Every stream's revision and state during a replay, in bounded memory."""

import heapq
import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any

from ..eventstore.errors import unavailable

IN_MEMORY = 50_000

Slot = list[Any]
"""[revision, state, whether the state has every event in it]. A list, because replay updates one for every event."""


class Slots:
    """Streams beyond the first many thousand wait in a private temporary database."""

    def __init__(self) -> None:
        self.recent: dict[str, Slot] = {}
        self._spilled: sqlite3.Connection | None = None
        self._unpicklable: dict[str, Slot] = {}

    def load(self, stream: str, initial: object) -> Slot:
        """The slot of a stream that is not in `recent`."""
        if len(self.recent) >= IN_MEMORY:
            self._spill()
        slot = self.recent[stream] = self._fetch(stream) or [0, initial, True]
        return slot

    def peek(self, stream: str) -> Slot | None:
        return self.recent.get(stream) or self._fetch(stream)

    def by_name(self) -> Iterator[tuple[str, Slot]]:
        if self._spilled is None:
            yield from sorted(self.recent.items())
            return
        rows = self._spill().execute("SELECT stream, slot FROM slots ORDER BY stream")
        spilled = ((stream, pickle.loads(slot)) for stream, slot in rows if stream not in self._unpicklable)
        yield from heapq.merge(spilled, sorted(self._unpicklable.items()))

    def __enter__(self) -> "Slots":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._spilled:
            self._spilled.close()
        if isinstance(error, sqlite3.Error):
            raise unavailable("the folder for temporary files", error) from error

    def _fetch(self, stream: str) -> Slot | None:
        if stream in self._unpicklable:
            return self._unpicklable.pop(stream)
        query = "SELECT slot FROM slots WHERE stream = ?"
        found = self._spilled and self._spilled.execute(query, (stream,)).fetchone()
        return pickle.loads(found[0]) if found else None

    def _pickled(self) -> Iterator[tuple[str, bytes]]:
        for stream, slot in sorted(self.recent.items()):
            try:
                yield stream, pickle.dumps(slot)
            except (pickle.PicklingError, AttributeError, TypeError):  # As for a class defined in a function.
                self._unpicklable[stream] = slot

    def _spill(self) -> sqlite3.Connection:
        if self._spilled is None:
            self._spilled = sqlite3.connect("")
            self._spilled.execute("PRAGMA journal_mode = OFF")
            self._spilled.execute("CREATE TABLE slots (stream TEXT PRIMARY KEY, slot BLOB) WITHOUT ROWID")
        self._spilled.executemany("REPLACE INTO slots VALUES (?, ?)", self._pickled())
        self.recent.clear()
        return self._spilled
