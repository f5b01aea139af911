"""The audit: verify the log, check every rule again and rebuild all state. It never reads the index."""

import copy
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

import msgspec
from blake3 import blake3

from ..eventstore.errors import BadInput, Error, Failure
from ..eventstore.records import Finding, Row, check_stream, kind_of
from ..eventstore.store import Store, as_stored
from ..eventstore.verify import Verification
from . import spanning
from .anchoring import Anchor
from .audit import LISTED, Audit, Findings, KindSummary, Step, Tombstone, Unfinished
from .loading import complete
from .projection import Record, as_record
from .registry import SPANNING, Registry, built_in
from .signatures import WATCHED, Signatures
from .slots import Slot, Slots
from .stream import State, StreamType, Unreadable
from .streams.log import Erased, Salvaged

_canonical = msgspec.json.Encoder(order="deterministic").encode


def replay(
    store: Store,
    registry: Registry,
    to: int | datetime | None = None,
    stream: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    checkpoint: tuple[str, Sequence[bytes]] | None = None,
) -> Audit:
    """The whole chain is verified even with `to`: only later links can expose a rewritten prefix."""
    if stream is not None:
        check_stream(stream)
        with suppress(Failure):  # Whatever keeps names from being looked up, the audit reports it.
            stream = complete(store, kind_of(stream), stream) or stream
    findings = Findings()
    verification = store.verification(partial(findings.add, "damaged"))
    wanted = _up_to(to)
    anchor = Anchor(*checkpoint, store.id, findings) if checkpoint else None
    with Slots() as slots, closing(verification.pages()) as pages:
        rebuild = _Rebuild(registry, findings, slots, Signatures(store), stream)
        stopped = False
        for page in pages:
            rows = [] if stopped else page if wanted is None else list(takewhile(wanted, page))
            stopped = stopped or len(rows) < len(page)
            rebuild.take(rows)
            if anchor:
                anchor.take(page)
            if progress and page:
                progress(page[-1].seq, max(page[-1].seq, verification.note.head.seq if verification.note else 0))
        anchored = anchor.conclude(verification.head.seq) if anchor else None
        audit = rebuild.result()
    if isinstance(to, int) and to > verification.head.seq and audit.verdict != "damaged":
        message = f"The log ends at event {verification.head.seq}, before {to}."
        raise BadInput("replay.past_end", message, "Replay all of it: evlog replay")
    if stream is not None and not audit.story and to is None and audit.verdict != "damaged":
        raise BadInput("stream.unknown", f"There is no stream {stream}.", "See what there is: evlog events")
    audit.log_id, audit.blobs, audit.erased_blobs = store.id, verification.blobs, verification.erased_blobs
    audit.anchored = bool(anchored) and audit.verdict != "damaged"
    audit.notices += [_anchor_notice(anchored, verification), *_notices(verification, rebuild.last, stopped)]
    return audit


def unopenable(error: Error) -> Audit:
    """The audit of a log that is too damaged to open."""
    findings = Findings()
    findings.add("damaged", Finding(None, "file.unreadable", error.message))
    return Audit(verdict="damaged", findings=findings.listed(), findings_total=1)


def _up_to(to: int | datetime | None) -> Callable[[Row], bool] | None:
    if isinstance(to, datetime):
        try:
            latest = as_stored(to)
        except (OverflowError, ValueError):
            raise BadInput("time.invalid", f"{to} is out of range in UTC.", "Give a nearer time.") from None
        return lambda row: row.at <= latest
    return None if to is None else lambda row: row.seq <= to


def _anchor_notice(anchored: int | None, verification: Verification) -> str:
    if not anchored:
        return "No checkpoint anchors this log: whoever can write its files could have rewritten all of it."
    rest = verification.head.seq - anchored
    return (
        f"A signed checkpoint anchors the first {anchored} events."
        + f" The {rest} after them rest on the chain alone." * bool(rest)
    )


