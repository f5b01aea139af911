"""Codex's rollouts: bare items, then items in an envelope, then paginated history."""

from collections.abc import Iterator

from blake3 import blake3

from . import openai
from .view import Entry, Header, Items, Json, Records, Usage, count, mapping, string, text_of

_ENVELOPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted", "token_usage_record")
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")


def recognises(record: Json) -> bool:
    match record:
        case {"type": kind, "payload": dict()}:
            return kind in _ENVELOPES
        case {"id": str(), "timestamp": str(), "instructions": _} | {"record_type": "state"}:
            return True
    return False


def read(records: Records) -> Items:
    rollout = _Rollout()
    for offset, record in records:
        yield from rollout.take(offset, record)
    yield rollout.header


class _Rollout:
    def __init__(self) -> None:
        self.header = Header("codex")
        self._enveloped = False
        self._model: str | None = None
        # A fork starts with a copy of its parent under new times. Keys name the oldest ancestor.
        self._lineage: str | None = None
        self._own_from = 0
        self._turn: str | None = None
        self._prompts_in_turn = 0
        self._has_usage_records = False
        self._total: str | None = None

    def take(self, offset: int, record: Json) -> Iterator[Entry | Usage]:
        at = self.header.saw(string(record.get("timestamp")))
        copied = count(record.get("ordinal")) < self._own_from
        if isinstance(payload := record.get("payload"), dict):
            self._enveloped = True
            items = self._enveloped_items(offset, record.get("type"), payload, at)
        elif self._enveloped:
            return
        else:
            items = self._bare_items(offset, record)
        for item in items:
            if isinstance(item, Entry):
                item.at, item.copied, item.key = at, copied, self._key(item)
                yield item
            elif not copied:
                yield item

    def _key(self, entry: Entry) -> str | None:
        if self._lineage and entry.call_id:
            return f"{self._lineage} {self._turn} {entry.call_id} {_fingerprint(string(entry.arguments) or '')}"
        if self._lineage and entry.kind == "prompt":
            self._prompts_in_turn += 1
            return f"{self._lineage} {self._turn} {self._prompts_in_turn} {_fingerprint(entry.text)}"
        return None

    def _bare_items(self, offset: int, item: Json) -> Iterator[Entry | Usage]:
        if "instructions" in item:
            self._session(item)
        text = text_of(item.get("content"))
        if item.get("role") == "user":
            yield Entry("context" if text.lstrip().startswith(_INJECTED) else "prompt", offset, text)
        else:
            yield from _response_item(offset, item)

    def _enveloped_items(self, offset: int, kind: object, payload: Json, at: str | None) -> Iterator[Entry | Usage]:
        match kind:
            case "session_meta":
                self._session(payload)
            case "turn_context":
                self._model = string(payload.get("model")) or self._model
            case "response_item":
                yield from _response_item(offset, payload)
            case "compacted":
                yield Entry("compaction", offset, string(payload.get("message")) or "")
            case "token_usage_record":
                self._has_usage_records = True
                model = string(payload.get("model")) or self._model
                yield openai.usage(string(payload.get("response_id")), mapping(payload.get("usage")), model, at)
            case "event_msg":
                yield from self._event(offset, payload, at)

    def _session(self, meta: Json) -> None:
        if self.header.session is None:
            self.header.session, self.header.cwd = string(meta.get("id")), string(meta.get("cwd"))
            self.header.continues_another = bool(meta.get("forked_from_id"))
            self._own_from = count(meta.get("subagent_history_start_ordinal"))
            # Such a fork's running totals include its parent's; only its usage records are its own.
            self._has_usage_records = bool(meta.get("history_base"))
        self._lineage = string(meta.get("forked_from_id")) or string(meta.get("id")) or self._lineage

    def _event(self, offset: int, event: Json, at: str | None) -> Iterator[Entry | Usage]:
        match event:
            case {"type": "user_message"}:
                yield Entry("prompt", offset, text_of(event.get("message")))
            case {"type": "item_completed", "item": {"type": "UserMessage"} as item}:
                yield Entry("prompt", offset, text_of(item.get("content")))
            case {"type": "task_started"}:
                self._turn, self._prompts_in_turn = string(event.get("turn_id")), 0
            case {"type": "task_complete", "error": {"message": str(message)}}:
                yield Entry("turn_end", offset, message, failed=True)
            case {"type": "task_complete"}:
                yield Entry("turn_end", offset)
            case {"type": "turn_aborted"}:
                yield Entry("turn_end", offset, f"aborted: {string(event.get('reason'))}", failed=True)
            case {"type": "thread_rolled_back"}:
                yield Entry("notice", offset, "the thread was rolled back")
            case {"type": "token_count", "info": {"total_token_usage": dict(total)} as info}:
                # These events repeat, and tell of the same spend as usage records do.
                spent = f"{count(total.get('input_tokens'))} {count(total.get('output_tokens'))}"
                if spent != self._total and not self._has_usage_records:
                    key = self._lineage and f"{self._lineage} {self._turn} {spent}"
                    yield openai.usage(key, mapping(info.get("last_token_usage")), self._model, at)
                self._total = spent


def _response_item(offset: int, item: Json) -> Iterator[Entry]:
    """A user message here only repeats the prompt's event, or carries the client's own context."""
    if item.get("role") == "assistant":
        yield Entry("answer", offset, text_of(item.get("content")))
    else:
        yield from openai.item_entries(offset, item)


def _fingerprint(text: str) -> str:
    return blake3(text.encode()).hexdigest(8)
