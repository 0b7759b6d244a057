"""A client's tools for the embedded engine, in the `<tool_call>` form that most small models know."""

import contextlib
import dataclasses
import json
from collections.abc import AsyncGenerator

from reflexion_tui.core.constraint import JsonSchema
from reflexion_tui.core.model import Chunk, Message, Request, ToolCall, ToolMessage, Usage
from reflexion_tui.core.text import without_start_of

_OPENING, _CLOSING = "<tool_call>", "</tool_call>"
_OFFER = f"""You have these tools:
<tools>
{{}}
</tools>

To call one, reply in this form, and wait for its result:
{_OPENING}
{{{{"name": "the tool's name", "arguments": {{{{"a parameter": "its value"}}}}}}}}
{_CLOSING}
If no tool is needed, or you have its result, answer in plain words."""


def in_words(request: Request) -> Request:
    """The same request with plain messages alone."""
    turns = [_spelled(turn) if isinstance(turn, ToolMessage) else turn for turn in request.messages]
    if request.tools:
        system = [turns.pop(0).content] if turns[0].role == "system" else []
        offer = _OFFER.format("\n".join(json.dumps(tool, ensure_ascii=False) for tool in request.tools))
        turns.insert(0, Message("system", "\n\n".join([*system, offer])))
    if request.must_call:
        calls = [
            {
                "type": "object",
                "properties": {
                    "name": {"const": tool["name"]},
                    "arguments": tool.get("parameters") or {"type": "object"},
                },
                "required": ["name", "arguments"],
            }
            for tool in request.tools
        ]
        # A tool's schema refers to its definitions from its own root, which is now this one.
        defined = [(tool.get("parameters") or {}).get("$defs", {}) for tool in request.tools]
        schema = {"anyOf": calls, "$defs": {name: part for each in defined for name, part in each.items()}}
        request = dataclasses.replace(request, prefill=f"{_OPENING}\n", constraint=JsonSchema(schema))
    return dataclasses.replace(request, messages=tuple(turns))


def _spelled(turn: ToolMessage) -> Message:
    if turn.role == "tool":  # in plain words, since a small model repeats any tags around it
        return Message("user", f"The tool {turn.calls[0].name} gave this result:\n{turn.content}")
    calls = (
        f'{_OPENING}\n{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}\n{_CLOSING}'
        for call in turn.calls
    )
    return Message(turn.role, "\n".join([turn.content, *calls]).strip())


async def with_calls(
    reply: AsyncGenerator[Chunk | Usage, None], request: Request
) -> AsyncGenerator[Chunk | Usage, None]:
    """Text is passed on up to the first call. What cannot be read as a call stays text."""
    held = _OPENING if request.must_call else ""
    async with contextlib.aclosing(reply):
        async for item in reply:
            if isinstance(item, Chunk):
                held += item.text
                words = held.partition(_OPENING)[0] if _OPENING in held else without_start_of(_OPENING, held)
                held = held.removeprefix(words)
                yield Chunk(words)
            else:
                calls = _calls_in(held)
                yield Chunk("" if calls else held)
                yield dataclasses.replace(item, calls=calls)


def _calls_in(text: str) -> tuple[ToolCall, ...]:
    """SmolLM2 puts a list of calls between the tags."""
    try:
        blocks = [json.JSONDecoder().raw_decode(each.strip())[0] for each in text.split(_OPENING)[1:]]
        calls = [call for block in blocks for call in (block if isinstance(block, list) else [block])]
        return tuple(ToolCall(str(call["name"]), json.dumps(dict(call["arguments"]))) for call in calls)
    except (ValueError, LookupError, TypeError, RecursionError):
        return ()
