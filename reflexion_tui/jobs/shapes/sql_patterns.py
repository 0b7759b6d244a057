"""Questions that differ only in the values that they name share a query, which takes the new values."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reflexion_tui.core.example import Example
from reflexion_tui.jobs.shapes.database import Column
from reflexion_tui.jobs.shapes.rewording import Rewordings, changes_number, edits_between, wording
from reflexion_tui.jobs.shapes.sql_text import Literal, literals, without_ending
from reflexion_tui.memory.recall.examples import ExampleIndex

_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese, in which any character may begin a word
_LETTER = rf"[^\W{_UNSPACED}]"
# A number or a date, with all that joins its digits. Only one of the same form takes an example's place.
_FIGURE = re.compile(rf"(?<!{_LETTER}|\.)[0-9]+(?:[-/:.,'][0-9]+)*+(?!{_LETTER})")
_PLAIN_NUMBER = re.compile(r"(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]+(\.[0-9]+)?")  # 1.500 may be a thousand
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+")
_COLUMN_NUMBER = re.compile(r"(?i)\bby\s+(?:[^()]*,\s*)?$")
_BLANK = "x"
_MOST_WORDS_IN_A_VALUE = 6
_MOST_MENTIONS = 5
_CANDIDATES = 30
_UNUSED_MENTION = 0.1  # what an example loses for each value in the question that it has no place for
_NOT_ADAPTED = 0.2


class Mention(NamedTuple):
    """A value that a question names."""

    start: int
    end: int
    value: str  # as the database spells it
    kinds: frozenset[str]  # the columns that hold it, or the form of a number or date


class Match(NamedTuple):
    example: Example  # with the question's values in place of its own, if it is adapted
    similarity: float
    adapted: bool
    # How many harmless edits lead from its wording to the question's. None if any may change the meaning.
    rewordings: int | None = None
    is_sound: bool = True  # the query means for the new words and values what it did for the old


@dataclass(frozen=True)
class _Slot:
    mention: Mention
    places: tuple[Literal, ...]  # in the query

    def takes(self, other: Mention) -> bool:
        column = self.places[0].column
        if column in self.mention.kinds:
            # The column may lack a value, as that of rivers lacks a dry state, which related columns hold.
            return column in other.kinds or len(self.mention.kinds & other.kinds) > 1
        return bool(self.mention.kinds & other.kinds)

    def keeps_its_meaning(self, other: Mention, query: str) -> bool:
        """Not if `'03'` becomes `'7'`, since texts compare by their digits; nor in `ORDER BY 2`."""
        old, new = self.mention.value, other.value
        is_reshaped = old.isdigit() and len(old) != len(new)
        return old == new or not any(
            _COLUMN_NUMBER.search(query[: place.start]) if place.is_number else is_reshaped
            for place in self.places
        )


class Patterns:
    def __init__(self, index: ExampleIndex, values: Mapping[str, set[Column]]) -> None:
        self._kinds = {value: frozenset(each.name for each in columns) for value, columns in values.items()}
        self._spellings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for value in values:
            self._spellings[tuple(_WORD.findall(value.casefold()))].append(value)
        self._slots = [self._slots_of(example) for example in index.examples]
        taught = list(zip(index.examples, self._slots, strict=True))
        blanked = [_blanked(example.text, [slot.mention for slot in slots]) for example, slots in taught]
        self._index = ExampleIndex(index.examples, index.comparer, blanked)
        self._wordings = [wording(text) for text in blanked]
        forms = [_query_form(example.outputs[0], slots) for example, slots in taught]
        self._rewordings = Rewordings(zip(self._wordings, forms, strict=True))

    def matches(self, question: str) -> list[Match]:
        """The nearest examples, nearest first."""
        mentions = self.mentions(question)
        found: dict[int, list[Match]] = defaultdict(list)
        for used in _readings(mentions):
            unused = _apart([each for each in mentions if not any(_overlap(each, other) for other in used)])
            blanked = _blanked(question, used)
            for near in self._index.nearest(blanked, _CANDIDATES):
                slots, similarity = self._slots[near.place], near.similarity - _UNUSED_MENTION * len(unused)
                if len(slots) == len(used) and all(map(_Slot.takes, slots, used)):
                    adapted = _adapted(near.example, slots, used)
                    query, rewordings = near.example.outputs[0], self._count_rewordings(blanked, near.place)
                    is_sound = all(map(_Slot.keeps_its_meaning, slots, used, itertools.repeat(query)))
                    if "limit" in query.lower():  # "the newest orders" are not the one newest order
                        is_sound &= not changes_number(question, near.example.text)
                    match = Match(adapted, similarity, True, rewordings, is_sound)
                else:
                    match = Match(near.example, similarity - _NOT_ADAPTED, False)
                found[near.place].append(match)
        best = (
            max(readings, key=lambda match: (match.rewordings is not None, match.adapted, match.similarity))
            for readings in found.values()
        )
        return sorted(best, key=lambda match: -match.similarity)

    def _count_rewordings(self, blanked: str, place: int) -> int | None:
        edits = edits_between(wording(blanked), self._wordings[place])
        return len(edits) if all(map(self._rewordings.explains, edits)) else None

    def mentions(self, question: str) -> list[Mention]:
        """The longest few. They may overlap, as `kansas` and `kansas city` do."""
        found = [
            Mention(*each.span(), each[0], _figure_kinds(each[0])) for each in _FIGURE.finditer(question)
        ]
        words = list(itertools.islice(_WORD.finditer(question), 300))
        for first, length in itertools.product(range(len(words)), range(1, _MOST_WORDS_IN_A_VALUE + 1)):
            run = words[first : first + length]
            typed = question[run[0].start() : run[-1].end()]
            if len(run) == length and not _FIGURE.fullmatch(typed):
                spellings = self._spellings.get(tuple(word[0].casefold() for word in run), [])
                # A sign may end a value, as in C++ or A-.
                rest = question[run[0].start() :]
                signed = [each for each in spellings if each.startswith(typed) and rest.startswith(each)]
                typed = max(signed, key=len, default=typed)
                for value in [typed] if typed in spellings else spellings:
                    # A code such as IN or A is a common word too, so it must be typed as it is stored.
                    if len(value) > 2 or value == typed:
                        found.append(
                            Mention(run[0].start(), run[0].start() + len(typed), value, self._kinds[value])
                        )
        return sorted(sorted(found, key=lambda each: each.start - each.end)[:_MOST_MENTIONS])

    def _slots_of(self, example: Example) -> list[_Slot]:
        """The query's values that its question names, and that another can safely replace."""
        by_value: dict[str, list[Literal]] = defaultdict(list)
        for literal in literals(example.outputs[0]):
            by_value[literal.value].append(literal)
        named = {value: _places_of(value, example.text) for value in by_value}
        unnamed = [literal for value, places in by_value.items() if not named[value] for literal in places]
        slots = {}
        for value, places in by_value.items():
            if len(named[value]) == 1 and (kinds := self._kinds_of(places, unnamed)):
                mention = Mention(*named[value][0], value, kinds)
                slots[mention] = _Slot(mention, tuple(places))
        return [slots[mention] for mention in _apart(list(slots))]

    def _kinds_of(self, places: Sequence[Literal], unnamed: Sequence[Literal]) -> frozenset[str]:
        """What may replace a value. Nothing, if the query does more with it than copy it."""
        value, columns = places[0].value, {place.column for place in places}
        if _FIGURE.fullmatch(value):
            # As in `active = 1 LIMIT 1`, and in `year >= 2030 AND year < 2031`.
            has_two_roles = len(columns) > 1
            has_a_companion = any(each.column in columns and re.search(r"\d", each.value) for each in unnamed)
            return frozenset() if has_two_roles or has_a_companion else _figure_kinds(value)
        # As in `lower(city) = 'york'`.
        is_respelled = value not in self._kinds and tuple(_WORD.findall(value.casefold())) in self._spellings
        if is_respelled and places[0].operator != "like":
            return frozenset()
        return self._kinds.get(value, frozenset(columns))


