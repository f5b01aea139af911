"""Anthropic's content blocks and usage, which Claude Code and message lists share."""

from collections.abc import Iterator

from .view import Entry, Json, Kind, Usage, count, mappings, reported, string, text_of

BLOCK_TYPES = ("tool_use", "tool_result", "server_tool_use", "thinking", "redacted_thinking")


def entries(offset: int, content: object, spoken: Kind) -> Iterator[Entry]:
    """A message's steps. Its text becomes one entry of kind `spoken`."""
    blocks = mappings(content)
    for block in blocks:
        if block.get("type") == "tool_result":
            yield Entry(
                "result",
                offset,
                text_of(block.get("content")),
                call_id=string(block.get("tool_use_id")),
                failed=block.get("is_error") is True,
            )
        elif thought := string(block.get("thinking")):
            yield Entry("thinking", offset, thought)
    if text := text_of(content):
        yield Entry(spoken, offset, text)
    for block in blocks:
        if block.get("type") == "tool_use":
            name, call_id = string(block.get("name")), string(block.get("id"))
            yield Entry("call", offset, call_id=call_id, tool=name, arguments=block.get("input"))
        elif block.get("type") == "server_tool_use":  # The server answers these, perhaps turns later.
            yield Entry("notice", offset, f"server tool: {string(block.get('name'))}")


def usage(key: str | None, tokens: Json, model: str | None, at: str | None = None) -> Usage:
    cached = reported(tokens.get("cache_read_input_tokens"))
    total = count(tokens.get("input_tokens")) + count(tokens.get("cache_creation_input_tokens")) + (cached or 0)
    return Usage(key, total, cached, count(tokens.get("output_tokens")), model, at)
