"""Pieces that are a part of a date in the request, however that is written."""

import calendar
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from reflexion_tui.jobs.conversion.piece import Piece, places_of

_MONTHS = [name.lower() for name in calendar.month_name]
_NAME = rf"(?<![a-z])(?:{'|'.join(f'{name}|{name[:3]}' for name in _MONTHS[1:])}|sept)(?![a-z])"
_GAP, _DAY = r"(?: of |[-/., ]{0,3})", r"\d\d?(?!\d|:\d)(?:st|nd|rd|th)?"
_YEAR = r"(?:\d{4}|'?\d\d)(?!\d|:\d)"
_DATE = re.compile(
    rf"(?<![\d:])(?:\d{{4}}{_GAP}{_NAME}(?:{_GAP}{_DAY})?"
    rf"|{_DAY}{_GAP}{_NAME}(?:{_GAP}{_YEAR})?"
    rf"|{_NAME}{_GAP}(?:{_DAY}(?:{_GAP}{_YEAR})?|{_YEAR})"
    r"|\d{1,4}[-/._年 ]{1,3}\d\d?[-/._月 ]{1,3}\d{1,4}(?!\d|:\d)"
    r"|\d{1,4}[-/]\d{1,4}(?!\d|:\d)"
    r"|\d{8}(?=(?:\d{4}|\d{6})?(?!\d))|\d{6}(?!\d))"
)
_ORDERS = {"dmy": 0.0, "mdy": 0.0, "ymd": 0.1}
_FIRST_YEAR = 1950  # of those that two digits can mean
_LEAP_YEAR = 2000  # for a date that has none


class _Date(NamedTuple):
    day: date
    known: str  # which of y, m and d the request gives


class _Part(NamedTuple):
    needs: str
    cost: float
    of: Callable[[date], object]


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


_PARTS = [
    _Part("y", 0, lambda day: day.year),
    _Part("y", 0.1, lambda day: f"{day:%y}"),
    _Part("m", 0, lambda day: f"{day:%m}"),
    _Part("m", 0.05, lambda day: day.month),
    _Part("m", 0, lambda day: f"{day:%B}"),
    _Part("m", 0.05, lambda day: f"{day:%b}"),
    _Part("m", 0.6, lambda day: (day.month + 2) // 3),
    _Part("d", 0, lambda day: f"{day:%d}"),
    _Part("d", 0.05, lambda day: day.day),
    _Part("d", 0, lambda day: _ordinal(day.day)),
    _Part("ymd", 0, lambda day: f"{day:%A}"),
    _Part("ymd", 0.05, lambda day: f"{day:%a}"),
    _Part("ymd", 0.8, lambda day: day.timetuple().tm_yday),
    _Part("ymd", 0.8, lambda day: f"{day:%j}"),
    _Part("ymd", 0.8, lambda day: day.isocalendar().week),
    _Part("ymd", 0.8, lambda day: f"{day:%V}"),
    _Part("ymd", 0.9, lambda day: day.isocalendar().year),
    _Part("ym", 1.5, lambda day: calendar.monthrange(day.year, day.month)[1]),
]
_CASES: dict[Callable[[str], str], float] = {str: 0, str.upper: 0.1, str.lower: 0.1}
# The first and the last day of a date's week, which starts on a Monday or a Sunday.
_WEEK_ENDS = [(start, days) for start in (calendar.MONDAY, calendar.SUNDAY) for days in (0, 6)]


def dates(request: str, answer: str) -> Iterator[Piece]:
    for order, cost in _ORDERS.items():
        count = len(_dates(request, order))
        places = [each for place in range(count) for each in places_of(place, count)]
        ways = itertools.product(places, [None, *_WEEK_ENDS], _PARTS, _CASES)
        for (place, cost_of_place), week_end, part, case in ways:
            total = 0.9 + cost + cost_of_place + part.cost + _CASES[case] + (1.5 if week_end else 0)
            yield Piece(total, functools.partial(_part, order, place, week_end, part, case))


def _part(
    order: str,
    place: int,
    week_end: tuple[int, int] | None,
    part: _Part,
    case: Callable[[str], str],
    request: str,
) -> str | None:
    found = _dates(request, order)
    if not -len(found) <= place < len(found):
        return None
    day, known = found[place]
    if not set("ymd" if week_end else part.needs) <= set(known):
        return None
    if week_end:
        day += timedelta(week_end[1] - (day.weekday() - week_end[0]) % 7)
    return case(str(part.of(day)))


@functools.lru_cache(maxsize=2048)
def _dates(text: str, order: str) -> list[_Date]:
    """`order` decides only where the way of writing does not."""
    found = []
    for written in _DATE.findall(text.lower()):
        parts = _by_name(written, order) if re.search(_NAME, written) else _by_order(written, order)
        year = int(parts.get("y", _LEAP_YEAR))
        if len(parts.get("y", "")) == 2:
            year = _FIRST_YEAR + (year - _FIRST_YEAR) % 100
        try:
            if "m" in parts and 1000 <= year < 9999:
                found.append(_Date(date(year, int(parts["m"]), int(parts.get("d", 1))), "".join(parts)))
        except ValueError:
            continue
    return found


def _by_name(written: str, order: str) -> dict[str, str]:
    numbers, name = re.findall(r"\d+", written), re.findall(_NAME, written)[0]
    month = next(number for number, each in enumerate(_MONTHS) if each.startswith(name))
    is_year_first = int(numbers[0]) > 31 or (order == "ymd" and [*map(len, numbers)] == [2, 2])
    return {"m": str(month), **dict(zip("yd" if is_year_first else "dy", numbers, strict=False))}


def _by_order(written: str, order: str) -> dict[str, str]:
    numbers = re.findall(r"\d+", written)
    if len(numbers) == 1:
        widths = (len(written) - 4 if letter == "y" else 2 for letter in order)
        numbers = [
            written[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(widths)])
        ]
    elif len(numbers[0]) == 4:
        order = "ymd"
    elif len(numbers) == 2:
        order = "my" if len(numbers[1]) == 4 else order
    return dict(zip(order, numbers, strict=False))
