"""One short pass of background work: the spool, each source, and the recovery that needs no person."""

import os
from contextlib import suppress

import msgspec

from ..eventstore.blobs import MAX_BYTES
from ..eventstore.errors import Error, Refused
from ..eventstore.files import live_files
from ..eventstore.filestore import FileStore
from ..eventstore.lock import FileLock
from ..eventstore.store import timestamp
from ..projections.index import Index
from . import config, hook, sources, spool
from .effects.files import Reader
from .incident import Incident
from .recover import recover
from .sources import SourceSummary
from .transact import Ledger

SECONDS = 60.0
"""Shared between the sources, so that a huge one does not keep the others waiting."""


class Tick(msgspec.Struct, frozen=True, kw_only=True):
    spooled: int
    sources: list[SourceSummary]
    incidents: list[Incident]
    checkpoint: str | None = None
    """The file that was written, if a folder is configured and the log has grown."""
    pushed: int | None = None
    push_error: str | None = None
    """Why the configured server was not reached. Work goes on, and the next tick tries again."""


def tick(ledger: Ledger, index: Index) -> Tick:
    with FileLock(ledger.store.path + ".tick.lock", 2 * SECONDS):
        spooled = drain_spool(ledger)
        sources.discover(ledger)
        active = sources.active(ledger)
        scanned = [sources.scan(ledger, stream, source, SECONDS / len(active)) for stream, source in active.items()]
        incidents = [found for found in recover(ledger, index, dry_run=False) if found.status != "left_alone"]
        from .checkpoints import publish

        checkpoint = publish(ledger.store)
        pushed, push_error = None, None
        if (url := config.load().push_url) and isinstance(ledger.store, FileStore):
            from .team import push

            try:
                pushed = push(ledger.store, url).events
            except Error as error:
                push_error = error.message
    return Tick(
        pushed=pushed,
        push_error=push_error,
        checkpoint=checkpoint,
        spooled=spooled,
        sources=scanned,
        incidents=incidents,
    )


def drain_spool(ledger: Ledger) -> int:
    log, drained, captured = ledger.store.path, 0, set[str]()
    reader = Reader(live_files(log))
    for path in spool.waiting(log):
        name, _, client = os.path.basename(path).partition(".")
        with suppress(OSError):
            if reader.is_readable(status := os.lstat(path)) and status.st_size <= MAX_BYTES:
                payload = b"".join(reader.chunks(path))
                fields = hook.fields_of(payload)
                draft = hook.draft_for(client, payload, fields, timestamp(int(name[:20]) / 1e9))
                # The key makes a crash between the commit and the unlink harmless.
                try:
                    ledger.store.commit([draft], key=f"spool:{name}")
                except Refused as error:
                    if error.code != "key.reused":
                        raise
                    continue
                # Before the unlink: the call may be all that names a transcript outside every source.
                for transcript in set(hook.transcripts_to_capture(fields)) - captured:
                    sources.capture(ledger, transcript)
                    captured.add(transcript)
                os.unlink(path)
                drained += 1
    spool.tidy(log)
    return drained
