"""The searches that find just the rows of the right calls, ranked by how much of the request they use."""

import itertools
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reflexion_tui.tools.calls import Call, as_code, call_code
from reflexion_tui.tools.derivation.explorer import Explorer, Row, Search, rows_of
from reflexion_tui.tools.derivation.mentions import END_OF_DAY, Period, Phrase, moment

_SHORT_FIELD = 120  # characters; a word of the request stands in a longer one by chance
_MOST_TERMS, _MOST_SEARCHES = 4, 120
_SECOND_TERM, _FILTER, _CUE, _SHOWN = 0.45, 0.5, 0.6, 10.0  # costs and gains, where a telling phrase gains 1
_EARLIEST = r"\b(first|next|earliest|oldest|soonest)\b"
_LATEST = r"\b(last|latest|recent|newest|final|previous)\b"
_ALL = r"\b(all|every|each|everything)\b|(\b(my|the|our|their|his|her)|'s) \w\w+[^s\W]s\b"


class Term(NamedTuple):
    """A value that the request gives, as it stands or through a tool."""

    value: Any
    code: str
    words: str
    weight: float


class Finding(NamedTuple):
    lines: tuple[str, ...]  # they leave the row in `row`, or the last opens a loop over the rows
    score: float


class _Query(NamedTuple):
    arguments: dict[str, Term]
    words: tuple[str, ...]
    score: float
    has_period: bool = False


class _Filter(NamedTuple):
    condition: str
    keeps: Callable[[Row], bool]
    words: str
    score: float


def cues(request: str) -> tuple[bool, ...]:
    """Whether it asks for the earliest, for the latest, and for all."""
    return tuple(bool(re.search(each, request.lower())) for each in (_EARLIEST, _LATEST, _ALL))


def says(text: str, phrase: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(phrase.casefold())}(?![^\W_])", text.casefold()))


@dataclass
class Finder:
    explorer: Explorer
    search: Search
    wanted: Sequence[Row]
    request: str  # less what the calls quote of it
    periods: Sequence[Period]
    terms: Sequence[Term]

    async def findings(self, shown: Sequence[Call], express: Callable[[Any], str]) -> list[Finding]:
        """`shown` are searches that the operator made, and `express` spells their arguments."""
        queries = await self._best_queries()
        for call in shown:
            arguments = {name: Term(value, express(value), "", 0) for name, value in call.arguments.items()}
            has_period = any(map(moment, call.arguments.values()))
            words = [str(each) for each in call.arguments.values()] + [
                each.words for each in self.periods if each.words[:1].isdigit() or "week" in each.words
            ]
            queries.append(_Query(arguments, tuple(words), _SHOWN, has_period))
        found: list[Finding] = []
        for query in queries:
            rows = await self._rows(query)
            if all(row in rows for row in self.wanted):
                found += self._narrowed(query, rows)
        return sorted(found, key=lambda each: -each.score)

    async def choices(self) -> AsyncIterator[tuple[Sequence[Row], Finding]]:
        """Where none are known to be wanted: the rows that the request could mean, with their searches."""
        for query in await self._best_queries():
            rows = await self._rows(query)
            groups = [rows]
            groups += [
                [row for row in rows if any(_holds(row, name, term) for name in row)] for term in self.terms
            ]
            for period in () if self.search.bounds else self.periods:
                groups += [
                    [row for row in rows if _is_within(row, name, period)] for name in self.search.date_fields
                ]
            for wanted in (part for group in groups if group for part in (group, group[:1], group[-1:])):
                for finding in replace(self, wanted=wanted)._narrowed(query, rows):
                    yield wanted, finding

    async def _rows(self, query: _Query) -> list[Row]:
        values = {name: term.value for name, term in query.arguments.items()}
        return rows_of(await self.explorer.read(self.search, values))

    async def _best_queries(self) -> list[_Query]:
        queries = [query async for query in self._queries()]
        return sorted(queries, key=lambda each: -each.score)[:_MOST_SEARCHES]

    async def _queries(self) -> AsyncIterator[_Query]:
        said, joined = [term for term in self.terms if term.words == term.value], []
        for one, other in itertools.combinations(said, 2):
            if not _overlap([one.words, other.words]):
                text = f"{one.words} {other.words}"
                joined.append(Term(text, as_code(text), text, one.weight + other.weight - _SECOND_TERM))
        choices = []
        for name in self.search.text_parameters:
            fitting = [(name, term) for term in (*self.terms, *joined) if await self._narrows(name, term)]
            choices.append([None, *fitting])
        for chosen in itertools.islice(itertools.product(*choices), 10_000):
            arguments = dict(filter(None, chosen))
            words = tuple(term.words for term in arguments.values())
            if _overlap(words):
                continue
            score = sum(term.weight - 0.05 for term in arguments.values())
            yield _Query(arguments, words, score)
            for period in self.periods:
                for bounds in self._bounds(period):
                    yield _Query(arguments | bounds, (*words, period.words), score + period.weight, True)

    async def _narrows(self, name: str, term: Term) -> bool:
        rows = rows_of(await self.explorer.read(self.search, {name: term.value}))
        parts = str(term.value).casefold().split()
        texts = (" ".join(map(str, row.values())).casefold() for row in rows)
        return bool(rows) and all(part in text for text in texts for part in parts)

    def _bounds(self, period: Period) -> Iterator[dict[str, Term]]:
        for lower, upper in self.search.bounds:
            if (lower or not period.start) and (upper or not period.end):
                ends = ((lower, period.start, ""), (upper, period.end, self.search.end_of_day))
                yield {
                    name: Term(day.text(clock), day.code(clock), "", 0) for name, day, clock in ends if day
                }

    def _narrowed(self, query: _Query, rows: Sequence[Row]) -> Iterator[Finding]:
        source = call_code(self.search.tool.name, {name: term.code for name, term in query.arguments.items()})
        usable = list(self._filters(query))
        for filters in (each for count in range(3) for each in itertools.combinations(usable, count)):
            words = [*query.words, *(each.words for each in filters)]
            if filters and _overlap(words):
                continue
            kept = [row for row in rows if all(each.keeps(row) for each in filters)]
            condition = " and ".join(each.condition for each in filters)
            opening = (f"rows = [row for row in {source} if {condition}]",) if filters else ()
            score = query.score + sum(each.score for each in filters)
            for line, gain in self._choices(kept, "rows" if filters else source, words):
                yield Finding((*opening, line), score + gain)

    def _filters(self, query: _Query) -> Iterator[_Filter]:
        for term in self.terms:
            for name in self.wanted[0]:
                if all(row.get(name) == term.value for row in self.wanted):
                    yield _equal(name, term)
                elif all(_holds(row, name, term) for row in self.wanted) and term.words == term.value:
                    yield _containing(name, term)
        for period in () if query.has_period else self.periods:
            for name in self.search.date_fields:
                if all(_is_within(row, name, period) for row in self.wanted):
                    yield _dated(name, period)

    def _choices(self, rows: Sequence[Row], source: str, used: Sequence[str]) -> Iterator[tuple[str, float]]:
        """Each way to take just the wanted ones, with how well the rest of the request agrees."""
        rest = self.request.lower()
        for words in used:
            if " " in words:  # as in "the last 5 days", where "last" chooses no row
                rest = re.sub(rf"(last |next )?{re.escape(words.lower())}", " ", rest)
        earliest, latest, every = cues(rest)
        direction = earliest - latest
        if len(rows) == len(self.wanted):
            yield f"for row in {source}:", _CUE if every and not direction else -0.2
        if len(self.wanted) > 1:
            return
        place, order = rows.index(self.wanted[0]), self.search.order
        if place == 0:
            yield f"row = {source}[0]", _CUE * direction * order
        if place == len(rows) - 1:
            yield f"row = {source}[-1]", -_CUE * direction * order - 0.1
        if 0 < place < len(rows) - 1:
            yield f"row = {source}[{place}]", -_SHOWN / 2
        for name in self.search.date_fields if direction and not order else ():
            pick = min if earliest else max
            if pick(rows, key=lambda row: str(row.get(name))) == self.wanted[0]:
                yield f"row = {pick.__name__}({source}, key=lambda row: row[{as_code(name)}])", _CUE


