"""Pieces that are a number of the request: rounded, in another unit, or written in another way."""

import functools
import itertools
import re
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, DecimalException
from typing import Literal, NamedTuple

from reflexion_tui.jobs.conversion.piece import Piece, places_of
from reflexion_tui.memory.mentions import in_digits

_Style = Literal["point", "comma", "words"]
_STYLES: dict[_Style, float] = {"point": 0, "comma": 0.7, "words": 0.8}
_MARKS = {".": ",' ", ",": ".' "}  # each decimal mark, with those for thousands that go with it
_NUMBER = {
    point: re.compile(
        rf"(?:(?<![\w.,])-)?(?:\d{{1,3}}(?:[{marks}]\d{{3}})+(?!\d)|\d+|(?<![\w.,])(?=[{point}]\d))"
        rf"(?:[{point}]\d+)?(?:e[-+]?0*\d\d?(?!\w))?"
    )
    for point, marks in _MARKS.items()
}
_LONGEST = 20  # characters of a number
_MOST_DECIMALS = 4
_ONE, _ZERO = Decimal(1), Decimal(0)
_STEPS = [Decimal(digits).scaleb(power) for power in range(-2, 5) for digits in ("1", "2", "2.5", "5")]
_STEPS += [Decimal(15), Decimal(30)]  # minutes
_BASES = (12, 16, 60)  # inches in a foot, ounces in a pound and minutes in an hour
_ROUNDINGS = {ROUND_HALF_UP: 0.5, ROUND_FLOOR: 0.55, ROUND_CEILING: 0.6, ROUND_DOWN: 0.7}
# Between units of time, data, length, weight and volume. Any other rate is read from an example.
_RATES = [
    *(_ONE.scaleb(power) for power in (1, 2, 3, 6, 9)),
    *map(Decimal, (7, 12, 24, 60, 3600, 2**10, 2**20, 2**30)),
    *map(Decimal, ("2.54", "25.4", "0.3048", "0.9144", "1.609344")),
    *map(Decimal, ("0.45359237", "453.59237", "28.349523125", "3.785411784")),
]


class _Found(NamedTuple):
    value: Decimal
    before: str  # the word or sign
    after: str


class _Source(NamedTuple):
    """Which number of a request is meant: the one at this place, among those with these neighbours."""

    style: _Style
    place: int
    before: str | None = None
    after: str | None = None
    base: int = 0  # if it is given in two units, as in 5 ft 9 in

    @property
    def has_unit(self) -> bool:
        return self.after is not None or self.before in ("$", "€", "£")

    def within(self, request: str) -> Decimal | None:
        values = [
            each.value
            for each in _numbers(request, self.style, self.base)
            if self.before in (None, each.before) and self.after in (None, each.after)
        ]
        return values[self.place] if -len(values) <= self.place < len(values) else None


class _Sum(NamedTuple):
    rate: Decimal = _ONE
    offset: Decimal = _ZERO
    step: Decimal | None = None  # to which it is rounded
    rounding: str = ROUND_HALF_UP

    def of(self, value: Decimal) -> Decimal:
        if self.step:
            value = (value / self.step).to_integral_value(self.rounding) * self.step
        return value * self.rate + self.offset


class _Format(NamedTuple):
    point: str
    thousands: str
    width: int  # of the whole part, with zeros in front
    fewest_decimals: int
    most_decimals: int

    def of(self, value: Decimal) -> str:
        rounded = value.quantize(_ONE.scaleb(-self.most_decimals), ROUND_HALF_UP, Context(prec=60))
        whole, _, decimals = f"{abs(rounded):,f}".partition(".")
        whole = whole.replace(",", self.thousands).zfill(self.width)
        decimals = decimals.rstrip("0").ljust(self.fewest_decimals, "0")
        return ("-" if rounded < 0 else "") + whole + (self.point + decimals if decimals else "")


def numbers(request: str, answer: str) -> Iterator[Piece]:
    sources = list(_sources(request))
    for point in _MARKS if set(_MARKS) & set(answer) else ".":
        for written in dict.fromkeys(_NUMBER[point].findall(answer)):
            if len(written) > _LONGEST or "e" in written:
                continue
            formats = list(_formats(written, point))
            for source, value, cost in sources:
                for sum_, cost_of_sum in _sums(value, written, point, source.has_unit):
                    for format_, cost_of_format in formats:
                        if format_.of(sum_.of(value)) == written:
                            total = 1.1 + cost + cost_of_sum + cost_of_format
                            yield Piece(total, functools.partial(_number, source, sum_, format_))


