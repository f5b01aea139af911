"""Rules that span streams. They must hold at the end of each commit, on append and in a replay alike."""

from collections.abc import Callable, Iterable
from typing import Any

from ..eventstore.records import kind_of
from .streams.session import Session
from .streams.transfer import Transfer

StateOf = Callable[[str], Any]


def violation(written: Iterable[str], state_of: StateOf) -> tuple[str, str] | None:
    """The first stream, of those that a commit wrote, that disagrees with another, and the rule."""
    for stream in written:
        check = _session if kind_of(stream) == "session" else _transfer
        if rule := check(stream, state_of(stream), state_of):
            return stream, rule
    return None


def _other(stream: str, kind: str, state_of: StateOf) -> Any:
    """An event may name anything, and the audit must go on."""
    return state_of(stream) if kind_of(stream) == kind else {"session": Session(), "transfer": Transfer()}[kind]


def _session(stream: str, session: Session, state_of: StateOf) -> str | None:
    if session.binding is None:
        return _slot(stream, session, state_of)
    if any(state_of(slot).owner != stream for slot in session.slots):
        return "session.two_owners"
    if session.transfer:
        transfer: Transfer = _other(session.transfer, "transfer", state_of)
        if not (transfer.is_open and transfer.request and stream in (transfer.request.source, transfer.request.target)):
            return "session.reserved_for_nothing"
    elif session.left_transfer and _other(session.left_transfer, "transfer", state_of).is_open:
        return "transfer.sessions_not_held"
    return None


def _slot(stream: str, slot: Session, state_of: StateOf) -> str | None:
    if (
        slot.last_owner
        and slot.last_owner != slot.owner
        and stream in _other(slot.last_owner, "session", state_of).slots
    ):
        return "session.two_owners"
    owner: Session = _other(slot.owner or "", "session", state_of)
    if slot.owner and stream not in owner.slots and stream != f"session/{owner.name}":
        return "session.claimed_for_nothing"
    return None


def _transfer(stream: str, transfer: Transfer, state_of: StateOf) -> str | None:
    if (request := transfer.request) is None:
        return None
    source: Session = _other(request.source, "session", state_of)
    target: Session = _other(request.target, "session", state_of)
    holding = [source.transfer == stream, target.transfer == stream]
    if transfer.is_open:
        needed = {"prepared": [False, False], "source_reserved": [True, False]}.get(str(transfer.status), [True, True])
        return None if holding == needed or transfer.status == "aborted" else "transfer.sessions_not_held"
    if any(holding):
        return "transfer.sessions_not_released"
    moved = transfer.proof and transfer.proof.thread != source.thread and source.status != "quarantined"
    if moved and transfer.proof:
        fits = (source.status, target.status, target.thread) == ("detached", "bound", transfer.proof.thread)
    else:
        fits = source.status in ("bound", "quarantined") and target.status in (None, "detached")
    return None if fits else "transfer.wrong_owner"