def terms_of(phrases: Sequence[Phrase], rows: Sequence[Row], is_common: Callable[[str], bool]) -> list[Term]:
    """The longest phrases that all the rows bear out."""
    weighed = {each.text: weight for each in phrases if (weight := min(_weight(each, row) for row in rows))}
    longest = [
        Term(text, as_code(text), text, weight * (0.25 if is_common(text) else 1) + len(text) / 1000)
        for text, weight in weighed.items()
        if not any(text != other and says(other, text) and weighed[other] >= weight for other in weighed)
    ]
    best = sorted(longest, key=lambda each: -each.weight)[:_MOST_TERMS]
    return [each for each in longest if each in best]


def _weight(phrase: Phrase, row: Row) -> float:
    """A phrase tells most if it is quoted, or is all of a field, or is a part of an address or a path."""
    fields = [str(value) for value in row.values() if not moment(value) and says(str(value), phrase.text)]
    if not phrase.ends_well:
        return any(len(each) == len(phrase.text) for each in fields)
    if any(phrase.quoted or len(each) == len(phrase.text) or " " not in each for each in fields):
        return 1
    return 0.4 if any(len(each) <= _SHORT_FIELD for each in fields) else 0


def _overlap(used: Sequence[str]) -> bool:
    words = [word for each in used for word in set(each.casefold().split())]
    return len(set(words)) < len(words)


def _holds(row: Row, name: str, term: Term) -> bool:
    value = row.get(name)
    return isinstance(value, str) and len(value) <= _SHORT_FIELD and str(term.value).lower() in value.lower()


def _is_within(row: Row, name: str, period: Period) -> bool:
    when = moment(row.get(name))
    return bool(when and period.holds(when))


def _equal(name: str, term: Term) -> _Filter:
    condition = f"row[{as_code(name)}] == {term.code}"
    return _Filter(condition, lambda row: row.get(name) == term.value, term.words, term.weight - _FILTER)


def _containing(name: str, term: Term) -> _Filter:
    condition = f"{as_code(term.value.lower())} in row[{as_code(name)}].lower()"
    return _Filter(condition, lambda row: _holds(row, name, term), term.words, term.weight - _FILTER)


def _dated(name: str, period: Period) -> _Filter:
    parts = (
        period.start and period.start.code(),
        f"row[{as_code(name)}]",
        period.end and period.end.code(END_OF_DAY),
    )
    condition = " <= ".join(filter(None, parts))
    return _Filter(
        condition, lambda row: _is_within(row, name, period), period.words, period.weight - _FILTER
    )
