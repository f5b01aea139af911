"""Recording one hook call. An agent waits for this at every tool call, so it imports as little as it can."""

import json
import os

from ..eventstore.filestore import FileStore
from ..eventstore.records import Draft
from ..projections.hooks import CALLED, CAPTURING
from . import spool

LOCK_PATIENCE = 0.25
_SPOOL_ABOVE = 16 << 20  # Parsing and compressing more would keep the agent waiting.


def fields_of(payload: bytes) -> dict[str, object]:
    try:
        fields = json.loads(payload)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _word(value: object) -> str:
    """Names and data cannot be erased, so nothing but a short id gets into them."""
    is_id = isinstance(value, str) and 0 < len(value) <= 80 and value.isascii()
    return str(value) if is_id and str(value).replace("-", "").replace("_", "").isalnum() else "unknown"


def draft_for(client: str, payload: bytes, fields: dict[str, object], spooled_at: str | None = None) -> Draft:
    late = f',"spooled_at":"{spooled_at}"' if spooled_at else ""
    data = f'{{"event":"{_word(fields.get("hook_event_name"))}"{late}}}'
    return Draft(f"hook/{client}:{_word(fields.get('session_id'))}", CALLED, data, payload)


def transcripts_to_capture(fields: dict[str, object]) -> list[str]:
    if fields.get("hook_event_name") not in CAPTURING:
        return []
    named = [fields.get("transcript_path"), fields.get("agent_transcript_path")]
    return [path for path in named if isinstance(path, str) and os.path.isfile(path)]


def record(log: str, client: str, payload: bytes, must_exist: bool) -> tuple[FileStore | None, list[str]]:
    """Into the log, or else into a spool. Gives the open log, if it was reached, and the files to capture."""
    store = None
    sandboxed = os.environ.get(spool.VARIABLE)
    # A log that setup made and that cannot be seen is hidden. A new one in its place would vanish with the sandbox.
    hidden = bool(sandboxed or must_exist) and not os.path.isfile(log)
    if not hidden and len(payload) <= _SPOOL_ABOVE:
        try:
            fields = fields_of(payload)
            store = FileStore(log, timeout=LOCK_PATIENCE)
            store.commit([draft_for(client, payload, fields)])
            return store, transcripts_to_capture(fields)
        except Exception:
            if store:
                store.close()
    beside = [] if hidden else [os.path.realpath(log) + ".spool"]
    if not spool.put([*beside, *filter(None, [sandboxed]), spool.fallback_folder(log)], client, payload):
        raise OSError("neither the log nor a spool can be written")
    return None, []


def capture(store: FileStore, paths: list[str]) -> None:
    from ..projections.registry import Registry
    from .importing import import_file
    from .transact import Ledger

    for path in paths:
        import_file(Ledger(store, Registry()), path, trust_start=True)
