"""An archive holds one source's exact bytes. It only grows; a rewrite starts a new generation."""

from typing import Literal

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


class Measured(Fact, tag="archive.measured.v1"):
    """A caller's count of the context, when the generation had this size and summary version."""

    input_tokens: int
    method: Literal["provider", "runtime", "heuristic"]
    size: int
    version: int


class Compacted(Fact, tag="archive.compacted.v1"):
    """Its content is a summary that stands for the first `covers` messages. They stay in the archive."""

    generation: int
    version: int
    covers: int


ArchiveFact = Started | Grew | Abandoned | Measured | Compacted


class Generation(State):
    size: int = 0
    messages: int = 0
    parts_at: int | None = None
    partial: bool = False
    abandoned: bool = False
    measurement: Measured | None = None
    version: int = 0
    """Of its summary."""
    covered: int = 0
    summarised_at: int = 0
    """Its size when it was last summarised."""


class Archive(State):
    source: str | None = None
    generations: tuple[Generation, ...] = ()

    @property
    def newest(self) -> Generation:
        return self.generations[-1] if self.generations else Generation()


def evolve(archive: Archive, fact: ArchiveFact) -> Archive:
    old = archive.newest
    match fact:
        case Started():
            return Archive(fact.source, (*archive.generations, Generation(parts_at=fact.parts_at, partial=fact.more)))
        case Grew():
            size, messages = old.size + fact.size, old.messages + fact.messages
            new = replace(old, size=size, messages=messages, partial=fact.more, abandoned=False)
        case Abandoned():
            new = replace(old, abandoned=True)
        case Measured():
            new = replace(old, measurement=fact)
        case Compacted():
            new = replace(old, version=fact.version, covered=fact.covers, summarised_at=old.size)
    return replace(archive, generations=(*archive.generations[:-1], new))


def violation(archive: Archive, fact: ArchiveFact) -> str | None:
    match fact:
        case Started() if fact.generation != len(archive.generations) + 1:
            return "archive.generation_out_of_order"
        case Started() if (
            archive.source or any(old.messages for old in archive.generations)
        ) and fact.source != archive.source:
            return "archive.other_source"
        case Grew() | Measured() | Compacted() if not archive.generations:
            return "archive.not_started"
        case Grew() if bool(fact.messages) != (archive.source is None):
            return "archive.other_source"
        case Grew() if fact.offset != archive.newest.size or fact.size < 0:
            return "archive.not_contiguous"
        case Abandoned() if not unfinished(archive):
            return "archive.nothing_to_resolve"
        case Compacted() if (fact.generation, fact.version) != (len(archive.generations), archive.newest.version + 1):
            return "archive.summary_of_another_history"
        case Compacted() if fact.covers < archive.newest.covered:
            return "archive.summary_covers_less"
        case Compacted() if archive.source is None and fact.covers > archive.newest.messages:
            return "archive.summary_cites_nothing"
    return None


def unfinished(archive: Archive) -> str | None:
    if archive.newest.partial and not archive.newest.abandoned:
        return f"the import of {archive.source} has reached byte {archive.newest.size}; import it again to finish"
    return None


ARCHIVE = StreamType("archive", ArchiveFact, Archive(), evolve, violation, unfinished)
