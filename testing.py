"""Fakes for testing a harness without processes or waiting: `evlog.open(path, executor=..., clock=...)`."""

import errno
import signal
from collections import deque
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from .commands.effects.executor import Channel, Chunk, Ending, Launch, Survivors
from .commands.effects.identity import Identity

__all__ = ["FakeClock", "FakeExecutor", "Script", "Write"]

_PROOF = "scripted"  # The log never passes a fake off as a real process.


class FakeClock:
    """Moves only when told to, or while a fake process is waited for."""

    def __init__(self, start: float = 1_800_000_000.0) -> None:
        self._start = start
        self._elapsed = 0.0

    def time(self) -> float:
        return self._start + self._elapsed

    def monotonic(self) -> float:
        return self._elapsed

    def advance(self, seconds: float) -> None:
        self._elapsed += seconds


class Write(NamedTuple):
    data: bytes
    channel: Channel = "stdout"


@dataclass(frozen=True)
class Script:
    """What one process does. A number among its steps is that many seconds of silence."""

    steps: Sequence[Write | float] = ()
    _: KW_ONLY
    exit_code: int = 0
    not_found: bool = False
    unkillable: bool = False


class FakeExecutor:
    """Plays one script for each run, in order. `ran` lists the commands that were released."""

    def __init__(self, clock: FakeClock, scripts: Sequence[Script] = ()) -> None:
        self._clock = clock
        self.scripts = deque(scripts)
        self.ran: list[list[str]] = []

    def why_no_sandbox(self) -> str | None:
        return "the executor is a fake"

    def prepare(self, launch: Launch) -> "_FakeChild":
        if not self.scripts:
            raise AssertionError(f"no script is left for {list(launch.argv)}")
        return _FakeChild(self.scripts.popleft(), self._clock, self.ran, list(launch.argv))


class _FakeChild:
    def __init__(self, script: Script, clock: FakeClock, ran: list[list[str]], argv: list[str]) -> None:
        self.identity = Identity(0, _PROOF)
        self.keeper: Identity | None = None
        self.sandbox_evidence: Sequence[str] = ()
        self.ending: Ending | Survivors | None = None
        self._script = script
        self._steps = deque(script.steps)
        self._clock = clock
        self._ran, self._argv = ran, argv
        self._released = self._stopped = False

    def release(self) -> None:
        self._released = True
        if not self._script.not_found:
            self._ran.append(self._argv)

    def poll(self, timeout: float) -> list[Chunk]:
        if self._stopped or (self._released and (self._script.not_found or not self._steps)):
            self.ending = self._ending()
            return []
        step = self._steps.popleft() if self._released else timeout
        if isinstance(step, Write):
            return [Chunk(step.channel, step.data)]
        self._clock.advance(min(step, timeout))
        if step > timeout:
            self._steps.appendleft(step - timeout)
        return []

    def _ending(self) -> Ending | Survivors:
        if not self._released:
            return Ending(_PROOF, ran=False, interrupted=True)
        if self._script.not_found:
            return Ending(_PROOF, ran=False, errno=errno.ENOENT)
        if not self._stopped:
            return Ending(_PROOF, ran=True, exit_code=self._script.exit_code)
        if self._script.unkillable:
            return Survivors("the script says so")
        return Ending(_PROOF, ran=True, signal=int(signal.SIGTERM), interrupted=True)

    def echo(self, chunk: Chunk) -> None:
        """A fake has no terminal to write to."""

    def stop(self) -> None:
        self._stopped = True

    def close(self) -> None:
        self.stop()
