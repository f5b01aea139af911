"""What was frozen with an objective."""

import msgspec

from ..eventstore.errors import BadInput, damaged
from ..eventstore.store import Store
from .archives import content_of
from .loading import complete
from .plan import Plan
from .protection import Protection
from .streams.objective import Objective


class Baseline(msgspec.Struct, frozen=True):
    protection: Protection
    files: dict[str, str]
    """The digest of each protected file at freezing."""


class Contract(msgspec.Struct, frozen=True):
    """The content of a freezing event. The objective's digest is the SHA-256 of these bytes."""

    plan: Plan
    baselines: dict[str, Baseline]
    reason: str | None
    salt: str
    """Erased with the rest, so that the digest cannot confirm a guess."""


def find(store: Store, name: str) -> str:
    if stream := complete(store, "objective", name):
        return stream
    raise BadInput("objective.unknown", f"There is no objective {name!r}.", "List them: evlog objective list")


def content_at(store: Store, stream: str, revision: int) -> bytes:
    if row := next(store.read(stream, revision - 1), None):
        return content_of(store, row)
    raise damaged(f"{stream} has no revision {revision}")


def content_if_kept(store: Store, stream: str, revision: int) -> bytes | None:
    """None if it was erased, or lost before a salvage."""
    row = next(store.read(stream, revision - 1), None)
    return store.content(row) if row else None


def contract_of(store: Store, stream: str, objective: Objective) -> Contract:
    return msgspec.json.decode(content_at(store, stream, objective.frozen_at), type=Contract)