def _places_of(value: str, question: str) -> list[tuple[int, int]]:
    if _FIGURE.fullmatch(value):
        return [figure.span() for figure in _FIGURE.finditer(question) if figure[0] == value]
    found = re.finditer(rf"(?i)(?<!{_LETTER}){re.escape(value)}(?!{_LETTER})", question)
    return [each.span() for each in found if value]


def _figure_kinds(figure: str) -> frozenset[str]:
    return frozenset(["a number" if _PLAIN_NUMBER.fullmatch(figure) else re.sub("[0-9]", "9", figure)])


def _overlap(one: Mention, other: Mention) -> bool:
    return one.start < other.end and other.start < one.end


def _apart(mentions: Sequence[Mention]) -> list[Mention]:
    """In order, with the longest of any that overlap."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda each: each.start - each.end):
        if not any(_overlap(mention, other) for other in kept):
            kept.append(mention)
    return sorted(kept)


def _readings(mentions: Sequence[Mention]) -> Iterator[tuple[Mention, ...]]:
    """Each choice of which mentions are meant as values."""
    for count in range(len(mentions) + 1):
        for used in itertools.combinations(mentions, count):
            if len(_apart(used)) == count:
                yield used


def _filled(text: str, replacements: Sequence[tuple[Mention | Literal, str]]) -> str:
    for old, new in sorted(replacements, key=lambda pair: -pair[0].start):
        text = text[: old.start] + new + text[old.end :]
    return text


def _blanked(question: str, mentions: Sequence[Mention]) -> str:
    return _filled(question, [(mention, _BLANK) for mention in mentions])


def _query_form(query: str, slots: Sequence[_Slot]) -> str:
    """With each slot's number in place of its value."""
    numbered = [(place, f"?{number}") for number, slot in enumerate(slots) for place in slot.places]
    return " ".join(without_ending(_filled(query, numbered)).lower().split())


def _adapted(example: Example, slots: Sequence[_Slot], mentions: Sequence[Mention]) -> Example:
    pairs, query = list(zip(slots, mentions, strict=True)), example.outputs[0]
    swapped = [
        (place, query[place.start : place.end].replace(_escaped(place.value), _escaped(mention.value), 1))
        for slot, mention in pairs
        for place in slot.places
    ]
    question = _filled(example.text, [(slot.mention, mention.value) for slot, mention in pairs])
    inputs = (question,) if len(example.inputs) == 1 else example.inputs
    return replace(example, inputs=inputs, outputs=(_filled(query, swapped),))


def _escaped(value: str) -> str:
    return value.replace("'", "''")
