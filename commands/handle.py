"""The handle through which Python and the command line reach a log.

Methods import what they need when they are called, because imports are most of a short command's time.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..eventstore.errors import BadInput, Failure
from ..eventstore.lock import DEFAULT_TIMEOUT
from ..eventstore.records import check_stream
from ..eventstore.store import Store
from ..projections.projection import Projection, Record, as_record
from ..projections.registry import Registry
from . import append
from .append import Event
from .home import log_location

if TYPE_CHECKING:
    from datetime import datetime

    from ..projections.audit import Audit
    from ..projections.catalogue import ArchiveSummary
    from ..projections.conversation import Conversation
    from ..projections.index import Index
    from ..projections.stream import Fact, StreamType
    from .capture import Captured, Capturer
    from .importing import Imported
    from .transact import Ledger, Transaction

    Plugin = StreamType[Any] | Projection[Any]

StrPath = str | os.PathLike[str]
Progress = Callable[[int, int], None]
"""Called now and then with the amount done and the amount in all."""


def open_log(
    path: StrPath | None = None,
    *,
    readonly: bool = False,
    plugins: Iterable[Plugin] = (),
    timeout: float = DEFAULT_TIMEOUT,
) -> Log:
    """Open a log, by default the one that EVLOG_LOG or EVLOG_HOME names. Unless `readonly`, create it if missing.

    `timeout` is how many seconds a write waits for other writers.
    """
    registry = Registry(plugins)
    return Log(Store(log_location(path), writable=not readonly, timeout=timeout), registry)


def replay_log(path: StrPath | None = None, *, plugins: Iterable[Plugin] = (), **options: Any) -> Audit:
    """Like `Log.replay`, but a log too damaged to open gives a verdict and not an error."""
    try:
        log = open_log(path, readonly=True, plugins=plugins)
    except Failure as error:
        if error.code != "log.damaged":
            raise
        from ..projections.replay import unopenable

        return unopenable(error)
    with log:
        return log.replay(**options)


class Log:
    """An open log, from `evlog.open`. Threads may share it."""

    def __init__(self, store: Store, registry: Registry) -> None:
        self._store = store
        self._registry = registry

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    @property
    def id(self) -> str:
        return self._store.id

    @property
    def path(self) -> str:
        return self._store.path

    def register(self, *plugins: Plugin) -> None:
        """Add stream types and projections, for this handle only."""
        self._registry.register(plugins)

    # Events

    def append(
        self,
        stream: str,
        type: str,
        data: object,
        *,
        content: bytes | None = None,
        expect: int | None = None,
        key: str | None = None,
    ) -> Record:
        """Add one event, durably. Raises `Conflict` unless the stream is at revision `expect` (0 if new)."""
        revisions = None if expect is None else {stream: expect}
        return self.commit([Event(stream, type, data, content)], expect=revisions, key=key)[0]

    def commit(
        self, events: Iterable[Event], *, expect: Mapping[str, int] | None = None, key: str | None = None
    ) -> list[Record]:
        """Add all of the events or none. The same `key` and events give the first result again."""
        return list(map(as_record, append.commit(self._store, self._registry, events, expect or {}, key).rows))

    def read(self, stream: str | None = None, *, start: int = 1, follow: bool = False) -> Iterator[Record]:
        """The events of a stream or of the log, from seq `start`. Only `replay` verifies them."""
        rows = self._store.follow(stream, start - 1) if follow else self._store.select(stream, start - 1)
        return map(as_record, rows)

    def revision(self, stream: str) -> int:
        check_stream(stream)
        return self._store.revision(stream)

    def content(self, seq: int) -> bytes | None:
        """An event's content, checked against its digest. None if it has none or it was erased."""
        if row := self._store.row(seq):
            return self._store.content(row)
        raise BadInput("event.unknown", f"There is no event {seq}.", "List them: evlog events")

    def state(self, stream: str) -> Any:
        """The current state of a stream whose kind has a stream type."""
        return self._ledger.load(stream).state

    def transact(self, stream: str, decide: Callable[[Any], Iterable[Fact]]) -> Any:
        """Commit the facts that `decide` gives for the stream's state, and return the new state.

        If another writer comes first, `decide` runs again, for up to two seconds. So it must not act.
        """
        append.check_writable(stream)

        def attempt(transaction: Transaction) -> Any:
            for fact in decide(transaction.state(stream)):
                transaction.record(stream, fact)
            return transaction.state(stream)

        return self._ledger.transact(attempt)

    def replay(
        self, *, to: int | datetime | None = None, stream: str | None = None, progress: Progress | None = None
    ) -> Audit:
        """Audit the log and rebuild its state, as of `to` if given, with the story of `stream` if given."""
        from ..projections.replay import replay

        return replay(self._store, self._registry, to, stream, progress)

    # Archives

    def import_paths(self, *paths: StrPath, progress: Progress | None = None) -> list[Imported]:
        """Archive transcript files and folders. Each file's result has its own status."""
        from .importing import import_paths

        return import_paths(self._ledger, [os.fspath(path) for path in paths], progress)

    def capture(
        self, id: str, messages: Sequence[dict[str, Any]], *, all: bool = False, new_generation: bool = False
    ) -> Captured:
        """Archive what is new in a message list, up to the last whole tool exchange unless `all`.

        A history that no longer extends the archive is refused, or with `new_generation` kept beside it.
        """
        return self._capturer.capture(id, messages, all, new_generation)

    def archives(self, *, progress: Progress | None = None) -> list[ArchiveSummary]:
        from ..projections.catalogue import summaries

        with self._index() as index:
            return summaries(index, progress)

    def conversation(self, id: str, *, generation: int | None = None) -> Conversation:
        """An archive, by its id, the start of its id, or its source's path. By default the newest generation."""
        from ..projections.conversation import Conversation

        return Conversation(self._store, id, generation)

    @cached_property
    def _ledger(self) -> Ledger:
        from .transact import Ledger

        return Ledger(self._store, self._registry)

    @cached_property
    def _capturer(self) -> Capturer:
        from .capture import Capturer

        return Capturer(self._ledger)

    def _index(self) -> closing[Index]:
        from ..projections.index import Index

        return closing(Index(self._store))
