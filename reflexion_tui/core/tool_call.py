"""A call such as `Sql[select 1]`, whose argument may hold quotes, brackets and line ends."""

import re
from typing import NamedTuple

_OPENING = re.compile(r"(\w+)[*\s]*(?::\s*(?=\[))?([\[(])|(\w+)[*\s]*:")
_CLOSING = {"[": "]", "(": ")"}
_QUOTED = r"""(?<!\w)'(?:[^'\n\\]|\\.){0,500}+'(?!\w)|"(?:[^"\n\\]|\\.){0,500}+\""""


class ToolCall(NamedTuple):
    name: str
    argument: str  # just as it was written
    end: int  # where the call ends in its text
    is_whole: bool = True  # false if its bracket is never closed


def read_call(text: str) -> ToolCall | None:
    """The `Name[argument]`, `Name(argument)` or `Name: argument` with which the text begins."""
    found = _OPENING.match(text)
    if not found:
        return None
    if not found[2]:
        return ToolCall(found[3], text[found.end() :].strip(), len(text))
    closing = _closing_bracket(text, found.start(2))
    if closing is None:
        return ToolCall(found[1], text[found.end() :], len(text), is_whole=False)
    return ToolCall(found[1], text[found.end() : closing], closing + 1)


def _closing_bracket(text: str, opening: int) -> int | None:
    """The last that closes nothing within the argument. A remark may follow it, with brackets of its own."""
    opener, closer = text[opening], _CLOSING[text[opening]]
    depth, place = 0, None
    for found in re.compile(rf"{_QUOTED}|[{re.escape(opener + closer)}]").finditer(text, opening + 1):
        if found[0] == opener:
            depth += 1
        elif found[0] == closer and depth:
            depth -= 1
        elif found[0] == closer and not text[found.end() : found.end() + 1].isalnum():
            place = found.start()
    # The argument may open a bracket that it never closes, as a pattern can.
    unpaired = text.rstrip(" \t\r\n.`*").removesuffix(closer)
    return len(unpaired) if place is None and text.startswith(closer, len(unpaired)) else place
