"""Finding the thought and the action in a reply. An action may be a call, such as `Sql[select 1]`."""

import re
from typing import NamedTuple

from reflexion_tui.core.text import one_line

_LABEL = r"(?: ?\d{1,3})?[*_ ]{0,3}:[*_]{0,2}"
_THOUGHT = re.compile(rf"(?i)\W*thought{_LABEL}")
# A thought may speak of an action too. The surest sign of the real one comes first.
_ACTION_LABELS = (
    re.compile(rf"(?m)^[-*_#>`\d.) \t]{{0,12}}(?:Action|ACTION){_LABEL}"),
    re.compile(rf"(?im)^[-*_#>`\d.) \t]{{0,12}}(?:next |final )?action{_LABEL}"),
    re.compile(rf"\b(?:Action|ACTION){_LABEL}(?!.{{0,500}}\bAction:)"),
    re.compile(rf"(?i)\baction{_LABEL}(?=.{{0,500}}\Z)(?!.*\baction:)"),
)
# Some models are trained to give the action's text on a line of its own.
_ACTION_INPUT = re.compile(rf"(?i)(\w+)[`* ]*\n\W*action input{_LABEL}")
_FENCE = re.compile(r"(?m)^[ \t]*```\w*[ \t]*$")
_BEFORE_ACTION = re.compile(r"(?:```\w*[ \t]*\n|[`*>\s])*+")
_CALL_ON_A_LINE = re.compile(r"(?m)^[`*> \t]*+\w++\[")
_OPENING = re.compile(r"(\w+)[*\s]*(?::\s*(?=\[))?([\[(])|(\w+)[*\s]*:")
_CLOSING = {"[": "]", "(": ")"}
_QUOTED = r"""(?<!\w)'(?:[^'\n\\]|\\.){0,500}+'(?!\w)|"(?:[^"\n\\]|\\.){0,500}+\""""


class ToolCall(NamedTuple):
    name: str
    argument: str  # just as it was written
    end: int  # where the call ends in its text
    is_whole: bool = True  # false if its bracket is never closed


def parse_step(reply: str) -> tuple[str, str]:
    """The thought, and an action of one line."""
    thought, rest = _split(reply)
    return thought, _first_line(rest)


def parse_call(reply: str, is_cut: bool = False) -> tuple[str, str]:
    """The thought, and a call whose argument is untouched. One that was cut off is left unclosed."""
    thought, action = _thought_and_call(reply)
    call = read_call(action)
    if is_cut and call and call.is_whole and call.argument and reply.rstrip().endswith(call.argument):
        return thought, f"{call.name}[{call.argument} …"
    return thought, action


def _thought_and_call(reply: str) -> tuple[str, str]:
    thought, rest = _split(reply)
    if later := _ACTION_LABELS[0].search(rest):
        rest = rest[: later.start()]
    if given := _ACTION_INPUT.match(rest):
        return thought, f"{given[1]}[{_FENCE.sub('', rest[given.end() :]).strip()}]"
    call = read_call(rest)
    if not call:
        return thought, _first_line(rest)
    if call.end == len(rest):
        is_fenced = rest.count("```") == 1 and not rest.endswith(f"[{call.argument}]")
        return thought, (_FENCE.split(rest)[0] if is_fenced else rest).strip()
    return thought, rest[: call.end] + rest[call.end :].partition("\n")[0].rstrip("`* \r")


def _split(reply: str) -> tuple[str, str]:
    """The thought, and the reply from the action on."""
    text = reply.strip()
    if opening := _THOUGHT.match(text):
        text = text[opening.end() :]
    if label := next(filter(None, (pattern.search(text) for pattern in _ACTION_LABELS)), None):
        thought, rest = text[: label.start()].rstrip("*"), text[label.end() :]
    else:
        text = _FENCE.sub("", text).strip()
        start = _unlabelled_action(text)
        thought, rest = text[:start], text[start:]
    return one_line(thought), _BEFORE_ACTION.sub("", rest, count=1)


def _unlabelled_action(text: str) -> int:
    """Where the last line begins, or a call that runs on into it."""
    last_line = text.rfind("\n") + 1
    if found := _CALL_ON_A_LINE.search(text):
        call = read_call(text[found.start() :].lstrip("`*> \t"))
        if call and call.is_whole and found.start() + call.end > last_line:
            return found.start()
    return last_line


def _first_line(action: str) -> str:
    return one_line(action.partition("\n")[0]).strip("`*> ")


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
