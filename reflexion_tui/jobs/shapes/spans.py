"""Pieces of a request, for fields whose values are copied out of it."""

import re
from collections.abc import Sequence

from reflexion_tui.core.example import Example
from reflexion_tui.jobs.shapes.replies import same_number

# A run of digits, a run of letters or one other sign. Scripts without spaces go a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
WORD = re.compile(rf"\d+|[^\W\d{_UNSPACED}]+|\S")
_NUMBER = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)(?![.,]?\d)")
_MOSTLY = 0.9


def find_span(text: str, value: str) -> tuple[int, int] | None:
    """Where the value stands in the text: as whole words, if it does so anywhere."""
    for pattern in (
        rf"(?<![\w:.]){re.escape(value)}(?!\w|[:.]\d)",
        rf"\b{re.escape(value)}\b",
        re.escape(value),
    ):
        if value and (found := re.search(pattern, text)):
            return found.span()
    return None


def as_written(text: str, value: str) -> str | None:
    """The value as the text spells it, whatever its case, spacing or zeros. None unless it is whole words."""
    words = list(WORD.finditer(text))
    starts, ends = {word.start() for word in words}, {word.end() for word in words}
    pattern = re.sub("['’]", "['’]", r"\s+".join(map(re.escape, value.split())))
    for flags in (re.NOFLAG, re.IGNORECASE):
        for found in re.finditer(pattern, text, flags):
            if found.start() in starts and found.end() in ends:
                return found[0]
    return next((each for each in _NUMBER.findall(text) if same_number(each, value)), None if value else "")


def cuts_a_number(text: str, value: str) -> bool:
    """Whether the value stands in the text only with a piece of a number, as `400` does in `1,400`."""
    inside = {place for each in _NUMBER.finditer(text) for place in range(each.start() + 1, each.end())}
    places = [found.span() for found in re.finditer(re.escape(value), text) if value]
    return bool(places) and all(inside.intersection(span) for span in places)


def is_copied(examples: Sequence[Example], output: int) -> bool:
    """Whether this output's values are, nearly always, pieces of the input."""
    filled = [example for example in examples if example.outputs[output]]
    return bool(filled) and sum(each.outputs[output] in each.text for each in filled) >= _MOSTLY * len(filled)


def spans_of(text: str, longest: int) -> list[str]:
    """Every piece of up to `longest` words."""
    words = list(WORD.finditer(text))
    pieces = (
        text[first.start() : last.end()]
        for place, first in enumerate(words)
        for last in words[place : place + longest]
    )
    return list(dict.fromkeys(pieces))
