"""Times as people type them."""

import re
from datetime import UTC, datetime, timedelta

from ..eventstore.errors import BadInput

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_time(text: str, *, end_of_day: bool = False) -> datetime:
    """An ISO date or time, local unless it names a zone, or a span before now such as `2h`."""
    cleaned = text.strip()
    try:
        if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])(?: ago)?", cleaned.lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[span[2]]: float(span[1])})
        iso = re.sub(r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3", cleaned.upper())
        moment = datetime.fromisoformat(re.sub(r" ?UTC$", "Z", iso))
        if end_of_day and len(iso) <= len("2026-12-25"):
            moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        hint = "Write it year first, as 2026-12-25 or '2026-12-25 14:00', or as 2h for two hours ago."
        raise BadInput("time.invalid", f"{text!r} is not a time that evlog can be sure of.", hint) from None
