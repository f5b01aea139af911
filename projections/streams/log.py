"""What happened to the log itself."""

from ...eventstore.erasure import ERASED
from ..stream import Fact, State, StreamType


class Erased(Fact, tag=ERASED):
    """The tombstone for the content of `stream`, up to seq `through`."""

    stream: str
    through: int
    actor: str
    reason: str


class LogState(State):
    erasures: int = 0


def evolve(log: LogState, fact: Erased) -> LogState:
    return LogState(erasures=log.erasures + 1)


LOG = StreamType("log", Erased, LogState(), evolve)
