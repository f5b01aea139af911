"""Gemini CLI's sessions: one document, or a log of edits in which a message is written many times."""

from collections.abc import Iterator

from .view import Entry, Header, Items, Json, Records, Usage, count, mapping, mappings, reported, string, text_of


def recognises(record: Json) -> bool:
    match record:
        case {"sessionId": str(), "projectHash": str()} | {"$set": dict()} | {"type": "gemini", "id": str()}:
            return True
        case {"sessionId": str(), "startTime": str(), "messages": list()}:
            return True
    return False


def read(records: Records) -> Items:
    header = Header("gemini")
    sent: set[int] = set()
    # A compaction's summary is an unmarked user message. Only the records after it give it away.
    held: list[Entry] = []
    for offset, record in records:
        header.session = header.session or string(record.get("sessionId"))
        header.saw(string(record.get("startTime")))
        if held[1:] and mapping(record.get("$patch")).get("removeIds"):
            held[0].kind, held[1].kind = "compaction", "notice"
        if "$rewindTo" in record:
            yield from held
            held = []
            yield Entry("notice", offset, "the conversation was rewound")
        for message in _messages(record):
            at = header.saw(string(message.get("timestamp")))
            identity = string(message.get("id")) and f"{header.session} {message['id']}"
            for entry in _entries(offset, message):
                entry.at, entry.key = at, identity and f"{identity} {entry.call_id or ''}"
                version = hash((entry.key, entry.kind, entry.text if entry.kind in ("answer", "thinking") else ""))
                if entry.key and version in sent:
                    continue
                sent.add(version)
                if len(held) != 1 or entry.kind != "answer" or message.get("tokens"):
                    yield from held
                    held = []
                if held or entry.kind == "prompt":
                    held.append(entry)
                else:
                    yield entry
            if tokens := mapping(message.get("tokens")):
                yield _usage(identity, tokens, string(message.get("model")), at)
    yield from held
    yield header


def _messages(record: Json) -> list[Json]:
    """`$patch` is left out: on resume it gives calls that were cut short a made-up result."""
    if "type" in record:
        return [record]
    return mappings(record.get("messages") or mapping(record.get("$set")).get("messages"))


def _entries(offset: int, message: Json) -> Iterator[Entry]:
    text = text_of(message.get("content"))
    if message.get("type") == "user":
        if text:
            yield Entry("context" if text.startswith("<session_context>") else "prompt", offset, text)
    elif message.get("type") == "gemini":
        if thoughts := [text_of(thought.get("description")) for thought in mappings(message.get("thoughts"))]:
            yield Entry("thinking", offset, "\n".join(thoughts))
        if text:
            yield Entry("answer", offset, text)
        for call in mappings(message.get("toolCalls")):
            yield from _call(offset, call)
    elif text:
        yield Entry("notice", offset, text, failed=message.get("type") == "error")


def _call(offset: int, call: Json) -> Iterator[Entry]:
    call_id = string(call.get("id"))
    yield Entry("call", offset, call_id=call_id, tool=string(call.get("name")), arguments=call.get("args"))
    if result := call.get("result"):
        responses = [mapping(mapping(part.get("functionResponse")).get("response")) for part in mappings(result)]
        text = text_of([response.get("output") or response.get("error") for response in responses])
        failed = call.get("status") in ("error", "cancelled")
        yield Entry("result", offset, text or text_of(result), call_id=call_id, failed=failed)


def _usage(key: str | None, tokens: Json, model: str | None, at: str | None) -> Usage:
    output = count(tokens.get("output")) + count(tokens.get("thoughts"))
    return Usage(key, count(tokens.get("input")), reported(tokens.get("cached")), output, model, at)
