"""Recording a running process: its output as it arrives, redacted, in bounded memory."""

from collections import deque
from itertools import groupby

from ..eventstore.errors import Error
from ..projections.stream import Fact
from ..projections.streams.process import Output, OutputCut, Process
from .effects.executor import Channel, Chunk, Clock
from .redaction import LONGEST, Redactor, Secrets
from .transact import Ledger, Transaction

TAIL_BYTES = 1 << 20
# Sparse output is committed at once. A chatty process uses up the burst, and is committed in batches.
_BURST, _COMMITS_A_SECOND = 20.0, 5.0
_BATCH_BYTES = 1 << 20
_RETRY_AFTER = 5.0


class Journal:
    def __init__(self, ledger: Ledger, stream: str, secrets: Secrets, clock: Clock, keep: int) -> None:
        self._ledger = ledger
        self._stream = stream
        self._secrets = secrets
        self._clock = clock
        self._room = keep
        self._tail_room = min(keep, TAIL_BYTES)
        self._redactors: dict[Channel, Redactor] = {}
        self._pending: list[Chunk | tuple[Fact, bytes | None]] = []
        self._pending_bytes = 0
        self._credit, self._credited_at = _BURST, clock.monotonic()
        self._tail: deque[Chunk] | None = None
        self._tail_bytes = 0
        self._dropped = 0
        self._last_dropped: dict[Channel, bytes] = {}

    def take(self, chunk: Chunk) -> None:
        head, rest = chunk.data[: self._room], chunk.data[self._room :]
        self._room -= len(head)
        self._keep(Chunk(chunk.channel, head))
        if rest:
            self._keep_in_tail(Chunk(chunk.channel, rest))

    def note(self, fact: Fact, text: str | None = None) -> None:
        self._pending.append((fact, None if text is None else self._secrets.redact(text).encode()))

    def flush_if_due(self, *, urgent: bool = False) -> None:
        """A log that is busy or full does not end the process. What is pending waits, and is bounded."""
        now = self._clock.monotonic()
        self._credit = min(_BURST, self._credit + (now - self._credited_at) * _COMMITS_A_SECOND)
        self._credited_at = now
        backing_off = self._credit < 0
        due = self._credit >= 1 or urgent or self._pending_bytes >= _BATCH_BYTES
        if self._pending and due and not backing_off:
            try:
                self._flush()
                self._credit = max(0, self._credit - 1)
            except Error:
                self._credit, self._credited_at = -_RETRY_AFTER * _COMMITS_A_SECOND, self._clock.monotonic()

    def finish(self, ending: Fact) -> Process:
        """Commit the rest of the output together with the ending."""
        if self._tail is not None:
            self._resume_at_tail(self._tail)
        for channel, redactor in self._redactors.items():
            self._add(Chunk(channel, redactor.feed(b"", final=True)))
        self.note(ending)
        return self._flush()

    def _keep(self, chunk: Chunk) -> None:
        if chunk.data:
            redactor = self._redactors.setdefault(chunk.channel, Redactor(self._secrets))
            self._add(Chunk(chunk.channel, redactor.feed(chunk.data)))

    def _add(self, chunk: Chunk) -> None:
        if chunk.data:
            self._pending.append(chunk)
            self._pending_bytes += len(chunk.data)

    def _keep_in_tail(self, chunk: Chunk) -> None:
        if self._tail is None:
            self._tail = deque()
            self.note(OutputCut())  # So that after a crash the head does not pass for the whole.
        self._tail.append(chunk)
        self._tail_bytes += len(chunk.data)
        while (excess := self._tail_bytes - self._tail_room) > 0:
            channel, data = self._tail.popleft()
            if len(data) > excess:
                self._tail.appendleft(Chunk(channel, data[excess:]))
            dropped = data[:excess]
            self._tail_bytes -= len(dropped)
            self._dropped += len(dropped)
            before = self._last_dropped.get(channel)
            if before is None:
                before = self._redactors.pop(channel, Redactor(self._secrets)).held
                self._dropped += len(before)
            self._last_dropped[channel] = (before + dropped[-LONGEST:])[-LONGEST:]

    def _resume_at_tail(self, tail: deque[Chunk]) -> None:
        for channel, before in self._last_dropped.items():
            # The tail may begin inside a secret, which only the bytes before it give away.
            self._redactors[channel] = Redactor(self._secrets)
            self._redactors[channel].feed(before)
            self._dropped -= len(self._redactors[channel].held)
        self.note(OutputCut(self._dropped))
        for chunk in tail:
            self._keep(chunk)

    def _flush(self) -> Process:
        def decide(transaction: Transaction) -> Process:
            for channel, run in groupby(self._pending, lambda item: isinstance(item, Chunk) and item.channel):
                if channel:
                    data = b"".join(item.data for item in run if isinstance(item, Chunk))
                    transaction.record(self._stream, Output(channel, len(data)), data)
                else:
                    for fact, content in (item for item in run if not isinstance(item, Chunk)):
                        transaction.record(self._stream, fact, content)
            process: Process = transaction.state(self._stream)
            return process

        process = self._ledger.transact(decide)
        self._pending, self._pending_bytes = [], 0
        return process
