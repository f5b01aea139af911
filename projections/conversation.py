"""An archive as its readers see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..eventstore.errors import BadInput, command
from ..eventstore.store import Store
from . import archives, context
from .transcripts import repair
from .transcripts.view import Entry, Oddity


class Conversation:
    """One generation of an archive. Its methods stream, so size is no obstacle."""

    def __init__(self, store: Store, reference: str, generation: int | None) -> None:
        self._stored = stored = archives.Stored(store, archives.find(store, reference), generation)
        self.id = stored.stream.partition("/")[2]
        self.source = stored.archive.source
        self.generation = stored.number
        self.generations = len(stored.archive.generations)
        self.parts_at = stored.generation.parts_at
        self.complete = not stored.generation.partial

    def export(self) -> Iterator[bytes]:
        """The source file's exact bytes, or a captured list as a JSON array."""
        return self._stored.export()

    def entries(self) -> Iterator[Entry | Oddity]:
        """The conversation's steps, and the damage between them."""
        return (item for item in self._stored.items() if isinstance(item, Entry | Oddity))

    def active_context(self) -> list[dict[str, Any]]:
        """The messages for a model's next request: the newest summary, and all that it does not cover."""
        return context.active(
            context.messages_of(self._stored), self._stored.generation.covered, self._stored.summary()
        )

    def resumable(self) -> tuple[list[str], Iterator[bytes]]:
        """What has to change for a client to resume this, and a copy with those changes."""
        with self._repairing():
            changes, repaired = repair.repair(self._stored.chunks, self._stored.known_format)

        def copy() -> Iterator[bytes]:
            with self._repairing():
                yield from repaired

        return changes, copy() if changes else self.export()

    @contextmanager
    def _repairing(self) -> Iterator[None]:
        try:
            yield
        except repair.CannotRepair as error:
            hint = f"Export it as it is: {command('archive', 'export', self.id)}"
            raise BadInput("archive.not_resumable", f"{self.id} cannot be repaired: {error}.", hint) from None
