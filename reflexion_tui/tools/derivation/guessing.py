"""The rows that a request most likely means, where no correction says which are right."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from reflexion_tui.search import terms
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.derivation import mentions
from reflexion_tui.tools.derivation.deriving import GENERIC_KEYS, NAMES_A_ROW, is_about, lookup_in, without
from reflexion_tui.tools.derivation.explorer import Explorer, Row, Search
from reflexion_tui.tools.derivation.finding import Finder, Finding, Term, says, terms_of
from reflexion_tui.tools.derivation.mentions import Period

_MOST_PHRASES, _MOST_TERMS = 200, 6
_NAME = re.compile(r"(?<=\w )[A-Z]\w+|(?:(?<= with )|(?<= from ))[^\W\d]+")
_CONDITION = re.compile(r"(?i)\b(if|unless|except|excluding|apart from|other than|but not|all but)\b")
_OF_TIME = "last next now week month year"
_WHOLE = 0.8  # the weight of a term that is all of a field, or a part of an address


class Guess(NamedTuple):
    finding: Finding
    rows: Sequence[Row]
    field: str  # of a row, which the call takes


def row_parameter(tool: Tool) -> str:
    """The one by which it is told which row to act on, if it has one."""
    return next(filter(NAMES_A_ROW.search, tool.required), "")


@dataclasses.dataclass
class Guesser:
    """Call `explore` first."""

    explorer: Explorer
    request: str
    today: date
    described: str  # what every request is told; its words name kinds of row, and not single ones
    lookups: list[Term] = dataclasses.field(default_factory=list)  # such as an address, found by a name
    _searches: list[Search] = dataclasses.field(default_factory=list)

    async def explore(self) -> None:
        self._searches = [each for each in await self.explorer.searches() if not row_parameter(each.tool)]
        for search in self._searches:
            for name in search.text_parameters:
                await self._try_phrases(search, name)

    async def _try_phrases(self, search: Search, name: str) -> None:
        fruitless: list[str] = []
        for phrase in mentions.phrases(self.request)[:_MOST_PHRASES]:
            if phrase.ends_well and not phrase.text.startswith(tuple(fruitless)):
                result = await self.explorer.read(search, {name: phrase.text})
                lookup = lookup_in(Call(search.tool.name, {name: phrase.text}, result), phrase.text)
                self.lookups += [lookup] if lookup and says(str(lookup.value), phrase.text) else []
                # A search for a part of a text finds no more with more words. One for a whole text may.
                fruitless += [f"{phrase.text} "] if not result and phrase.text.count(" ") >= 2 else []

    async def guesses(self, parameter: str, passed_on: Sequence[str]) -> list[Guess]:
        """The likeliest first. `passed_on` are the other arguments of the call."""
        rest = without(self.request, passed_on)
        if _CONDITION.search(rest):  # a guess would act as if it were not there
            return []
        periods, found = list(mentions.periods(rest, self.today)), list[Guess]()
        # A date among the arguments may be the one that the request names.
        named = [] if any(map(mentions.moment, passed_on)) else _most_exact(periods)
        for search in self._searches:
            if field := _key_field(search, parameter):
                telling = self._terms(search, rest)
                names = [*self._names(rest), *(each.words for each in telling if each.weight >= _WHOLE)]
                finder = Finder(self.explorer, search, (), rest, periods, telling)
                async for rows, finding in finder.choices():
                    has_names = all(_bears_out(row, name) for row in rows for name in names)
                    if has_names and all(_is_in_one_of(named, search, row) for row in rows):
                        found.append(Guess(finding, rows, field))
        return list(_distinct(sorted(found, key=lambda each: -each.finding.score)))

    def _names(self, rest: str) -> Iterator[str]:
        """If no row has one of these, it is better to find nothing than some other row."""
        for _, words in list(mentions.days(rest, self.today)):
            rest = re.sub(f"(?i){re.escape(words)}", "", rest)
        yield from (each.text for each in mentions.phrases(rest) if each.quoted)
        yield from filter(self._is_telling, _NAME.findall(rest))

    @functools.cached_property
    def _common(self) -> set[str]:
        return set(terms(f"{self.described.replace('_', ' ')} {_OF_TIME}"))

    def _is_telling(self, text: str) -> bool:
        return bool(set(terms(text)) - self._common)

    def _terms(self, search: Search, rest: str) -> list[Term]:
        phrases, found = mentions.phrases(rest)[:_MOST_PHRASES], dict[str, Term]()
        for row in search.rows.values():
            looked_up = [
                each for each in self.lookups if says(rest, each.words) and each.value in row.values()
            ]
            for term in (*terms_of(phrases, [row], lambda _: False), *looked_up):
                found[term.code] = max(term, found.get(term.code, term), key=lambda each: each.weight)
        telling = [each for each in found.values() if each.weight >= _WHOLE or self._is_telling(each.words)]
        return sorted(telling, key=lambda each: -each.weight)[:_MOST_TERMS]


def _key_field(search: Search, parameter: str) -> str:
    fields = next(iter(search.rows.values()), {})
    if parameter in fields:
        return parameter
    generic = (name for name in fields if name.lower() in GENERIC_KEYS)
    return next(generic, "") if is_about(search, parameter) else ""


def _bears_out(row: Row, name: str) -> bool:
    return name.isdigit() or says(" ".join(map(str, row.values())), name)


def _most_exact(periods: Sequence[Period]) -> list[Period]:
    least = max([1, *(each.weight for each in periods)])
    return [each for each in periods if each.weight >= least]


def _is_in_one_of(periods: Sequence[Period], search: Search, row: Row) -> bool:
    moments = list(filter(None, (mentions.moment(row.get(name)) for name in search.date_fields)))
    return not (periods and moments) or any(each.holds(when) for each in periods for when in moments)


def _distinct(guesses: Sequence[Guess]) -> Iterator[Guess]:
    """One that uses nothing of the request would act on rows by chance."""
    seen = []
    for guess in guesses:
        if guess.finding.score > 0 and guess.rows not in seen:
            seen.append(guess.rows)
            yield guess
