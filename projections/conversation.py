"""An archive as its readers see it."""

from collections.abc import Iterator

from ..eventstore.store import Store
from . import archives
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
