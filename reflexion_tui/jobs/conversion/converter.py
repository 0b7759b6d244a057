"""The rules that a job's examples follow, which of them a request falls under, and how sure that is."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from reflexion_tui.core.example import Example
from reflexion_tui.core.text import shorten
from reflexion_tui.jobs.conversion.rule import Pair, Reading, Rule
from reflexion_tui.jobs.conversion.slices import TOKEN
from reflexion_tui.jobs.shapes.base import Trust

LONGEST_VALUE = 80  # characters; a longer answer is prose
_LONGEST_REQUEST = 2000
_MOST_EXAMPLES = 60
_MOST_RULES = 12
_MOST_IN_VAIN = 4  # rules that fit no second answer, before any does
_FEWEST_ANSWERS = 3  # different ones, before a rule is believed
_CLEARLY_CHEAPER = 0.5  # than the next reading
_SHORTEST_CODE = 7  # digits
_MOSTLY = 0.85


class Converted(NamedTuple):
    answer: str
    trust: Trust


class Converter:
    def __init__(self, examples: Sequence[Example], output: int) -> None:
        newest_first = sorted(examples, key=lambda each: each.corrected)[::-1]
        self._pairs = _varied([Pair(each.text, each.outputs[output]) for each in newest_first])
        self._corrected = {each.text for each in examples if each.corrected}
        self._filled = tuple(pair for pair in self._pairs if pair.answer)
        self._may_be_blank = len(self._filled) < len(self._pairs)

    @property
    def _rules(self) -> list[Rule]:
        return _rules_of(self._filled)

    @property
    def share_explained(self) -> float:
        """Of the examples that have an answer. A rule with few answers may fit them by chance."""
        explained = {pair for rule in self._rules if _answers(rule) >= _FEWEST_ANSWERS for pair in rule.pairs}
        return len(explained) / max(len(self._filled), 1)

    @property
    def share_of_one_rule(self) -> float:
        fitted = (len(rule.pairs) for rule in self._rules if _answers(rule) >= _FEWEST_ANSWERS)
        return max(fitted, default=0) / max(len(self._filled), 1)

    def on(self, request: str) -> Converted | None:
        if len(request) > _LONGEST_REQUEST:
            return None
        for rule in sorted(self._rules, key=functools.partial(self._precedence, request)):
            readings = rule.readings(request) if _answers(rule) > 1 or _is_like(request, rule) else []
            readings.sort(key=lambda each: _is_odd(each.answer, rule))
            if readings and not (self._may_be_blank and _is_odd(readings[0].answer, rule)):
                return Converted(readings[0].answer, self._trust(request, rule, readings))
        return self._nothing(request) if self._may_be_blank else None

    def _precedence(self, request: str, rule: Rule) -> tuple[float, int]:
        """By its nearest example. A correction comes first, and a lone example may be a slip."""
        distances = (
            _distance(request, pair.request)
            + (-0.3 if pair.request in self._corrected else 0.3 * (len(rule.pairs) == 1))
            for pair in rule.pairs
        )
        return min(distances), -len(rule.pairs)

    def _nothing(self, request: str) -> Converted:
        """No rule applies. The request may have no such value, if its numbers are like those of others."""
        blank = [pair.request for pair in self._pairs if not pair.answer]
        known = {_outline(each) for text in blank for each in re.findall(r"\S*\d\S*", text)}
        is_plain = known.issuperset(map(_outline, re.findall(r"\S*\d\S*", request)))
        confidence = 0.6 if is_plain and len(blank) >= _FEWEST_ANSWERS and self.share_explained == 1 else 0.3
        return Converted("", Trust.of(confidence, "The request may give this value in an unknown way."))

    def _trust(self, request: str, rule: Rule, readings: Sequence[Reading]) -> Trust:
        best, shared = readings[0], _shared_words(rule)
        if _answers(rule) < _FEWEST_ANSWERS:
            return Trust(0.1 + 0.1 * _answers(rule), "Too few examples show how to convert such a request.")
        if missing := shared - _words(request):
            return Trust(0.15, f"The examples of this conversion all have '{shorten(min(missing), 40)}'.")
        if _is_new(request, [pair.request for pair in rule.pairs]):
            return Trust(0.35, "No example of this conversion is written as this request is.")
        if _is_odd(best.answer, rule) or best.cost > rule.cost + 1:
            return Trust(0.25, "No example was converted in quite this way.")
        alike = [pair for pair in self._pairs if _outline(pair.request) == _outline(request)] or self._pairs
        against = [
            pair
            for pair in alike
            if pair not in rule.pairs and shared <= _words(pair.request) and _misleads(rule, pair)
        ]
        if len(against) > (1 - _MOSTLY) * len(alike) or any(
            each.request in self._corrected for each in against
        ):
            return Trust(0.3, "Like examples are converted in different ways.")
        if len(readings) > 1 and readings[1].cost - best.cost < _CLEARLY_CHEAPER:
            return Trust(0.45, f"The examples also allow '{readings[1].answer}'.")
        return Trust(1 - 1 / _answers(rule))


@functools.lru_cache(maxsize=16)
def _rules_of(pairs: tuple[Pair, ...]) -> list[Rule]:
    """Each starts from an example that no rule fits yet, and takes in all it can, the nearest first."""
    rules: list[Rule] = []
    short = [pair for pair in pairs if len(pair.answer) <= LONGEST_VALUE]
    short = [pair for pair in short if len(pair.request) <= _LONGEST_REQUEST]
    tried = 0
    for first in short:
        if any(first in rule.pairs for rule in rules) or not (rule := Rule.of(first)):
            continue
        tried += 1
        for pair in sorted(short, key=lambda each: _distance(first.request, each.request)):
            if pair != first:
                rule = rule.widened(pair) or rule
        rules = [*(each for each in rules if not {*each.pairs} <= {*rule.pairs}), rule]
        if tried >= (_MOST_RULES if any(_answers(each) > 1 for each in rules) else _MOST_IN_VAIN):
            break
    return rules


def _varied(pairs: Sequence[Pair]) -> list[Pair]:
    """The first ones, but with room for those that are written in a rare way."""
    seen: Counter[str] = Counter()
    ranks = {}
    for pair in pairs:
        ranks[pair] = seen[_outline(pair.request)]
        seen[_outline(pair.request)] += 1
    kept = set(sorted(ranks, key=ranks.__getitem__)[:_MOST_EXAMPLES])
    return [pair for pair in ranks if pair in kept]


def _answers(rule: Rule) -> int:
    return len({pair.answer for pair in rule.pairs})


def _misleads(rule: Rule, pair: Pair) -> bool:
    return any(reading.answer != pair.answer for reading in rule.readings(pair.request)[:1])


def _is_like(request: str, rule: Rule) -> bool:
    return any(_outline(request) == _outline(pair.request) for pair in rule.pairs)


def _is_new(text: str, others: Sequence[str]) -> bool:
    """Whether its outline is none of theirs, though theirs recur."""
    outlines = Counter(map(_outline, others))
    return _outline(text) not in outlines and 2 * len(outlines) <= len(others) + 1


def _is_odd(answer: str, rule: Rule) -> bool:
    """Whether it is unlike the rule's answers. Codes that are long and all of one length keep it."""
    answers = [pair.answer for pair in rule.pairs]
    lengths = {sum(map(str.isdigit, each)) for each in answers}
    has_fixed_length = len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE
    return _is_new(answer, answers) or (has_fixed_length and sum(map(str.isdigit, answer)) not in lengths)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))


def _shared_words(rule: Rule) -> set[str]:
    """Such as a unit, on which the rule may depend."""
    return set.intersection(*(_words(pair.request) for pair in rule.pairs))


@functools.lru_cache(maxsize=1024)
def _outline(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text[:_LONGEST_REQUEST]))


def _distance(one: str, other: str) -> float:
    """By their outlines above all, then by their words, and then by the lengths of their numbers."""
    tokens = [TOKEN.findall(re.sub(r"\d", "9", text.casefold())) for text in (one, other)]
    return Levenshtein.distance(_outline(one), _outline(other)) + Levenshtein.normalized_distance(*tokens)
