"""An archive holds one source's exact bytes. It only grows; a rewrite starts a new generation."""

from msgspec.structs import replace

from ..stream import Fact, State, StreamType


class Started(Fact, tag="archive.started.v1"):
    generation: int
    source: str | None = None
    """The file's path. None for a harness's message list."""
    parts_at: int | None = None
    """Where it first differs from the generation before: a byte offset, or a message's position."""
    more: bool = False
    """Bytes that were already in the source are still to come."""


class Grew(Fact, tag="archive.grew.v1"):
    """The event's content is the next `size` bytes."""

    offset: int
    size: int
    messages: int = 0
    more: bool = False


class Abandoned(Fact, tag="archive.abandoned.v1"):
    """A person's decision that an interrupted import stays partial."""

    actor: str


ArchiveFact = Started | Grew | Abandoned


class Generation(State):
    size: int = 0
    messages: int = 0
    parts_at: int | None = None
    partial: bool = False
    abandoned: bool = False


class Archive(State):
    source: str | None = None
    generations: tuple[Generation, ...] = ()

    @property
    def newest(self) -> Generation:
        return self.generations[-1] if self.generations else Generation()


def evolve(archive: Archive, fact: ArchiveFact) -> Archive:
    match fact:
        case Started():
            started = Generation(parts_at=fact.parts_at, partial=fact.more)
            return Archive(fact.source, (*archive.generations, started))
        case Grew():
            old = archive.newest
            grown = Generation(old.size + fact.size, old.messages + fact.messages, old.parts_at, fact.more)
            return replace(archive, generations=(*archive.generations[:-1], grown))
        case Abandoned():
            return replace(archive, generations=(*archive.generations[:-1], replace(archive.newest, abandoned=True)))


def violation(archive: Archive, fact: ArchiveFact) -> str | None:
    match fact:
        case Started() if fact.generation != len(archive.generations) + 1:
            return "archive.generation_out_of_order"
        case Started() if archive.generations and fact.source != archive.source:
            return "archive.other_source"
        case Grew() if not archive.generations:
            return "archive.not_started"
        case Grew() if bool(fact.messages) != (archive.source is None):
            return "archive.other_source"
        case Grew() if fact.offset != archive.newest.size or fact.size < 0:
            return "archive.not_contiguous"
        case Abandoned() if not unfinished(archive):
            return "archive.nothing_to_resolve"
    return None


def unfinished(archive: Archive) -> str | None:
    if archive.newest.partial and not archive.newest.abandoned:
        return f"the import of {archive.source} has reached byte {archive.newest.size}; import it again to finish"
    return None


ARCHIVE = StreamType("archive", ArchiveFact, Archive(), evolve, violation, unfinished)
