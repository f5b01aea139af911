"""Tombstones: the record that a stream's content, up to some event, was removed on purpose."""

from collections.abc import Iterable

from .records import Row

ERASURES = "log/erasures"
ERASED = "log.erased.v1"


def erased_through(erasures: Iterable[Row]) -> dict[str, int]:
    """For each stream, the last seq whose content may be absent."""
    import json

    through: dict[str, int] = {}
    for row in erasures:
        try:
            tombstone = json.loads(row.data)
        except (TypeError, ValueError, RecursionError):
            continue
        match tombstone:
            case {"stream": str(stream), "through": int(seq)} if row.type == ERASED:
                through[stream] = max(through.get(stream, 0), min(seq, row.seq))
    return through
