"""What happened to the log itself: erasures, the keys that sign for it, and its setup."""

from msgspec.structs import replace

from ...eventstore.erasure import ERASED
from ..stream import Fact, State, StreamType

KEYS = "log/keys"
SETUP = "log/setup"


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


class SetupStarted(Fact, tag="log.setup_started.v1"):
    """Before setup changes a client's settings or the timer."""

    target: str
    action: str
    host: str


class SetupEnded(Fact, tag="log.setup_ended.v1"):
    target: str
    succeeded: bool


LogFact = Erased | KeyAdded | SetupStarted | SetupEnded


class LogState(State):
    erasures: int = 0
    keys: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()


def evolve(log: LogState, fact: LogFact) -> LogState:
    match fact:
        case Erased():
            return replace(log, erasures=log.erasures + 1)
        case KeyAdded():
            retired = (*log.retired, fact.replaces) if fact.replaces else log.retired
            return replace(log, keys=(*log.keys, fact.public_key), retired=retired)
    return log


def violation(log: LogState, fact: LogFact) -> str | None:
    return "log.key_added_twice" if isinstance(fact, KeyAdded) and fact.public_key in log.keys else None


LOG = StreamType("log", LogFact, LogState(), evolve, violation)
