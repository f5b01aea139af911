"""A workspace's verifications. Each is claimed before any check runs, so a crash never runs one twice."""

from ..stream import Fact, State, StreamType
from .process import Who

OUTCOMES = ("abandoned",)


class Claimed(Fact, tag="verification.claimed.v1"):
    objective: str
    version: int
    tree: str
    host: str
    owner: Who
    runs: tuple[str, ...]
    """The streams under which its checks will run."""


class Finished(Fact, tag="verification.finished.v1"):
    """The same commit adds the results to the objective."""


class Withdrawn(Fact, tag="verification.withdrawn.v1"):
    """It has no result, and nothing about it is unknown."""

    reason: str


class Interrupted(Fact, tag="verification.interrupted.v1"):
    """Its owner and its checks are gone. What they did is unknown."""


class Resolved(Fact, tag="verification.resolved.v1"):
    actor: str


VerificationFact = Claimed | Finished | Withdrawn | Interrupted | Resolved


class Workspace(State):
    claim: Claimed | None = None
    interrupted: bool = False


def evolve(workspace: Workspace, fact: VerificationFact) -> Workspace:
    match fact:
        case Claimed():
            return Workspace(fact)
        case Interrupted():
            return Workspace(workspace.claim, interrupted=True)
    return Workspace()


def violation(workspace: Workspace, fact: VerificationFact) -> str | None:
    match fact:
        case Claimed():
            return "verification.workspace_owned" if workspace.claim else None
        case _ if not workspace.claim:
            return "verification.not_claimed"
        case Resolved():
            return None if workspace.interrupted else "verification.may_still_run"
    return "verification.result_unknown" if workspace.interrupted else None


def unfinished(workspace: Workspace) -> str | None:
    if not workspace.claim:
        return None
    how = "was interrupted, and its result is unknown" if workspace.interrupted else "is running, or lost in a crash"
    return f"the verification of {workspace.claim.objective} {how}"


VERIFICATION = StreamType("verification", VerificationFact, Workspace(), evolve, violation, unfinished=unfinished)
