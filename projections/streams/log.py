"""What happened to the log itself: erasures, and the keys that sign for it."""

from msgspec.structs import replace

from ...eventstore.erasure import ERASED
from ..stream import Fact, State, StreamType

KEYS = "log/keys"


class Erased(Fact, tag=ERASED):
    """The tombstone for the content of `stream`, up to seq `through`."""

    stream: str
    through: int
    actor: str
    reason: str


class KeyAdded(Fact, tag="log.key_added.v1"):
    public_key: str
    """Ed25519, in hexadecimal."""
    host: str
    replaces: str | None = None


class LogState(State):
    erasures: int = 0
    keys: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()


def evolve(log: LogState, fact: Erased | KeyAdded) -> LogState:
    match fact:
        case Erased():
            return replace(log, erasures=log.erasures + 1)
        case KeyAdded():
            retired = (*log.retired, fact.replaces) if fact.replaces else log.retired
            return replace(log, keys=(*log.keys, fact.public_key), retired=retired)


def violation(log: LogState, fact: Erased | KeyAdded) -> str | None:
    return "log.key_added_twice" if isinstance(fact, KeyAdded) and fact.public_key in log.keys else None


LOG = StreamType("log", Erased | KeyAdded, LogState(), evolve, violation)
