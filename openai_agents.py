"""evlog as the OpenAI Agents SDK's session: `Runner.run(agent, text, session=EvlogSession(log, "chat-1"))`."""

import asyncio
import copy
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from .commands.handle import Log
from .eventstore.erasure import ERASURES
from .eventstore.errors import Conflict

__all__ = ["EvlogSession"]

_TRIES = 100  # Each is lost only to another writer's success.


class _History(NamedTuple):
    """The items, which hold for as long as the archive and the erasures stay at these revisions."""

    revision: int
    erasures: int
    items: list[Any]


class EvlogSession:
    """The history is the archive `session_id`. Popping or clearing starts a new generation, so nothing is lost."""

    session_settings: Any = None

    def __init__(self, log: Log, session_id: str) -> None:
        self.session_id = session_id
        self._log = log
        self._stream = f"archive/{session_id}"
        self._known = _History(0, 0, [])
        self._mutex = threading.Lock()

    async def get_items(self, limit: int | None = None) -> list[Any]:
        items = (await asyncio.to_thread(self._history)).items
        return copy.deepcopy(items if limit is None else items[max(len(items) - limit, 0) :])

    async def add_items(self, items: list[Any]) -> None:
        if items:
            await asyncio.to_thread(self._add, items)

    async def pop_item(self) -> Any:
        return next(iter(await asyncio.to_thread(self._cut, -1)), None)

    async def clear_session(self) -> None:
        await asyncio.to_thread(self._cut, 0)

    def _history(self) -> _History:
        known, revision, erasures = self._known, self._log.revision(self._stream), self._log.revision(ERASURES)
        if (known.revision, known.erasures) != (revision, erasures):
            # A missing archive is not asked for: reading completes a name, and chat-1 must not read chat-10.
            items = json.loads(b"".join(self._log.archive(self._stream).export())) if revision else []
            known = self._known = _History(revision, erasures, items)
        return known

    def _add(self, items: list[Any]) -> None:
        with self._mutex:
            revision, erasures, before = self._replace(lambda history: [*history, *items], new_generation=False)
            # A new archive takes two events. Any other writer's would put the revision beyond this one.
            self._known = _History((revision or 1) + 1, erasures, before + json.loads(json.dumps(items)))

    def _cut(self, keep: int) -> list[Any]:
        with self._mutex:
            if not self._history().items:
                return []
            return self._replace(lambda history: history[:keep], new_generation=True).items[keep:]

    def _replace(self, change: Callable[[list[Any]], list[Any]], new_generation: bool) -> _History:
        """Gives the history that was changed."""
        for _ in range(_TRIES):
            old = self._history()
            with suppress(Conflict):
                new = change(old.items)
                self._log.capture(self.session_id, new, all=True, new_generation=new_generation, expect=old.revision)
                return old
        raise Conflict(self._stream, old.revision, self._log.revision(self._stream))
