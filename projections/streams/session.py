"""Sessions, and the things that only one of them may own.

`session/NAME@ID` is one binding of a name to an agent. `session/NAME`, `session/pane:...` and
`session/thread:...` are slots: each names its one owner, so that ownership is a revision check.
"""

from typing import Literal

from blake3 import blake3
from msgspec.structs import replace

from ..stream import Fact, State, StreamType
from .process import Who

Status = Literal["bound", "transitioning", "detached", "quarantined"]


class Binding(State):
    generation: int
    client: str
    host: str
    socket: str
    pane: str
    pane_pid: int
    agent: Who
    cwd: str
    config: str
    """The client's own folder, which holds its transcripts."""

    @property
    def token(self) -> str:
        identity = (self.generation, self.host, self.socket, self.pane, self.agent.pid, self.agent.token)
        return blake3("\n".join(map(str, ("evlog.binding.v1", *identity))).encode()).hexdigest(12)

    @property
    def pane_slot(self) -> str:
        return "session/pane:" + blake3(f"{self.host}\n{self.socket}\n{self.pane}".encode()).hexdigest(8)


class Opened(Fact, tag="session.opened.v1"):
    """With a transfer it is provisional: it owns nothing unless a new thread accepts the prompt."""

    name: str
    binding: Binding
    thread: str | None = None
    transfer: str | None = None


class Reserved(Fact, tag="session.reserved.v1"):
    transfer: str


class Bound(Fact, tag="session.bound.v1"):
    """Ends a transition."""

    thread: str | None
    transcript: str | None


class Detached(Fact, tag="session.detached.v1"):
    reason: str


class Quarantined(Fact, tag="session.quarantined.v1"):
    reason: str


class Noted(Fact, tag="session.noted.v1"):
    """Its content is the note."""

    token: str


class Launching(Fact, tag="session.launching.v1"):
    """On a name's slot, before a client is started in the tmux session `evlog-NAME`. A claim means that it was."""

    client: str
    host: str
    socket: str | None
    cwd: str


class LaunchFailed(Fact, tag="session.launch_failed.v1"):
    code: str


class Claimed(Fact, tag="session.claimed.v1"):
    owner: str


class Freed(Fact, tag="session.freed.v1"):
    owner: str


SessionFact = Opened | Reserved | Bound | Detached | Quarantined | Noted | Launching | LaunchFailed | Claimed | Freed


class Session(State):
    name: str | None = None
    binding: Binding | None = None
    status: Status | None = None
    thread: str | None = None
    transcript: str | None = None
    transfer: str | None = None
    provisional: bool = False
    reason: str | None = None
    left_transfer: str | None = None
    # Of a slot:
    owner: str | None = None
    last_owner: str | None = None
    claims: int = 0

    @property
    def places(self) -> list[str]:
        """The slots of its pane and its thread."""
        if self.binding is None:
            return []
        threads = [thread_slot(self.binding.client, self.thread)] if self.thread else []
        return [self.binding.pane_slot, *threads]

    @property
    def slots(self) -> list[str]:
        """What it must own. A detached session keeps only its name, until another takes that."""
        if self.binding is None or self.provisional or self.status == "detached":
            return []
        return [f"session/{self.name}", *self.places]


def thread_slot(client: str, thread: str) -> str:
    return f"session/thread:{client}:{thread}"


def evolve(session: Session, fact: SessionFact) -> Session:
    if isinstance(fact, Bound | Detached | Quarantined) and session.transfer:
        session = replace(session, transfer=None, left_transfer=session.transfer)
    match fact:
        case Opened(transfer=transfer):
            status: Status = "transitioning" if transfer else "bound"
            return Session(fact.name, fact.binding, status, fact.thread, None, transfer, provisional=bool(transfer))
        case Reserved():
            return replace(session, status="transitioning", transfer=fact.transfer)
        case Bound():
            return replace(session, status="bound", thread=fact.thread, transcript=fact.transcript, provisional=False)
        case Detached():
            return replace(session, status="detached", reason=fact.reason)
        case Quarantined():
            return replace(session, status="quarantined", reason=fact.reason)
        case Claimed():
            return replace(session, owner=fact.owner, claims=session.claims + 1)
        case Freed():
            return replace(session, owner=None, last_owner=fact.owner)
    return session


def violation(session: Session, fact: SessionFact) -> str | None:
    match fact:
        case Claimed() | Freed() | Launching() | LaunchFailed() if session.binding:
            return "session.not_a_slot"
        case Claimed():
            return "session.owned" if session.owner else None
        case Freed():
            return None if session.owner == fact.owner else "session.not_the_owner"
        case Launching() | LaunchFailed():
            return None
        case Opened():
            return "session.opened_twice" if session.binding or session.claims else None
        case _ if session.binding is None or session.status == "detached":
            return "session.not_open"
        case Reserved() if session.status != "bound":
            return "session.not_bound"
        case Bound() if session.status != "transitioning":
            return "session.not_transitioning"
        case Bound() if not session.provisional and fact.thread != session.thread:
            return "session.thread_changed"
        case Noted() if session.provisional or session.status == "quarantined" or fact.token != session.binding.token:
            return "session.not_the_owner"
    return None


SESSION = StreamType("session", SessionFact, Session(), evolve, violation)
