"""Waiting for something outside to change."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

INTERVAL = 0.1


def poll(look: Callable[[], T], is_final: Callable[[T], object], patience: float) -> T:
    """Gives what it saw last, final or not."""
    deadline = time.monotonic() + patience
    while not is_final(seen := look()) and time.monotonic() < deadline:
        time.sleep(INTERVAL)
    return seen
