"""Finding things in the record, and handing it on."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .base import Meter, StrPath
from .events import EventMethods

if TYPE_CHECKING:
    from datetime import datetime

    from ...projections.search import Hit
    from ...projections.usage import Grouping, UsageRow
    from ..status import Status

HITS = 20
WINDOW = 200_000


def _between(since: datetime | None, until: datetime | None) -> tuple[str, str]:
    from ...projections.search import utc

    return utc(since) or "", utc(until) or "~"


class ReadingMethods(EventMethods):
    def status(self) -> Status:
        """What the log holds, what is unfinished, and the next useful command."""
        from ..status import status

        with self._index() as index:
            return status(self._ledger, index)

    def search(
        self,
        query: str,
        *,
        client: str | None = None,
        project: str | None = None,
        tool: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = HITS,
        progress: Meter | None = None,
    ) -> list[Hit]:
        """Steps and output that hold all of the query's words. Any text is a valid query."""
        from ...projections.search import search

        start, end = _between(since, until)
        limit = min(max(limit, 0), sys.maxsize)
        filters = {"client": client, "project": project, "tool": tool, "since": start, "until": end, "limit": limit}
        with self._index() as index:
            return search(index, query, dict(filters), progress)

    def usage(
        self,
        by: Grouping = "day",
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        prices: StrPath | None = None,
    ) -> list[UsageRow]:
        """Tokens and cache share, each response counted once. Cost comes only from a `prices` file."""
        from ...projections.usage import parse_prices, usage

        rates = {}
        if prices:
            with open(prices, "rb") as file:
                rates = parse_prices(file.read(1 << 20))
        with self._index() as index:
            return usage(index, by, *_between(since, until), rates)

    def sql(self, query: str) -> Iterator[dict[str, Any]]:
        """One read-only query over `events`, `blobs`, `archives`, `responses`, `runs`, `sessions` and `transfers`."""
        from ..sql import query as run

        with self._index() as index:
            yield from run(index, query)

    def report(
        self,
        *,
        session: str | None = None,
        objective: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        redact: bool = True,
        window: int = WINDOW,
        checkpoint: str | None = None,
        public_key: str | bytes | None = None,
    ) -> str:
        """An audit as one self-contained HTML page. Its verdict is always that of the whole log."""
        from ...eventstore.store import timestamp
        from .. import page, report

        audit = self.replay(checkpoint=checkpoint, public_key=public_key)
        scope = report.Scope(session, objective, *_between(since, until))
        with self._index() as index:
            built = report.build(self._ledger, index, audit, scope, window, page.redactor(redact))
        return page.render(built, timestamp(self._clock.time()), redact)
