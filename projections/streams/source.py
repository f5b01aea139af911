"""A folder that is watched for transcripts. Only changes are events, so a quiet source adds none."""

from typing import Literal

from msgspec.structs import replace

from ..stream import Fact, State, StreamType

Health = Literal["never_ran", "healthy", "degraded", "stale", "unavailable"]


class Added(Fact, tag="source.added.v1"):
    path: str
    host: str
    declared: bool
    client: str | None = None


class Removed(Fact, tag="source.removed.v1"):
    pass


class Observed(Fact, tag="source.observed.v1"):
    health: Literal["healthy", "degraded", "unavailable"]
    reason: str | None = None


class Vanished(Fact, tag="source.vanished.v1"):
    """A complete listing no longer holds these archives' files."""

    archives: tuple[str, ...]


SourceFact = Added | Removed | Observed | Vanished


class Source(State):
    path: str = ""
    host: str = ""
    declared: bool = False
    client: str | None = None
    removed: bool = False
    health: Health = "never_ran"
    reason: str | None = None
    vanished: int = 0


def evolve(source: Source, fact: SourceFact) -> Source:
    match fact:
        case Added():
            return replace(
                source, path=fact.path, host=fact.host, declared=fact.declared, client=fact.client, removed=False
            )
        case Removed():
            return replace(source, removed=True)
        case Observed():
            return replace(source, health=fact.health, reason=fact.reason)
        case Vanished():
            return replace(source, vanished=source.vanished + len(fact.archives))


def violation(source: Source, fact: SourceFact) -> str | None:
    match fact:
        case Added():
            # Discovery neither replaces what was declared nor brings back what was removed.
            return "source.already_known" if source.path and not fact.declared else None
        case _ if not source.path:
            return "source.not_added"
        case Vanished() if source.health == "unavailable":
            return "source.listing_incomplete"
    return None


SOURCE = StreamType("source", SourceFact, Source(), evolve, violation)
