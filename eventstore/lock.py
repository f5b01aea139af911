"""The writer lock: one file lock, with a deadline, shared by all threads and processes."""

import os
import sys
import time

from .errors import Refused, unavailable

DEFAULT_TIMEOUT = 30.0
_PAUSES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)


class FileLock:
    """Held for one `with` block. The file is never deleted: waiters would lock the old one."""

    _fd: int | None = None

    def __init__(self, path: str, timeout: float = DEFAULT_TIMEOUT, is_busy: bool = False) -> None:
        """A busy writer polls before it queues. If the lock changed hands at every commit, all would be slow."""
        self._path = path
        self._timeout = timeout
        self._pauses = _PAUSES if is_busy else ()

    def __enter__(self) -> None:
        try:
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise unavailable(self._path, error.strerror) from error
        try:
            locked = _try_lock(self._fd) or _wait(self._fd, self._timeout, self._pauses)
        except BaseException:
            self.__exit__()
            raise
        if not locked:
            self.__exit__()
            raise Refused(
                "log.busy",
                f"Another process has held {self._path} for {self._timeout:g} s.",
                "Try again. If it persists, resume or end the stopped process that has this file open.",
            )

    def __exit__(self, *_: object) -> None:
        if (fd := self._fd) is not None:
            _unlock(fd)  # Closing is not enough: a forked child may share the descriptor.
            self._fd = None
            os.close(fd)

    def __del__(self) -> None:
        if self._fd is not None:  # An interrupt came between the `with` block and this class.
            os.close(self._fd)


def _wait(fd: int, timeout: float, pauses: tuple[float, ...]) -> bool:
    for pause in pauses:
        time.sleep(max(min(pause, timeout), 0))
        if _try_lock(fd):
            return True
        timeout -= pause
    return timeout > 0 and _queue(fd, timeout)


if sys.platform == "win32":
    import contextlib
    import msvcrt

    def _try_lock(fd: int) -> bool:
        try:
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _queue(fd: int, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not _try_lock(fd):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def _unlock(fd: int) -> None:
        with contextlib.suppress(PermissionError):
            msvcrt.locking(fd, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _try_lock(fd: int) -> bool:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _queue(fd: int, timeout: float) -> bool:
        """Polling alone starves some writers, and flock has no timeout, so a thread does the waiting.

        It locks a duplicate of the descriptor. If the caller has given up and closed its own,
        closing the duplicate releases the lock at once.
        """
        import threading

        def block(duplicate: int) -> None:
            try:
                fcntl.flock(duplicate, fcntl.LOCK_EX)
            finally:
                os.close(duplicate)

        waiter = threading.Thread(target=block, args=(os.dup(fd),), daemon=True)
        waiter.start()
        waiter.join(timeout)
        return _try_lock(fd)

    def _unlock(fd: int) -> None:
        fcntl.flock(fd, fcntl.LOCK_UN)
