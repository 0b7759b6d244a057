"""Pieces that are a time of day in the request: on another clock, or rounded."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from reflexion_tui.jobs.conversion.piece import Piece, places_of

_HALF = r" ?(?P<half>[ap])\.?m(?![a-z])"
_TIME = re.compile(
    r"(?<![\d:+])(?P<hour>\d\d?)"
    rf"(?:(?:[:h]|\.(?=\d\d ?[ap]\.?m))(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?(?!\d)(?:{_HALF})?"
)
_WITHOUT_COLON = re.compile(rf"(?P<hour>\d\d?)(?P<minute>\d\d)(?P<second>\d\d)?(?:{_HALF})?")
_DAY = 24 * 3600  # seconds
_STEPS = [60 * minutes for minutes in (1, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360)]
_HOURS = ("{hour:02}", "{hour}", "{twelve}", "{twelve:02}")
_MINUTES = ("", ":{minute:02}", "{minute:02}", ".{minute:02}", ":{minute:02}:{second:02}")
_HALVES = ("", "{HALF}", " {HALF}", "{half}", " {half}")
_FORMATS = [
    *map("".join, itertools.product(_HOURS, _MINUTES, _HALVES)),
    *("{minute:02}", "{minute}", "{second:02}", "{second}", "{HALF}", "{half}"),
]


class _Rounding(NamedTuple):
    """In seconds."""

    step: int = 1
    before: int = 0  # added before it is rounded down
    after: int = 0

    def of(self, time: int) -> int:
        return ((time + self.before) // self.step * self.step + self.after) % _DAY


def times(request: str, answer: str) -> Iterator[Piece]:
    found = _times(request)
    for place, time in enumerate(found):
        for (rounding, cost), format_ in itertools.product(_roundings(), _FORMATS):
            if _written(rounding.of(time), format_) in answer:
                # Nobody reads a clock of twelve hours without its half of the day.
                unusual = 0.7 * (("twelve" in format_) != ("half" in format_.lower()))
                for index, cost_of_place in places_of(place, len(found)):
                    total = 1 + cost + unusual + cost_of_place
                    yield Piece(total, functools.partial(_time, index, rounding, format_))


def _roundings() -> Iterator[tuple[_Rounding, float]]:
    yield _Rounding(), 0
    for step in _STEPS:
        yield _Rounding(step), 0.7
        yield _Rounding(step, before=step // 2), 0.8
        yield _Rounding(step, before=step - 1), 0.9
        # The end of the span that a time lies in, as in 9:00-9:30 or 9:00-9:29.
        yield _Rounding(step, after=step), 0.8
        yield _Rounding(step, after=step - 1), 0.9


def _time(place: int, rounding: _Rounding, format_: str, request: str) -> str | None:
    found = _times(request)
    return _written(rounding.of(found[place]), format_) if -len(found) <= place < len(found) else None


def _written(time: int, format_: str) -> str:
    hour, half = time // 3600, "am" if time < _DAY // 2 else "pm"
    return format_.format(
        hour=hour,
        twelve=hour % 12 or 12,
        minute=time // 60 % 60,
        second=time % 60,
        half=half,
        HALF=half.upper(),
    )


@functools.lru_cache(maxsize=1024)
def _times(text: str) -> list[int]:
    """In seconds since midnight. Bare digits, such as 0930, are a time only as a whole request."""
    bare, found = _WITHOUT_COLON.fullmatch(text.lower()), []
    for each in [bare] if bare else _TIME.finditer(text.lower()):
        hour, minute, second = (int(each[name] or 0) for name in ("hour", "minute", "second"))
        if each["half"] and hour <= 12:
            hour = hour % 12 + (12 if each["half"] == "p" else 0)
        if (each["minute"] or each["half"]) and hour < 24 and minute < 60 and second < 60:
            found.append(3600 * hour + 60 * minute + second)
    return found
