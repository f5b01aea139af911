"""Claude Code's JSON Lines, for sessions and sub-agents."""

from collections.abc import Iterator

from . import anthropic
from .view import Entry, Header, Items, Json, Kind, Records, mapping, mappings, string, text_of

# Before `promptSource` existed, only their opening told the client's own user records from a person's.
_NOT_TYPED = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    "<user-prompt-submit-hook>",
    "[Request interrupted by user",
    "Stop hook feedback:",
    "Caveat: The messages below were generated",
)


def recognises(record: Json) -> bool:
    match record:
        case {"type": str(), "sessionId": str()} | {"type": "user" | "assistant", "message": {"role": str()}}:
            return True
        case {"type": "summary", "leafUuid": str()} | {"type": "file-history-snapshot", "messageId": str()}:
            return True
    return False


def read(records: Records) -> Items:
    header = Header("claude")
    seen: set[int] = set()
    for offset, record in records:
        at = header.saw(string(record.get("timestamp")))
        _note_session(header, record)
        message = mapping(record.get("message"))
        from_model = record.get("type") == "assistant" and message.get("model") != "<synthetic>"
        if from_model and (tokens := mapping(message.get("usage"))):
            yield anthropic.usage(string(message.get("id")), tokens, string(message.get("model")), at)
        entries = list(_entries(offset, record, message, from_model))
        if entries and (uuid := string(record.get("uuid"))):
            # Compaction can append old records again. Forks copy them, with the same uuid.
            if hash(uuid) in seen:
                continue
            seen.add(hash(uuid))
            for entry in entries:
                entry.key = f"{uuid} {entry.call_id or ''}"
        for entry in entries:
            entry.at = at
            entry.subagent = record.get("isSidechain") is True
            entry.made_up = entry.kind == "result" and record.get("toolCallEnded") == "end_unknown"
            yield entry
    yield header


def _note_session(header: Header, record: Json) -> None:
    header.cwd = header.cwd or string(record.get("cwd"))
    if session := string(record.get("sessionId")):
        header.continues_another |= "forkedFrom" in record or header.session not in (None, session)
        header.session = session  # A resumed file can start with the old session's id.


def _entries(offset: int, record: Json, message: Json, from_model: bool) -> Iterator[Entry]:
    content = message.get("content")
    match record:
        case {"type": "assistant"}:
            yield from anthropic.entries(offset, content, "answer" if from_model else "notice")
        case {"type": "user"}:
            yield from anthropic.entries(offset, content, _speaker(record, content))
        case {"type": "attachment", "attachment": {"type": "queued_command"} as queued}:
            typed = queued.get("commandMode", "prompt") == "prompt"
            yield Entry("prompt" if typed else "context", offset, text_of(queued.get("prompt")))
        case {"type": "system", "subtype": "compact_boundary"}:
            yield Entry("compaction", offset)
        case {"type": "system", "subtype": "turn_duration"}:
            yield Entry("turn_end", offset)
        case {"type": "system", "content": str(text)}:
            yield Entry("notice", offset, text)


def _speaker(record: Json, content: object) -> Kind:
    if record.get("isCompactSummary"):
        return "compaction"
    if record.get("isMeta"):
        return "context"
    if record.get("promptSource") in ("typed", "queued", "sdk"):
        return "prompt"
    answers_call = any(block.get("type") == "tool_result" for block in mappings(content))
    by_client = "promptSource" in record or "rowSource" in record or text_of(content).startswith(_NOT_TYPED)
    return "context" if answers_call or by_client else "prompt"
