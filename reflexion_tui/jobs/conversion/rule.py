"""All the ways to write some examples' answers from their requests, and what they give for a new one."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reflexion_tui.jobs.conversion.dates import dates
from reflexion_tui.jobs.conversion.numbers import numbers
from reflexion_tui.jobs.conversion.piece import Piece
from reflexion_tui.jobs.conversion.slices import constants, slices
from reflexion_tui.jobs.conversion.times import times

_MOST_STEPS = 3000  # of one search
_LEEWAY = 6  # by so much one more example may raise a rule's cost; beyond that, the two fit by chance


class Pair(NamedTuple):
    request: str
    answer: str


class Reading(NamedTuple):
    answer: str
    cost: float


_Texts = tuple[str, ...]  # one for each example


@dataclass(frozen=True)
class Rule:
    pairs: tuple[Pair, ...]
    pieces: dict[_Texts, list[Piece]]  # by what they give for the examples; the cheapest first
    cost: float

    @classmethod
    def of(cls, pair: Pair) -> "Rule | None":
        found = [*constants(pair.answer), *slices(*pair), *numbers(*pair), *dates(*pair), *times(*pair)]
        return cls((), {(): sorted(found, key=lambda piece: piece.cost)}, float("inf")).widened(pair)

    def widened(self, pair: Pair) -> "Rule | None":
        """The rule that also fits this example, if there is one."""
        pairs, pieces = (*self.pairs, pair), defaultdict(list)
        for texts, alike in self.pieces.items():
            for piece in alike:
                if (text := piece.of(pair.request)) and text in pair.answer:
                    pieces[*texts, text].append(piece)
        steps = [(texts, Reading("", alike[0].cost)) for texts, alike in pieces.items()]
        cheapest = _cheapest(pairs, steps, self.cost + _LEEWAY)
        return Rule(pairs, pieces, cheapest[0].cost) if cheapest else None

    def readings(self, request: str) -> list[Reading]:
        """The likeliest answer, and the next one if the examples allow another."""
        costs: dict[tuple[_Texts, str], float] = {}
        for texts, alike in self.pieces.items():
            for piece in alike:
                if text := piece.of(request):
                    costs.setdefault((texts, text), piece.cost)
        steps = [(texts, Reading(text, cost)) for (texts, text), cost in costs.items()]
        return _cheapest(self.pairs, steps, self.cost + _LEEWAY)


def _cheapest(pairs: Sequence[Pair], steps: Iterable[tuple[_Texts, Reading]], limit: float) -> list[Reading]:
    """Dijkstra's search through all the answers at once, for the two cheapest paths that differ."""
    by_start = defaultdict(list)
    for texts, reading in steps:
        by_start[texts[0][0]].append((texts, reading))
    queue = [(0.0, "", tuple(pair.answer for pair in pairs))]
    reached: dict[_Texts, dict[str, float]] = defaultdict(dict)
    while queue and len(reached) < _MOST_STEPS:
        cost, written, rests = heapq.heappop(queue)
        if written in reached[rests] or len(reached[rests]) == 2:
            continue
        reached[rests][written] = cost
        for texts, step in by_start[rests[0][:1]]:
            if cost + step.cost <= limit and all(map(str.startswith, rests, texts)):
                left = tuple(map(str.removeprefix, rests, texts))
                heapq.heappush(queue, (cost + step.cost, written + step.answer, left))
    return [Reading(*each) for each in reached[("",) * len(pairs)].items()]