def _notices(verification: Verification, last: Row | None, stopped: bool) -> list[str]:
    notices = []
    if verification.note is None:
        notices.append("The head note is missing, as in a copy or a backup: a lost tail would not show.")
    elif verification.note.head.seq < verification.head.seq:
        notices.append(f"The head note vouches for the log up to event {verification.note.head.seq} only.")
    if stopped:
        notices.append(f"State and rules are as of event {last.seq if last else 0}. The whole chain was verified.")
    if stopped and last and last.commit_end > last.seq:
        notices.append(f"That is inside a commit which runs to event {last.commit_end}.")
    if verification.erased_blobs:
        notices.append(f"The content of {verification.erased_blobs} events was erased, under a tombstone.")
    return notices + verification.notices


class _Rebuild:
    def __init__(
        self, registry: Registry, findings: Findings, slots: Slots, signatures: Signatures, told: str | None
    ) -> None:
        self._registry = registry
        self._findings = findings
        self._slots = slots
        self._signatures = signatures
        self._told = told
        self._erasures: list[Tombstone] = []
        self._origins: list[str] = []
        self._written: dict[str, None] = {}
        self._story: list[Step] = []
        self._projections = {name: copy.deepcopy(p.initial) for name, p in registry.projections.items()}
        self._free_form = blake3(b"evlog.free-form.v1\n")
        self._events = 0
        self.last: Row | None = None

    def take(self, rows: list[Row]) -> None:
        recent, type_for = self._slots.recent, self._registry.type_for
        free_form = []
        for row in rows:
            stream = row.stream
            stream_type = type_for(stream.partition("/")[0])
            slot = recent.get(stream) or self._slots.load(stream, stream_type and stream_type.initial)
            if row.revision != slot[0] + 1:
                self._out_of_order(row, slot[0])
            slot[0] = row.revision
            if stream_type is None:
                free_form.append(f"{stream}\n{row.type}\n{row.data}\n")
                problem = None
            else:
                if stream_type.kind in SPANNING:
                    self._written |= spanning.touched(stream, slot[1])
                problem = self._fold(stream_type, slot, row)
            if stream == self._told:
                self._tell(row, slot[1], problem)
            if self._written and row.seq == row.commit_end:
                self._check_across_streams(row.seq)
        self._free_form.update("".join(free_form).encode())
        self._project(rows)
        self._events += len(rows)
        self.last = rows[-1] if rows else self.last

    def _check_across_streams(self, seq: int) -> None:
        whole = []

        def state_of(stream: str) -> object:
            initial = built_in(kind_of(stream)).initial
            slot = self._slots.peek(stream)
            whole.append(slot[2] if slot else True)
            return slot[1] if slot else initial

        broken = spanning.violation(self._written, state_of)
        self._written = {}
        if broken and all(whole) and not self._findings.damaged_before(seq):
            stream, rule = broken
            self._findings.add("violations", Finding(seq, rule, f"{stream}: the commit that ends here breaks {rule}"))

    def _tell(self, row: Row, state: object, problem: str | None) -> None:
        record = self._record(row)
        # A user's `evolve` may go on to change this state in place.
        state = state if isinstance(state, State) else copy.deepcopy(state)
        self._story.append(Step(row.seq, row.revision, row.at, row.type, record and record.data, state, problem))

    def _record(self, row: Row) -> Record | None:
        try:
            return as_record(row)
        except Failure as error:
            self._findings.add("damaged", Finding(row.seq, "data.not_json", error.message))
            return None

    def _fold(self, stream_type: StreamType[Any], slot: Slot, row: Row) -> str | None:
        try:
            fact = stream_type.decode(row.type, row.data)
            rule = stream_type.violation(slot[1], fact)
            slot[1] = stream_type.fold(slot[1], fact)
        except Unreadable as error:
            verdict = "incomplete" if error.code == "type.unknown" else "violations"
            self._findings.add(verdict, Finding(row.seq, error.code, f"{row.stream}: {error}"))  # type: ignore[arg-type]
            slot[2] = False
            return error.code
        except Exception as error:  # A user's code must not end an audit.
            self._plugin_failed(row.seq, row.stream, error)
            slot[2] = False
            return "plugin.failed"
        if stream_type.kind == "log":
            self._note(row, fact)
        finding = self._signatures.take(row, fact) if isinstance(fact, WATCHED) else None
        if finding and not self._findings.damaged_before(row.seq):
            self._findings.add("violations", finding)
        # In a state that may lack events, a broken rule proves nothing.
        if not rule or not slot[2] or self._findings.damaged_before(row.seq):
            return None
        self._findings.add("violations", Finding(row.seq, rule, f"{row.stream}: {row.type} breaks {rule}"))
        return rule

    def _note(self, row: Row, fact: object) -> None:
        if isinstance(fact, Erased) and len(self._erasures) < LISTED:
            self._erasures.append(Tombstone(row.seq, row.at, fact.stream, fact.actor, fact.reason))
        elif isinstance(fact, Salvaged):
            self._origins.append(f"This log holds what was salvaged from {fact.source} (log {fact.source_id}).")
            if not fact.complete:
                self._findings.gaps_through = max(self._findings.gaps_through, fact.through)
                lost = sum(last - first + 1 for first, last in fact.lost)
                message = f"{lost} events were lost before a salvage, and content may be lost or unvouched for"
                self._findings.add("incomplete", Finding(row.seq, "log.salvaged", message))

    def _project(self, rows: list[Row]) -> None:
        if not self._projections:
            return
        for record in filter(None, map(self._record, rows)):
            for name, state in self._projections.items():
                try:
                    self._projections[name] = self._registry.projections[name].evolve(state, record)
                except Exception as error:
                    self._plugin_failed(record.seq, f"the projection {name}", error)

    def _plugin_failed(self, seq: int | None, where: str, error: Exception) -> None:
        what = error.message if isinstance(error, Error) else f"it raised {error!r:.200}"
        self._findings.add("incomplete", Finding(seq, "plugin.failed", f"{where}: {what}"))

    def _still_open(self, stream_type: StreamType[Any], stream: str, state: object) -> str | None:
        try:
            return stream_type.unfinished(state)
        except Error as error:
            self._plugin_failed(None, stream, error)
            return None

    def _out_of_order(self, row: Row, previous: int) -> None:
        if not self._findings.damaged_before(row.seq):
            message = f"{row.stream} goes from revision {previous} to {row.revision}"
            self._findings.add("damaged", Finding(row.seq, "revision.broken", message))

    def result(self) -> Audit:
        digest = blake3(b"evlog.state.v1\n" + self._free_form.digest())
        kinds: dict[str, KindSummary] = {}
        unfinished: list[Unfinished] = []
        for stream, (revision, state, _) in self._slots.by_name():
            stream_type = self._registry.type_for(kind := kind_of(stream))
            summary = kinds.get(kind) or kinds.setdefault(kind, KindSummary(rules_checked=bool(stream_type)))
            summary.streams += 1
            summary.events += revision
            if stream_type is None:
                continue
            digest.update(_digestible(stream, revision, state))
            if reason := self._still_open(stream_type, stream, state):
                summary.unfinished += 1
                if len(unfinished) < LISTED:
                    unfinished.append(Unfinished(stream, reason))
        verdict = self._findings.verdict(self._events)
        if verdict == "damaged":  # Work may look unfinished only because its later events are the damaged ones.
            unfinished = [Unfinished(work.stream, "no end among the events that verify") for work in unfinished]
        return Audit(
            verdict=verdict,
            events=self._events,
            head=self.last.hash if self.last else None,
            state_digest=digest.hexdigest(),
            findings=self._findings.listed(),
            findings_total=self._findings.total,
            unfinished=unfinished,
            kinds=kinds,
            projections=self._projections,
            story=self._story,
            erasures=self._erasures,
            notices=self._origins,
        )


def _digestible(stream: str, revision: int, state: object) -> bytes:
    try:
        return _canonical([stream, revision, state]) + b"\n"
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"The state of {stream} cannot be written as JSON: {error}."
        raise BadInput("plugin.invalid", message, "Build states from evlog.State and JSON values.") from None
