"""Pieces that are cut out of the request, or are the same in every answer."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from reflexion_tui.jobs.conversion.piece import Piece, places_of

TOKEN = re.compile(r"\d+|[^\W\d_]+|[\W_]")
_LONGEST_SLICED = 300  # characters of a request
_LONGEST_COUNTED = 12  # characters that are taken by their number
_LANDMARKS = {
    r"(?s).+": 0.0,
    r"\S+": 0.1,
    r"\d+": 0.1,
    r"[^\W\d_]+": 0.15,
    r"[^\W_]+": 0.2,
    r"[A-Z][a-z]+": 0.3,
    r"[A-Z]+": 0.3,
}
_CASES: dict[Callable[[str], str], float] = {
    str: 0,
    str.lower: 0.2,
    str.upper: 0.2,
    str.title: 0.25,
    str.capitalize: 0.3,
}
_TELEPHONE = re.compile(r"\d(?:[ ./()-]{0,3}\d){6,}")
_DATE = re.compile(
    r"(?<![\d./-])(?:(?:19|20)\d\d(?:[-/.]\d\d?){2}|(?:\d\d?[-/.]){2}(?:19|20)\d\d)(?![-/.]?\d)"
)
_WORD = re.compile(r"[^\W_]+")


class _Position(NamedTuple):
    """The start or the end of one match of a pattern, or so many characters from there."""

    pattern: str
    match: int
    side: int
    shift: int = 0

    def within(self, text: str) -> int | None:
        spans = _spans(self.pattern, text)
        if not -len(spans) <= self.match < len(spans):
            return None
        return spans[self.match][self.side] + self.shift


def constants(answer: str) -> Iterator[Piece]:
    for text in dict.fromkeys([*TOKEN.findall(answer), *answer]):
        yield Piece(1.8 + 0.3 * len(text) if text.isalnum() else 0.3, functools.partial(_constant, text))


def slices(request: str, answer: str) -> Iterator[Piece]:
    yield from _slices(str, request, answer)
    yield from _slices(_telephone_digits, request, answer)
    for rewrite in _rewritings(request, answer):
        for case, cost in _CASES.items():
            yield Piece(1.6 + cost, functools.partial(_rewritten, rewrite, case))


def _slices(view: Callable[[str], str], request: str, answer: str) -> Iterator[Piece]:
    if len(text := view(request)) > _LONGEST_SLICED:
        return
    positions = _positions(text, by_count=view is not str)
    for start in range(len(text)):
        for end in range(start + 1, len(text) + 1):
            if (part := text[start:end]).casefold() not in answer.casefold():
                break
            if not any(map(str.isalnum, part)) and len(text) > _LONGEST_COUNTED:
                continue
            cases = [case for case in _CASES if case(part) in answer and (case is str or not part.isdigit())]
            for first, last, cost in _bounds(positions[start], positions[end], end - start):
                counts_digits = part.isdigit() and bool(first.shift or last.shift)
                for case in cases:
                    finish = _if_digits if counts_digits else case
                    yield Piece(1 + cost + _CASES[case], functools.partial(_slice, view, first, last, finish))


def _bounds(
    starts: dict[_Position, float], ends: dict[_Position, float], length: int
) -> Iterator[tuple[_Position, _Position, float]]:
    for first, cost in starts.items():
        for last, other_cost in ends.items():
            is_one_match = first[:2] == last[:2] and not (first.shift or last.shift)
            yield first, last, cost if is_one_match else cost + other_cost + 0.1
    if length <= _LONGEST_COUNTED:
        for first, cost in starts.items():
            yield first, first._replace(shift=first.shift + length), cost + 0.6
        for last, cost in ends.items():
            yield last._replace(shift=last.shift - length), last, cost + 0.7


def _positions(text: str, by_count: bool) -> dict[int, dict[_Position, float]]:
    """The ways to find each place in a text, with their costs."""
    marks = {re.escape(token): 0.4 if token.isalpha() else 0.2 for token in TOKEN.findall(text)}
    labels = {re.escape(label): 0.3 for label in re.findall(r"[^\W\d_]*[^\w\s]* |[^\W\d_]+[:=]", text)}
    marks = {pattern: cost for pattern, cost in (labels | marks).items() if not pattern.isdigit()}
    found: dict[int, dict[_Position, float]] = defaultdict(dict)
    for pattern, cost in ({r"\d+": 0.2} if by_count else marks | _LANDMARKS).items():
        spans = _spans(pattern, text)
        for place, span in enumerate(spans):
            for match, cost_of_place in places_of(place, len(spans)):
                for side in (0, 1):
                    found[span[side]][_Position(pattern, match, side)] = cost + cost_of_place
    for place in range(1, len(text)):
        if by_count or text[place - 1 : place + 1].isdigit():
            for match, cost in places_of(0, 1):
                found[place][_Position(r"\d+", match, 0, place - _spans(r"\d+", text)[match][0])] = 0.6 + cost
                found[place][_Position(r"\d+", match, 1, place - _spans(r"\d+", text)[match][1])] = 0.5 + cost
    if by_count:  # a country's code may come in front, so a telephone number is best counted from its end
        for ways in found.values():
            ways |= {position: cost + 0.8 for position, cost in ways.items() if not position.side}
    return found


def _rewritings(request: str, answer: str) -> Iterator[Callable[[str], str]]:
    """Ways to treat every word or sign of a request alike."""
    yield lambda text: "".join(filter(str.isdigit, text))
    yield lambda text: "".join(filter(str.isupper, text))
    for sign in ["", *sorted(set(re.findall(r"[\W_]", answer)))]:
        yield functools.partial(_joined, sign, None)
        yield functools.partial(_joined, sign, 1)
        for old in sorted(set(re.findall(r"[\W_]", request))):
            yield functools.partial(re.compile(f"{re.escape(old)}+").sub, sign.replace("\\", r"\\"))


def _constant(text: str, request: str) -> str:
    return text


def _slice(
    view: Callable[[str], str], first: _Position, last: _Position, case: Callable[[str], str], request: str
) -> str | None:
    text = view(request)
    start, end = first.within(text), last.within(text)
    if start is None or end is None or not 0 <= start < end <= len(text):
        return None
    return case(text[start:end])


def _if_digits(text: str) -> str:
    return text if text.isdigit() else ""


def _rewritten(rewrite: Callable[[str], str], case: Callable[[str], str], request: str) -> str:
    return case(rewrite(request))


def _joined(sign: str, length: int | None, text: str) -> str:
    return sign.join(word[:length] for word in _WORD.findall(text))


@functools.lru_cache(maxsize=512)
def _telephone_digits(text: str) -> str:
    """However they are grouped. Nothing, if there are two such numbers."""
    found = _TELEPHONE.findall(_DATE.sub("|", text))
    return re.sub(r"\D", "", found[0]) if len(found) == 1 else ""


@functools.lru_cache(maxsize=8192)
def _spans(pattern: str, text: str) -> list[tuple[int, int]]:
    return [found.span() for found in re.finditer(pattern, text)]
