"""A bound agent's pane, checked against its binding before every keystroke."""

from ..projections.streams.session import Binding
from .effects import clients, screen, tmux
from .sessions import agent_presence


class NotTheAgent(Exception):
    """The binding no longer holds, and never will again."""


class BoundPane:
    def __init__(self, binding: Binding) -> None:
        self._binding = binding
        self.pane = tmux.Pane(binding.socket, binding.pane, binding.pane_pid)
        self.agent = clients.Agent(binding.client, binding.agent.pid, binding.config)
        self.client = clients.CLIENTS[binding.client]

    def objection(self, typed: str | None = None) -> str | None:
        """Why no key may be sent now. The box must be empty or, once it was pasted, hold `typed` alone."""
        presence = agent_presence(self._binding)
        if presence == "out_of_sight":
            return "the agent is on another host or in another container"
        if presence != "alive":
            raise NotTheAgent("its agent has exited")
        try:
            view = tmux.look(self.pane.socket, self.pane.id)
        except tmux.TmuxError as error:
            return str(error)
        if view.pane != self.pane:
            raise NotTheAgent("its pane now runs another program")
        if view.hazard:
            return view.hazard
        if not clients.in_foreground(self.agent.pid):
            return "the agent is suspended, or another program has its terminal"
        box = screen.input_box(view, self.client.glyph)
        if said := self.client.objection(self.agent, box):
            return f"{said}; the pane shows: {screen.last_words(view)}"
        if box is None:
            return f"there is a dialog, or no input box that evlog knows; the pane shows: {screen.last_words(view)}"
        if typed is None:
            return f"there is a draft in the input box: {box.draft[:200]}" if box.draft else None
        return None if box.holds_only(typed) else f"the input box holds something else: {box.draft[:200]!r}"
