"""Processes that share the hashing of a large log. Each hands over the very rows that it has checked.

They only ever say that a page is sound. At the first that is not they fall silent, and the audit reads on by itself.
"""

import marshal
import os
import subprocess
import sys
from collections.abc import Generator
from contextlib import ExitStack, suppress
from itertools import cycle
from typing import IO

from .filestore import FileStore
from .records import Finding, Row, as_row
from .store import PAGE_ROWS
from .verify import Position

_MOST = 4  # More would only wait for the one process that folds.
_PIPE_BYTES = 1 << 20

Page = tuple[Position, list[Row], Position]
"""Sound rows, and where verification stood before and after them. Its counts are for this page alone."""


def pages(path: str, last: int) -> Generator[Page, None, None]:
    """In order, from the first event, and at most through `last`."""
    count = min(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1, _MOST)
    if count < 2 or not sys.executable:
        return
    with ExitStack() as stack, suppress(OSError, EOFError, ValueError):
        pipes = [_start(stack, path, last, share, count) for share in range(count)]
        for pipe, start in zip(cycle(pipes), range(0, last, PAGE_ROWS)):
            reached = start
            while reached < min(start + PAGE_ROWS, last):
                before, rows, after = marshal.loads(pipe.read(int.from_bytes(pipe.read(4))))
                yield Position(*before), list(map(as_row, rows)), Position(*after)
                reached = rows[-1][0]


def _start(stack: ExitStack, *arguments: object) -> IO[bytes]:
    # Not multiprocessing: it would fork the caller's threads, or run the caller's script again.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        pipesize=_PIPE_BYTES,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    assert process.stdout
    return process.stdout


def _fall_silent(_: Finding) -> None:
    sys.exit(1)


def _work(path: str, last: int, share: int, count: int) -> None:
    with FileStore(path, writable=False) as store:
        ranges = ((start, min(start + PAGE_ROWS, last)) for start in range(share * PAGE_ROWS, last, count * PAGE_ROWS))
        for before, rows, after in store.verification(_fall_silent).pages_in(ranges):
            message = marshal.dumps((tuple(before), list(map(tuple, rows)), tuple(after)))
            sys.stdout.buffer.write(len(message).to_bytes(4) + message)


if __name__ == "__main__":
    _work(sys.argv[1], *map(int, sys.argv[2:]))
