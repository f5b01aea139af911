"""Times as people type them."""

import re
from datetime import MAXYEAR, UTC, datetime, timedelta

from ..eventstore.errors import BadInput

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# Not a capital M alone: whoever means months by it must not get minutes.
_SPAN = r"(\d+(?:\.\d+)?) ?(m|(?i:[shdw]|(?:sec|second|min|minute|hr|hour|day|week)s?))(?i: ago)?"
_DAYS_AGO = {"TODAY": 0, "YESTERDAY": 1}


def _as_iso(text: str) -> str:
    text = re.sub("^(TODAY|YESTERDAY)", lambda day: str(datetime.now().date() - timedelta(_DAYS_AGO[day[0]])), text)
    text = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), text)
    return re.sub(r" ?UTC$", "Z", re.sub(r"(?<=[ T])(?=\d:)", "0", text))


def parse_time(text: str, *, end_of_day: bool = False) -> datetime:
    """An ISO date or time, local unless it names a zone, or a span before now such as `2h`."""
    cleaned = " ".join(text.split())
    try:
        if span := re.fullmatch(_SPAN, cleaned):
            return datetime.now(UTC) - timedelta(**{_UNITS[span[2][0].lower()]: float(span[1])})
        iso = _as_iso(cleaned.upper())
        moment = datetime.fromisoformat(iso)
        if end_of_day and len(iso) <= len("2026-12-25"):
            moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
        if moment.year == MAXYEAR and not moment.tzinfo:  # It means "for ever", and local time would overflow.
            return moment.replace(tzinfo=UTC)
        return moment.astimezone(UTC)
    except (ValueError, OverflowError, KeyError):
        hint = "Write it year first, as 2026-12-25 or '2026-12-25 14:00', or as 2h for two hours ago."
        raise BadInput("time.invalid", f"{text!r} is not a time that evlog can be sure of.", hint) from None
