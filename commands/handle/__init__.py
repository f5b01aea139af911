"""The handle through which Python and the command line reach a log.

Methods import what they need when they are called, because imports are most of a short command's time.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...eventstore.errors import Failure
from ...eventstore.lock import DEFAULT_TIMEOUT
from ...projections.registry import Registry
from ..stores import open_store
from .archives import ArchiveMethods
from .base import StrPath
from .forensics import ForensicMethods
from .objectives import ObjectiveMethods
from .reading import ReadingMethods
from .runs import RunMethods
from .sessions import SessionMethods
from .watching import WatchMethods

if TYPE_CHECKING:
    from ...projections.audit import Audit
    from ..effects.executor import Clock, Executor
    from .base import Plugin


class Log(ReadingMethods, ArchiveMethods, RunMethods, ObjectiveMethods, SessionMethods, WatchMethods, ForensicMethods):
    """An open log, from `evlog.open`. Threads may share it."""


def open_log(
    path: StrPath | None = None,
    *,
    readonly: bool = False,
    plugins: Iterable[Plugin] = (),
    timeout: float = DEFAULT_TIMEOUT,
    executor: Executor | None = None,
    clock: Clock = time,
) -> Log:
    """Open a log, by default the one that EVLOG_LOG or EVLOG_HOME names. Unless `readonly`, create it if missing.

    `timeout` is how many seconds a write waits for other writers. `evlog.testing` has a fake
    `executor` and `clock`.
    """
    registry = Registry(plugins)
    store = open_store(path, not readonly, timeout, clock.time)
    return Log(store, registry, executor, clock)


def replay_log(path: StrPath | None = None, *, plugins: Iterable[Plugin] = (), **options: Any) -> Audit:
    """Like `Log.replay`, but a log too damaged to open gives a verdict and not an error."""
    try:
        log = open_log(path, readonly=True, plugins=plugins)
    except Failure as error:
        if error.code != "log.damaged":
            raise
        from ...projections.replay import unopenable

        return unopenable(error)
    with log:
        return log.replay(**options)
