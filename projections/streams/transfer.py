"""Handing one prompt to a live agent, at most once. Evidence of input never goes backwards."""

from typing import Literal

from msgspec import field
from msgspec.structs import replace

from ..stream import Fact, State, StreamType
from .process import Who

Status = Literal[
    "prepared",
    "source_reserved",
    "target_prepared",
    "dispatch_started",
    "uncertain",
    "committed",
    "resolved",
    "aborted",
    "abort_resolved",
]
Stage = Literal["none", "dispatch_started", "text_injected", "enter_dispatched", "agent_accepted"]
Method = Literal["paste", "queue"]
OUTCOMES = ("delivered", "not-delivered")


class Prepared(Fact, tag="transfer.prepared.v1"):
    """Its content is the prompt, exactly as it is to be typed."""

    name: str
    source: str
    target: str
    host: str
    owner: Who
    key: str | None = None


class SourceReserved(Fact, tag="transfer.source_reserved.v1"):
    pass


class TargetPrepared(Fact, tag="transfer.target_prepared.v1"):
    pass


class DispatchStarted(Fact, tag="transfer.dispatch_started.v1"):
    """Durable before the first byte is sent."""

    marker: str
    method: Method
    offsets: dict[str, int]
    """The length of each transcript that the agent is known to have."""
    since: str
    """Other transcripts count if they were written after this time."""


class TextInjected(Fact, tag="transfer.text_injected.v1"):
    """Into the input box, or into the client's queue, which needs no Enter."""


class EnterDispatched(Fact, tag="transfer.enter_dispatched.v1"):
    pass


class AgentAccepted(Fact, tag="transfer.agent_accepted.v1"):
    pass


class Committed(Fact, tag="transfer.committed.v1"):
    """The proof: where the agent's own prompt record stands."""

    thread: str
    transcript: str
    offset: int


class Resolved(Fact, tag="transfer.resolved.v1"):
    pass


class Aborted(Fact, tag="transfer.aborted.v1"):
    reason: str
    no_input_proof: str | None = None


class AbortResolved(Fact, tag="transfer.abort_resolved.v1"):
    pass


class Uncertain(Fact, tag="transfer.uncertain.v1"):
    reason: str


class Decided(Fact, tag="transfer.decided.v1"):
    """A person's decision. It is no evidence, so the input stage stays where it was."""

    delivered: bool
    actor: str


TransferFact = (
    Prepared
    | SourceReserved
    | TargetPrepared
    | DispatchStarted
    | TextInjected
    | EnterDispatched
    | AgentAccepted
    | Committed
    | Resolved
    | Aborted
    | AbortResolved
    | Uncertain
    | Decided
)


class Transfer(State):
    status: Status | None = None
    # A plain default is left out of the state digest by identity, which a string loses when a replay spills it.
    stage: Stage = field(default_factory=lambda: "none")
    request: Prepared | None = None
    dispatch: DispatchStarted | None = None
    proof: Committed | None = None
    reason: str | None = None
    decision: bool | None = None

    @property
    def is_open(self) -> bool:
        return self.status not in (None, "resolved", "abort_resolved")

    @property
    def is_submitted(self) -> bool:
        """Its sender has no input left to send, and only waits for proof."""
        queued = self.dispatch is not None and self.dispatch.method == "queue"
        return self.stage == ("text_injected" if queued else "enter_dispatched")


# For each step: the statuses that it may follow, the stage that it needs, and where it leads.
_MOVES: dict[type[Fact], tuple[tuple[Status | None, ...], Stage | None, Status, Stage | None]] = {
    Prepared: ((None,), None, "prepared", None),
    SourceReserved: (("prepared",), None, "source_reserved", None),
    TargetPrepared: (("source_reserved",), None, "target_prepared", None),
    DispatchStarted: (("target_prepared",), None, "dispatch_started", "dispatch_started"),
    TextInjected: (("dispatch_started",), "dispatch_started", "dispatch_started", "text_injected"),
    EnterDispatched: (("dispatch_started",), "text_injected", "dispatch_started", "enter_dispatched"),
    AgentAccepted: (("dispatch_started",), "enter_dispatched", "dispatch_started", "agent_accepted"),
    Committed: (("dispatch_started", "uncertain"), None, "committed", "agent_accepted"),
    Resolved: (("committed",), None, "resolved", None),
    Aborted: (("prepared", "source_reserved", "target_prepared", "dispatch_started"), None, "aborted", None),
    AbortResolved: (("aborted",), None, "abort_resolved", None),
    Uncertain: (("dispatch_started",), None, "uncertain", None),
    Decided: (("uncertain",), None, "resolved", None),
}


def evolve(transfer: Transfer, fact: TransferFact) -> Transfer:
    _, _, status, stage = _MOVES[type(fact)]
    transfer = replace(transfer, status=status, stage=stage or transfer.stage)
    match fact:
        case Prepared():
            return replace(transfer, request=fact)
        case DispatchStarted():
            return replace(transfer, dispatch=fact)
        case Committed():
            return replace(transfer, proof=fact, reason=None)
        case Aborted() | Uncertain():
            return replace(transfer, reason=fact.reason)
        case Decided():
            return replace(transfer, decision=fact.delivered, status=status if fact.delivered else "abort_resolved")
    return transfer


def violation(transfer: Transfer, fact: TransferFact) -> str | None:
    after, needed_stage, _, _ = _MOVES[type(fact)]
    if transfer.status not in after or needed_stage not in (None, transfer.stage):
        return "transfer.illegal_move"
    match fact:
        case Aborted() if transfer.stage != "none" and not (
            transfer.stage == "dispatch_started" and fact.no_input_proof
        ):
            return "transfer.input_may_have_started"
        case Committed() if transfer.dispatch and fact.offset < transfer.dispatch.offsets.get(fact.transcript, 0):
            return "transfer.proof_before_dispatch"
    return None


def unfinished(transfer: Transfer) -> str | None:
    if transfer.status == "uncertain":
        return f"whether the prompt arrived is unknown: {transfer.reason}"
    return "being sent, or lost in a crash" if transfer.is_open else None


TRANSFER = StreamType("transfer", TransferFact, Transfer(), evolve, violation, unfinished=unfinished)
