"""OpenAI's chat messages and Responses items, which Codex and message lists share."""

from collections.abc import Iterator

from .view import Entry, Json, Usage, count, mapping, mappings, reported, string, text_of

_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "computer_call")
_RESULTS = tuple(f"{call}_output" for call in _CALLS)
ITEM_TYPES = (*_CALLS, *_RESULTS, "reasoning", "web_search_call")


def item_entries(offset: int, item: Json) -> Iterator[Entry]:
    """A Responses item that is not a message."""
    kind, call_id = item.get("type"), string(item.get("call_id"))
    if kind in _CALLS:
        arguments = item.get("arguments", item.get("input", item.get("action")))
        yield Entry("call", offset, call_id=call_id, tool=string(item.get("name")) or kind, arguments=arguments)
    elif kind in _RESULTS:
        output = item.get("output")
        yield Entry("result", offset, text_of(output) or text_of(mapping(output).get("content")), call_id=call_id)
    elif kind == "reasoning" and (summary := text_of(item.get("summary"))):
        yield Entry("thinking", offset, summary)
    elif kind == "web_search_call":  # No output record follows, so it is not a call to be answered.
        yield Entry("notice", offset, f"web search: {string(mapping(item.get('action')).get('query')) or ''}")


def chat_calls(offset: int, message: Json) -> Iterator[Entry]:
    calls = mappings(message.get("tool_calls"))
    if old_style := mapping(message.get("function_call")):
        calls.append({"id": old_style.get("name"), "function": old_style})
    for call in calls:
        function = mapping(call.get("function") or call.get("custom"))
        name, arguments = string(function.get("name")), function.get("arguments", function.get("input"))
        yield Entry("call", offset, call_id=string(call.get("id")), tool=name, arguments=arguments)


def chat_results(offset: int, message: Json) -> Iterator[Entry]:
    several = message.get("tool_call_ids")
    one = message.get("name" if message.get("role") == "function" else "tool_call_id")
    for call_id in several if isinstance(several, list) and several else [one]:
        yield Entry("result", offset, text_of(message.get("content")), call_id=string(call_id))


def usage(key: str | None, tokens: Json, model: str | None, at: str | None = None) -> Usage:
    """In each of these spellings the input includes the cached tokens."""
    details = mapping(tokens.get("prompt_tokens_details") or tokens.get("input_tokens_details"))
    return Usage(
        key,
        count(tokens.get("input_tokens") or tokens.get("prompt_tokens")),
        reported(tokens.get("cached_input_tokens"), tokens.get("cached_tokens"), details.get("cached_tokens")),
        count(tokens.get("output_tokens") or tokens.get("completion_tokens")),
        model,
        at,
    )
