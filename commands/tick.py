"""One short pass of background work: the spool, each source, and the recovery that needs no person."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

import msgspec

from ..eventstore.blobs import MAX_BYTES
from ..eventstore.errors import Error, Refused
from ..eventstore.files import live_files
from ..eventstore.filestore import FileStore
from ..eventstore.lock import FileLock
from ..eventstore.store import Store, timestamp
from ..projections.index import Index
from . import config, hook, sources, spool
from .effects import atomic
from .effects.files import Reader
from .importing import import_file
from .incident import Incident
from .problem import Problem
from .recover import recover
from .sources import SourceSummary
from .transact import Ledger

T = TypeVar("T")
Step = Literal["recover", "checkpoint", "push"]

_ERRORS = ".tick"
SECONDS = 60.0
"""Shared between the sources, so that a huge one does not keep the others waiting."""


class Tick(msgspec.Struct, frozen=True, kw_only=True):
    spooled: int
    sources: list[SourceSummary]
    incidents: list[Incident]
    checkpoint: str | None
    """The file that was written, if a folder is configured and the log has grown."""
    pushed: int | None
    errors: dict[Step, Problem]
    """One step's failure stops no other, and the next tick tries again."""


def tick(ledger: Ledger, index: Index) -> Tick:
    from .checkpoints import publish

    store, errors = ledger.store, dict[Step, Problem]()

    def attempt(step: Step, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except Error as error:
            errors[step] = Problem.of(error)
            return None

    with FileLock(store.path + ".tick.lock", 2 * SECONDS):
        spooled = drain_spool(ledger)
        sources.discover(ledger)
        active = sources.active(ledger)
        scanned = [sources.scan(ledger, index, *source, SECONDS / len(active)) for source in active.items()]
        found = attempt("recover", lambda: recover(ledger, index, dry_run=False)) or []
        checkpoint = attempt("checkpoint", lambda: publish(store))
        pushed = attempt("push", lambda: _push(store))
        if errors != last_errors(store.path):
            with suppress(OSError):
                atomic.write(store.path + _ERRORS, msgspec.json.encode(errors))
    incidents = [incident for incident in found if incident.status != "left_alone"]
    return Tick(
        spooled=spooled, sources=scanned, incidents=incidents, checkpoint=checkpoint, pushed=pushed, errors=errors
    )


def last_errors(log: str) -> dict[Step, Problem]:
    """Nobody reads what a timer's tick prints, so they are kept for `doctor`."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(atomic.read(log + _ERRORS) or b"{}", type=dict[Step, Problem])
    return {}


def _push(store: Store) -> int | None:
    if not (url := config.load().push_url) or not isinstance(store, FileStore):
        return None
    from .team import push

    return push(store, url).sent


def drain_spool(ledger: Ledger) -> int:
    log, drained, captured = ledger.store.path, 0, set[str]()
    reader = Reader(live_files(log))
    for path in spool.waiting(log):
        name, _, client = os.path.basename(path).partition(".")
        with suppress(OSError):
            if reader.is_readable(status := os.lstat(path)) and status.st_size <= MAX_BYTES:
                payload = b"".join(reader.chunks(path))
                draft, transcripts = hook.read_call(client, payload, timestamp(int(name[:20]) / 1e9))
                # The key makes a crash between the commit and the unlink harmless.
                try:
                    ledger.store.commit([draft], key=f"spool:{name}")
                except Refused as error:
                    if error.code != "key.reused":
                        raise
                    continue
                # Before the unlink: the call may be all that names a transcript outside every source.
                for transcript in set(transcripts) - captured:
                    import_file(ledger, transcript)
                    captured.add(transcript)
                os.unlink(path)
                drained += 1
    spool.tidy(log)
    return drained
