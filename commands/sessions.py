"""Binding names to live agents in tmux. A pane and a thread each have one owner at most."""

import os
import re
import shutil
import time
from collections.abc import Sequence

from ..eventstore.errors import BadInput, Refused, Unknown, command
from ..projections.sessions import SessionSummary, describe_session
from ..projections.streams.process import Who
from ..projections.streams.session import Binding, Claimed, Detached, Freed, Launching, Noted, Opened, Session
from .effects import clients, identity, tmux
from .effects.files import printable
from .effects.identity import Presence
from .processes import as_identity
from .transact import Ledger, Transaction

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_LAUNCH_PATIENCE = 30.0
_PREFIX_SCAN = 2000


class Held:
    """The session that a name stands for now."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        slot = _name_slot(ledger, _checked(name))
        self.name = slot.partition("/")[2]
        self.stream: str = ledger.load(slot).state.owner or ""
        self.state: Session = ledger.load(self.stream).state if self.stream else Session()
        if self.state.binding is None:
            raise BadInput("session.unknown", f"There is no session {name!r}.", "List them: evlog session list")
        self.binding: Binding = self.state.binding

    def describe(self) -> SessionSummary:
        return describe_session(self.stream, self.state, self.binding, agent_presence(self.binding))


def _name_slot(ledger: Ledger, name: str) -> str:
    """A name may be shortened, but only where all that begin the same way were seen."""
    exact = f"session/{name}"
    if ledger.store.revision(exact):
        return exact
    streams = ledger.store.streams(exact, _PREFIX_SCAN)
    slots = [stream for stream in streams if _NAME.fullmatch(stream.partition("/")[2])]
    return slots[0] if len(slots) == 1 and len(streams) < _PREFIX_SCAN else exact


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput("name.invalid", f"{name!r:.80} is no session name.", "Use up to 64 letters, digits, - and _.")
    return name


def agent_presence(binding: Binding) -> Presence:
    return identity.presence(as_identity(binding.agent), binding.host)


def attach_command(name: str, binding: Binding) -> str:
    return command("session", "attach", name, "--pane", binding.pane, "--tmux-socket", binding.socket)


def new_stream(name: str) -> str:
    return f"session/{name}@{os.urandom(6).hex()}"


def attach(ledger: Ledger, name: str, pane: str, socket: str | None, replace: bool) -> SessionSummary:
    """A session whose agent is gone gives way by itself; one whose agent lives, only with `replace`."""
    _checked(name)
    try:
        view = tmux.look(socket, pane)
    except tmux.TmuxError as error:
        hint = "List panes: tmux list-panes -a -F '#{pane_id} #{pane_current_command}'"
        raise BadInput("pane.unknown", f"Cannot see the pane {pane!r}: {error}.", hint) from None
    found = clients.find_agent(view.pane.pid)
    process = found and identity.identify(found[0].pid)
    if not found or not process:
        hint = f"Start one: {command('session', 'start', name, '--client', 'claude')}"
        raise Refused("session.no_agent", f"Neither Claude Code nor Codex is in the foreground of {pane}.", hint)
    agent, cwd = found
    threads = clients.CLIENTS[agent.client].threads(agent)
    thread = threads[0] if len(threads) == 1 else None

    def decide(transaction: Transaction) -> None:
        named = transaction.state(f"session/{name}")
        place = (view.pane.socket, view.pane.id, view.pane.pid, Who(*process), printable(cwd), printable(agent.config))
        binding = Binding(named.claims + 1, agent.client, identity.this_host(), *place)
        current: Session = transaction.state(named.owner) if named.owner else Session()
        if current.binding and current.binding.agent == binding.agent and current.status in ("bound", "transitioning"):
            return
        for slot in Session(name, binding, "bound", thread).slots:
            if owner := transaction.state(slot).owner:
                _give_way(transaction, owner, name, replace)
        stream = new_stream(name)
        transaction.record(stream, Opened(name, binding, thread))
        claim_slots(transaction, stream)

    ledger.transact(decide)
    return Held(ledger, name).describe()


def _give_way(transaction: Transaction, stream: str, name: str, replace: bool) -> None:
    other: Session = transaction.state(stream)
    if other.status == "detached" or other.binding is None:
        return
    if not replace and other.status != "quarantined" and agent_presence(other.binding) in ("alive", "out_of_sight"):
        what = f"is bound to the agent in {other.binding.pane}" if other.name == name else "owns that pane or thread"
        hint = f"Add --replace to take over, or first: {command('session', 'detach', other.name)}"
        raise Refused("session.owned", f"The session {other.name} {what}.", hint)
    refuse_if_transitioning(other)
    release(transaction, stream, f"replaced by a new binding of {name}")


def refuse_if_transitioning(session: Session) -> None:
    if session.transfer:
        message = f"The session {session.name} waits for {session.transfer}, whose outcome is not known yet."
        raise Unknown("session.transitioning", message, "Settle it: evlog recover")


def claim_slots(transaction: Transaction, stream: str) -> None:
    for slot in transaction.state(stream).slots:
        # Only a name can still be held here, by the detached session that last had it.
        if (owner := transaction.state(slot).owner) and transaction.state(owner).status == "detached":
            transaction.record(slot, Freed(owner))
        transaction.record(slot, Claimed(stream))


def release(transaction: Transaction, stream: str, reason: str) -> None:
    for slot in transaction.state(stream).slots[1:]:
        transaction.record(slot, Freed(stream))
    transaction.record(stream, Detached(reason))


def detach(ledger: Ledger, name: str) -> SessionSummary:
    """The agent goes on running. Repeating this changes nothing."""
    name = Held(ledger, name).name

    def decide(transaction: Transaction) -> None:
        stream = transaction.state(f"session/{name}").owner
        refuse_if_transitioning(transaction.state(stream))
        if transaction.state(stream).status != "detached":
            release(transaction, stream, f"detached by {identity.this_user()}")

    ledger.transact(decide)
    return Held(ledger, name).describe()


def start(
    ledger: Ledger, name: str, client: str, arguments: Sequence[str], cwd: str, socket: str | None
) -> SessionSummary:
    adapter = clients.CLIENTS.get(client.lower())
    if not adapter or not (program := shutil.which(adapter.name)):
        hint = f"Install one of these, and name it: {', '.join(clients.CLIENTS)}."
        raise BadInput("client.unknown", f"There is no client {client!r} on PATH.", hint)

    def decide(transaction: Transaction) -> None:
        owner = transaction.state(f"session/{_checked(name)}").owner
        old: Session = transaction.state(owner) if owner else Session()
        refuse_if_transitioning(old)
        if old.binding and old.status == "bound" and agent_presence(old.binding) in ("alive", "out_of_sight"):
            hint = f"Choose another name, or first: {command('session', 'detach', name)}"
            raise Refused("session.owned", f"The session {name} is bound to the agent in {old.binding.pane}.", hint)
        transaction.record(f"session/{name}", Launching(adapter.name))

    ledger.transact(decide)
    # A tmux server that runs already has an environment of its own.
    env = {key: os.environ[key] for key in ("PATH", "HOME", "EVLOG_HOME", adapter.config_variable) if key in os.environ}
    try:
        pane = tmux.launch(socket, f"evlog-{name}", [program, *adapter.launch_flags, *arguments], cwd, env)
        deadline = time.monotonic() + _LAUNCH_PATIENCE
        while not _has_started(tmux.look(socket, pane)) and time.monotonic() < deadline:
            time.sleep(0.1)
    except tmux.TmuxError as error:
        where = ["--pane", f"evlog-{name}:", *(["--tmux-socket", socket] if socket else [])]
        hint = f"If it runs already: {command('session', 'attach', name, *where)}"
        raise Refused("session.not_started", f"{client} did not start: {error}.", hint) from None
    return attach(ledger, name, pane, socket, replace=False)


def _has_started(view: tmux.View) -> bool:
    """Once it has drawn something, a launcher has started its native child."""
    return any(line.strip() for line in view.lines) and clients.find_agent(view.pane.pid) is not None


def note(ledger: Ledger, name: str, text: str, token: str | None) -> SessionSummary:
    """The owner is whatever the bound agent starts, or whoever shows the binding's token."""
    held = Held(ledger, name)
    if token is None and as_identity(held.binding.agent) in identity.ancestors():
        token = held.binding.token
    try:
        ledger.record(held.stream, Noted(token or ""), content=text.encode(errors="backslashreplace"))
    except Refused as error:
        if not error.code.startswith("session."):
            raise
        claim = f'{command("session", "attach", held.name)} --pane "$TMUX_PANE" --replace'
        message = f"Only the owner of {held.name} may record its progress, and this process is not it."
        raise Refused("session.not_the_owner", message, f"To claim it for the agent in this pane: {claim}") from None
    return held.describe()
