"""The writer lock: one file lock, with a deadline, shared by all threads and processes."""

import os
import sys
import time
from io import FileIO

from .errors import Refused, unavailable

DEFAULT_TIMEOUT = 30.0
_PAUSES = (0.02, 0.02, 0.02)


class FileLock:
    """Held for one `with` block."""

    def __init__(self, path: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._path = path
        self._timeout = timeout

    def __enter__(self) -> None:
        self._file = open_file(self._path)
        acquire(self._file, self._timeout)

    def __exit__(self, *_: object) -> None:
        release(self._file)
        self._file.close()


def private(path: str, flags: int) -> int:
    """An opener that makes a missing file, for its owner alone."""
    return os.open(path, flags | os.O_CREAT, 0o600)


def open_file(path: str) -> FileIO:
    """The file is never deleted: waiters would lock the old one.

    It is an object, so that the lock goes with it if an interrupt keeps it from being released.
    """
    try:
        return FileIO(path, "r+", opener=private)
    except OSError as error:
        raise unavailable(path, error.strerror) from error


def acquire(file: FileIO, timeout: float, is_busy: bool = False) -> None:
    """Closes the file if it fails. A busy writer polls first: with a new holder at every commit, all would be slow."""
    fd = file.fileno()
    try:
        if not (_try_lock(fd) or _wait(fd, timeout, _PAUSES if is_busy else ())):
            raise Refused(
                "log.busy",
                f"Another process has held {file.name} for {timeout:g} s.",
                "Try again. If it persists, resume or end the stopped process that has this file open.",
            )
    except BaseException:
        release(file)
        file.close()
        raise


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

    def release(file: FileIO) -> None:
        with contextlib.suppress(PermissionError):
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)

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

    def release(file: FileIO) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough: a forked child may share the descriptor.