def _number(source: _Source, sum_: _Sum, format_: _Format, request: str) -> str | None:
    value = source.within(request)
    try:
        return None if value is None else format_.of(sum_.of(value))
    except DecimalException:
        return None


def _sources(request: str) -> Iterator[tuple[_Source, Decimal, float]]:
    for style, cost in _STYLES.items():
        found = _numbers(request, style)
        for place, number in enumerate(found):
            ways = {_Source(style, index): 0.1 + extra for index, extra in places_of(place, len(found))}
            ways[_Source(style, 0, after=number.after)] = 0.15
            ways[_Source(style, 0, before=number.before)] = 0.3
            for source, extra in ways.items():
                if source.within(request) == number.value:
                    yield source, number.value, cost + extra
    for base in _BASES:
        for number in _numbers(request, "point", base)[:1]:
            yield _Source("point", 0, after=number.after, base=base), number.value, 0.8


def _sums(value: Decimal, written: str, point: str, has_unit: bool) -> Iterator[tuple[_Sum, float]]:
    """Those that come close to the written number. A rate holds only for the unit that it was seen with."""
    wanted = _value(written, point)
    sums = {_Sum(): 0.0}
    for step, (rounding, cost) in itertools.product(_STEPS, _ROUNDINGS.items()):
        if not value % step:
            continue  # an example in which the rounding shows will start that rule
        offset = wanted - _Sum(step=step, rounding=rounding).of(value)
        # The ends of a range, such as 20-29, lie a step apart, or one less.
        if abs(offset) in (0, step, step - 1, 1, Decimal("0.01")) and abs(offset) <= step:
            unusual = 0.1 * (step.normalize().as_tuple().digits != (1,)) + 0.3 * bool(offset)
            sums[_Sum(offset=offset, step=step, rounding=rounding)] = cost + unusual
    if has_unit and value:
        sums |= {_Sum(Context(prec=digits).divide(wanted, value)): 2.5 + digits / 5 for digits in range(1, 6)}
        sums |= {_Sum(each): 0.8 for rate in _RATES for each in (rate, 1 / rate)}
    if has_unit:
        fahrenheit = Decimal("1.8")
        sums |= {_Sum(fahrenheit, Decimal(32)): 1, _Sum(1 / fahrenheit, -32 / fahrenheit): 1}
    sums.setdefault(_Sum(offset=wanted - value), 3.5)
    precision = _ONE.scaleb(-len(written.partition(point)[2]))
    return ((each, cost) for each, cost in sums.items() if abs(each.of(value) - wanted) < precision)


def _formats(written: str, point: str) -> Iterator[tuple[_Format, float]]:
    whole, _, decimals = written.lstrip("-").partition(point)
    shown = len(decimals)
    lengths = {(shown, shown): 0.0, (0, _LONGEST): 0.1}
    for fewest, most in itertools.product(range(min(shown, 2) + 1), range(shown, _MOST_DECIMALS + 1)):
        if shown:
            lengths.setdefault((fewest, most), 0.7)
    marks = dict.fromkeys(re.findall(r"\D", whole), 0.0) or {"": 0.0, _MARKS[point][0]: 0.7}
    for (mark, cost), (length, cost_of_length) in itertools.product(marks.items(), lengths.items()):
        for width in {0, len(whole)} if whole.startswith("0") else {0}:
            unusual = 0.7 * (width > 0) + 0.7 * (point == "," and not decimals)
            yield _Format(point, mark, width, *length), cost + cost_of_length + unusual


def _value(written: str, point: str) -> Decimal:
    return Decimal(re.sub(f"[{_MARKS[point]}]", "", written).replace(point, "."))


@functools.lru_cache(maxsize=2048)
def _numbers(text: str, style: _Style, base: int = 0) -> list[_Found]:
    if base:
        return [
            large._replace(value=large.value * base + small.value)
            for large, small in itertools.pairwise(_numbers(text, style))
            if large.after and 0 <= small.value < base
        ]
    point = "," if style == "comma" else "."
    text = in_digits(text) if style == "words" else text.casefold().replace("−", "-")
    text = re.sub("[\u00a0\u202f]", " ", text)
    found = []
    for number in _NUMBER[point].finditer(text):
        before = re.search(r"([^\W\d_]+|\S)? ?\Z", text[max(number.start() - _LONGEST, 0) : number.start()])
        after = re.match(r" ?(°? ?[^\W\d_]+|[%€£$\"'])?", text[number.end() : number.end() + _LONGEST])
        if before and after and len(number[0]) <= _LONGEST:
            found.append(_Found(_value(number[0], point), before[1] or "", after[1] or ""))
    return [each for each in found if abs(each.value) < 10**_LONGEST]
