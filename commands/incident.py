"""What recovery says of one piece of unfinished work."""

from typing import Literal

import msgspec

from ..eventstore.errors import BadInput, command


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    stream: str
    status: Literal["settled", "left_alone", "unknown", "unreadable"]
    in_flight: str
    found: str
    action: str
    """What was done or, in a dry run, would be."""
    unknown: str | None = None
    resolve: list[str] = []
    """The commands among which a person can choose."""


def choices(stream: str, outcomes: tuple[str, ...]) -> list[str]:
    return [command("resolve", stream, "--as", outcome) for outcome in outcomes]


def check_choice(stream: str, outcome: str, outcomes: tuple[str, ...]) -> None:
    if outcome not in outcomes:
        hint = "Choose one:\n  " + "\n  ".join(choices(stream, outcomes))
        raise BadInput("resolve.invalid", f"{stream} cannot be resolved as {outcome!r}.", hint)
