"""Sources: the folders that are watched for transcripts, each with its own cursor and health."""

import os
import time

import msgspec
from blake3 import blake3

from ..eventstore.errors import BadInput
from ..eventstore.store import timestamp
from ..projections.loading import complete
from ..projections.streams.source import Added, Health, Observed, Removed, Source, Vanished
from . import cursor as cursors
from .effects import identity
from .effects.client_folders import FOLDERS
from .effects.files import printable
from .effects.timers import INTERVAL
from .importing import Imported, import_file, walk
from .transact import Ledger, Transaction

STALE_AFTER = 3 * INTERVAL
_RACY_NS = 20_000_000  # A file written within one clock tick of its stat could change again unseen.
_PER_EVENT = 10_000


class SourceSummary(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    path: str
    client: str | None
    declared: bool
    health: Health
    reason: str | None
    last_ran: str | None
    transcripts: int
    vanished: int
    captured: int = 0
    """Files that this tick added to the log."""
    added_bytes: int = 0


def _stream(path: str) -> str:
    return "source/" + blake3(os.fsencode(f"evlog.folder.v1\n{identity.this_host()}\n{path}")).hexdigest(8)


def _known(ledger: Ledger) -> dict[str, Source]:
    return {stream: ledger.load(stream).state for stream in ledger.store.streams("source/", 100_000)}


def active(ledger: Ledger) -> dict[str, Source]:
    """This host's. A client with a declared source has no discovered one, even while the declared one is down."""
    here = {
        s: source for s, source in _known(ledger).items() if source.host == identity.this_host() and not source.removed
    }
    declared = {source.client for source in here.values() if source.declared}
    return {stream: source for stream, source in here.items() if source.declared or source.client not in declared}


def add(ledger: Ledger, given: str, client: str | None) -> SourceSummary:
    """The folder need not exist yet. It is then reported as unavailable."""
    path, clients = os.path.realpath(os.path.expanduser(given)), [folder.name for folder in FOLDERS]
    if printable(path) != path or os.path.isfile(path) or client not in (None, *clients):
        hint = f"For one file: evlog import PATH. The clients are {', '.join(clients)}."
        raise BadInput("source.invalid", "A source is a folder with a UTF-8 name, of a known client or none.", hint)
    stream = _stream(path)

    def decide(transaction: Transaction) -> None:
        old: Source = transaction.state(stream)
        if (old.declared, old.client, old.removed) != (True, client, False):
            transaction.record(stream, Added(path, identity.this_host(), True, client))

    ledger.transact(decide)
    return describe(ledger, stream)


def remove(ledger: Ledger, reference: str) -> SourceSummary:
    stream = complete(ledger.store, "source", reference) or _stream(os.path.realpath(reference))
    if not ledger.store.revision(stream):
        raise BadInput("source.unknown", f"There is no source {reference!r}.", "List them: evlog source list")
    if not ledger.load(stream).state.removed:
        ledger.record(stream, Removed())
    return describe(ledger, stream)


def discover(ledger: Ledger) -> None:
    def decide(transaction: Transaction) -> None:
        for client in FOLDERS:
            for path in filter(os.path.isdir, client.transcripts):
                if printable(path) == path and not transaction.state(_stream(path)).path:
                    transaction.record(_stream(path), Added(path, identity.this_host(), False, client.name))

    ledger.transact(decide)


def describe(ledger: Ledger, stream: str) -> SourceSummary:
    source: Source = ledger.load(stream).state
    cursor = cursors.load(ledger.store, stream)
    health, reason = source.health, source.reason
    if not os.path.isdir(source.path):
        health, reason = "unavailable", "the folder is not there"
    elif health == "healthy" and ledger.store.clock() - (cursor.ran_at or 0) > STALE_AFTER:
        health, reason = "stale", f"no tick has read it in the last {STALE_AFTER // 60} minutes"
    return SourceSummary(
        id=stream.partition("/")[2],
        path=source.path,
        client=source.client,
        declared=source.declared,
        health=health,
        reason=reason,
        last_ran=timestamp(cursor.ran_at) if cursor.ran_at else None,
        transcripts=sum(archive is not None for _, archive in cursor.files.values()),
        vanished=source.vanished,
    )


def scan(ledger: Ledger, stream: str, source: Source, seconds: float) -> SourceSummary:
    """Reads only files that changed. What does not fit into `seconds` waits for the next tick."""
    cursor, deadline = cursors.load(ledger.store, stream), time.monotonic() + seconds
    unlisted: list[Imported] = []
    available = os.path.isdir(source.path)
    paths = list(walk([source.path], unlisted)) if available else []
    results, postponed = [], 0
    for path in paths:
        try:
            status, seen_at = os.stat(path), time.time_ns()
        except OSError:
            continue
        known, archive = cursor.files.get(name := os.fsencode(path), (None, None))
        if known == cursors.signature(status):
            continue
        if time.monotonic() > deadline:
            postponed += 1
            continue
        results.append(result := import_file(ledger, path))
        settled = result.status != "failed" and abs(seen_at - status.st_ctime_ns) > _RACY_NS
        cursor.files[name] = (cursors.signature(status) if settled else None, result.id or archive)
    failures = [*unlisted, *(result for result in results if result.status == "failed")]
    if not available or (unlisted and not paths):
        observed = Observed("unavailable", unlisted[0].reason if unlisted else "the folder is not there")
    elif failures:
        observed = Observed("degraded", f"{failures[0].path}: {failures[0].reason} ({len(failures)} in all)")
    else:
        observed = Observed("degraded", "more files are still to be read") if postponed else Observed("healthy")
    gone = cursor.files.keys() - set(map(os.fsencode, paths)) if available and not unlisted else set()
    _record(ledger, stream, observed, sorted(filter(None, [cursor.files.pop(name)[1] for name in gone])))
    cursors.save(ledger.store, stream, cursor)
    captured = [result for result in results if result.status in ("new", "grew", "rewritten")]
    added = sum(result.added_bytes for result in captured)
    return msgspec.structs.replace(describe(ledger, stream), captured=len(captured), added_bytes=added)


def _record(ledger: Ledger, stream: str, observed: Observed, vanished: list[str]) -> None:
    def decide(transaction: Transaction) -> None:
        source: Source = transaction.state(stream)
        if (source.health, source.reason) != (observed.health, observed.reason):
            transaction.record(stream, observed)
        for start in range(0, len(vanished), _PER_EVENT):
            transaction.record(stream, Vanished(tuple(vanished[start : start + _PER_EVENT])))

    ledger.transact(decide)
