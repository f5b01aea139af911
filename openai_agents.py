"""evlog as the OpenAI Agents SDK's session: `Runner.run(agent, text, session=EvlogSession(log, "chat-1"))`."""

import asyncio
import json
import threading
from typing import Any

from .commands.handle import Log
from .eventstore.errors import Refused

__all__ = ["EvlogSession"]


class EvlogSession:
    """The history is the archive `session_id`. Popping or clearing starts a new generation, so nothing is lost."""

    session_settings: Any = None

    def __init__(self, log: Log, session_id: str) -> None:
        self.session_id = session_id
        self._log = log
        self._mutex = threading.Lock()

    async def get_items(self, limit: int | None = None) -> list[Any]:
        history = await asyncio.to_thread(self._history)
        return history if limit is None else history[max(len(history) - limit, 0) :]

    async def add_items(self, items: list[Any]) -> None:
        await asyncio.to_thread(self._add, items)

    async def pop_item(self) -> Any:
        return next(iter(await asyncio.to_thread(self._cut, -1)), None)

    async def clear_session(self) -> None:
        await asyncio.to_thread(self._cut, 0)

    def _history(self) -> list[Any]:
        # An id is otherwise completed from its start, and chat-1 must not read chat-10.
        if not self._log.revision(stream := f"archive/{self.session_id}"):
            return []
        history: list[Any] = json.loads(b"".join(self._log.archive(stream).export()))
        return history

    def _add(self, items: list[Any]) -> None:
        with self._mutex:
            while items:
                history = self._history()
                try:
                    # Nothing is added if another handle has just added the same items.
                    if self._log.capture(self.session_id, [*history, *items], all=True).added:
                        return
                except Refused as error:
                    if error.code != "capture.diverged" or self._history() == history:
                        raise

    def _cut(self, keep: int) -> list[Any]:
        with self._mutex:
            if history := self._history():
                self._log.capture(self.session_id, history[:keep], all=True, new_generation=True)
            return history[keep:]
