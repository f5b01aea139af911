"""Times from transcripts and callers, in the log's spelling, where they compare as text."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from ..eventstore.store import as_stored


class Period(NamedTuple):
    """Both ends are included. None is no bound."""

    since: str | None = None
    until: str | None = None

    def meets(self, first: str, last: str) -> bool:
        return (self.since is None or self.since <= last) and (self.until is None or first <= self.until)

    def holds(self, at: str | None) -> bool:
        """What has no time lies only in the period that has no bounds."""
        return self.meets(at, at) if at else self == Period()


def utc(at: str | datetime | None) -> str | None:
    """None for what is no time."""
    with suppress(ValueError, OverflowError, TypeError):
        return as_stored(at if isinstance(at, datetime) else datetime.fromisoformat(at or ""))
    return None
