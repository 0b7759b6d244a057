"""Questions that differ only in the values that they name share a query, which takes the new values."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reflexion_tui.core.example import Example
from reflexion_tui.retrieval.examples import ExampleIndex

_LITERAL = re.compile(r"'(?P<text>(?:[^']|'')*)'|(?<![\w.])(?P<number>\d+(?:\.\d+)?)(?![\w.])")
_COMPARED = re.compile(r"(\w+)[\"`\]]?\)?\s*(?:[=!<>]+|like|in\s*\()\s*$", re.IGNORECASE)
_FIGURE = re.compile(r"(?<![\w.])\d+(?:[-/:.]\d+)*(?!\w)")  # a number or a date
_WORD = re.compile(r"\w+")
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


@dataclass(frozen=True)
class _Slot:
    mention: Mention
    column: str  # that the query compares it with, if that is plain to see

    def takes(self, other: Mention) -> bool:
        if self.column in self.mention.kinds:
            # The column may lack a value, as that of rivers lacks a dry state, which related columns hold.
            return self.column in other.kinds or len(self.mention.kinds & other.kinds) > 1
        return bool(self.mention.kinds & other.kinds)


class Patterns:
    def __init__(self, index: ExampleIndex, values: Mapping[str, set[str]]) -> None:
        self._values = values
        self._spellings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for value in values:
            self._spellings[tuple(_WORD.findall(value.casefold()))].append(value)
        self._slots = [self._slots_of(example) for example in index.examples]
        blanked = [
            _filled(example.text, [(slot.mention, _BLANK) for slot in slots])
            for example, slots in zip(index.examples, self._slots, strict=True)
        ]
        self._index = ExampleIndex(index.examples, index.comparer, blanked)

    def matches(self, question: str) -> list[Match]:
        """The nearest examples, nearest first."""
        mentions = self._mentions(question)
        best: dict[int, Match] = {}
        for used in _readings(mentions):
            unused = _apart([each for each in mentions if not any(_overlap(each, other) for other in used)])
            blanked = _filled(question, [(mention, _BLANK) for mention in used])
            for place, example, similarity in self._index.nearest(blanked, _CANDIDATES):
                slots = self._slots[place]
                if len(slots) == len(used) and all(map(_Slot.takes, slots, used)):
                    adapted = _adapted(example, slots, used)
                    match = Match(adapted, similarity - _UNUSED_MENTION * len(unused), True)
                else:
                    match = Match(example, similarity - _NOT_ADAPTED - _UNUSED_MENTION * len(unused), False)
                if place not in best or (match.adapted, match.similarity) > (
                    best[place].adapted,
                    best[place].similarity,
                ):
                    best[place] = match
        return sorted(best.values(), key=lambda match: -match.similarity)

    def _mentions(self, question: str) -> list[Mention]:
        """The longest few. They may overlap, as `kansas` and `kansas city` do."""
        found = [
            Mention(*each.span(), each[0], _figure_kinds(each[0])) for each in _FIGURE.finditer(question)
        ]
        words = list(itertools.islice(_WORD.finditer(question), 300))
        for first, length in itertools.product(range(len(words)), range(1, _MOST_WORDS_IN_A_VALUE + 1)):
            run = words[first : first + length]
            typed = question[run[0].start() : run[-1].end()]
            if len(run) == length and not _FIGURE.fullmatch(typed):
                for value in self._spellings.get(tuple(word[0].casefold() for word in run), ()):
                    # A code such as IN or A is a common word too, so it must be typed as it is stored.
                    if len(value) > 2 or value == typed:
                        found.append(
                            Mention(run[0].start(), run[-1].end(), value, frozenset(self._values[value]))
                        )
        return sorted(sorted(found, key=lambda each: each.start - each.end)[:_MOST_MENTIONS])

    def _slots_of(self, example: Example) -> list[_Slot]:
        """The query's values that its question names."""
        query, slots = example.outputs[0], {}
        for literal in _LITERAL.finditer(query):
            value = _value_of(literal)
            named = (
                re.search(rf"(?i)(?<![\w.]){re.escape(value)}(?!\w|\.\d)", example.text) if value else None
            )
            if named and value not in slots:
                compared = _COMPARED.search(query[max(literal.start() - 80, 0) : literal.start()])
                column = compared[1].lower() if compared else ""
                kinds = (
                    _figure_kinds(value) if _FIGURE.fullmatch(value) else self._values.get(value, {column})
                )
                slots[value] = _Slot(Mention(*named.span(), value, frozenset(kinds)), column)
        by_mention = {slot.mention: slot for slot in slots.values()}
        return [by_mention[mention] for mention in _apart(list(by_mention))]


def without_values(query: str) -> str:
    return " ".join(_LITERAL.sub("?", query).lower().split())


def _figure_kinds(figure: str) -> frozenset[str]:
    return frozenset(["a number" if re.fullmatch(r"\d+(\.\d+)?", figure) else re.sub(r"\d+", "9", figure)])


def _value_of(literal: re.Match[str]) -> str:
    return literal["number"] or literal["text"].replace("''", "'").strip("%")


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


def _filled(text: str, replacements: Sequence[tuple[Mention, str]]) -> str:
    for mention, new in reversed(replacements):
        text = text[: mention.start] + new + text[mention.end :]
    return text


def _adapted(example: Example, slots: Sequence[_Slot], mentions: Sequence[Mention]) -> Example:
    pairs = [(slot.mention, mention.value) for slot, mention in zip(slots, mentions, strict=True)]
    new_values = {old.value: new for old, new in pairs}

    def swapped(literal: re.Match[str]) -> str:
        old = _value_of(literal)
        if old not in new_values:
            return literal[0]
        return literal[0].replace(old.replace("'", "''"), new_values[old].replace("'", "''"), 1)

    inputs = (_filled(example.text, pairs),) if len(example.inputs) == 1 else example.inputs
    query = _LITERAL.sub(swapped, example.outputs[0])
    return replace(example, inputs=inputs, outputs=(query,))
