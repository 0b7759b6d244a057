"""Finding the thought and the action in a reply."""

import re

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
_ACTION_INPUT = re.compile(rf"(?i)\W*action input{_LABEL}(.*)")


def parse_step(reply: str) -> tuple[str, str]:
    """The thought and the action. With no label, the last line is the action."""
    text = reply.strip()
    if opening := _THOUGHT.match(text):
        text = text[opening.end() :]
    label = next(filter(None, (pattern.search(text) for pattern in _ACTION_LABELS)), None)
    lines = text[label.end() if label else 0 :].split("\n")
    lines = [line for line in lines if line.strip() and not re.fullmatch(r"\s*```\w*\s*", line)] or [""]
    if not label:
        return one_line(" ".join(lines[:-1])), _undecorated(lines[-1])
    action = _undecorated(lines[0])
    # Some models are trained to give the action's text on a line of its own.
    if action.isidentifier() and len(lines) > 1 and (given := _ACTION_INPUT.match(lines[1])):
        action = f"{action}[{_undecorated(given[1])}]"
    return one_line(text[: label.start()].rstrip("*")), action


def _undecorated(action: str) -> str:
    return one_line(action).strip("`*> ")
