"""Which rows stay as examples, when there are more than the notebook should hold."""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy

from reflexion_tui.core.example import Example
from reflexion_tui.core.vectors import Vectors
from reflexion_tui.jobs.predictor import Predictor

_MOST_COMPARED = 2500  # rows; each takes some milliseconds to embed


def choose(predictor: Predictor, candidates: Sequence[Example], room: int) -> list[Example]:
    """Those that best stand for the others, given the examples in `predictor`, which stay. In their order."""
    if len(candidates) <= room or not room:
        return list(candidates[:room])
    pool = _in_turns(predictor, candidates)[: max(_MOST_COMPARED, room)]
    chosen = set(_most_telling(predictor, pool, room) if predictor.comparer.embedder else pool[:room])
    return [example for example in candidates if example in chosen]


def _by_pattern(predictor: Predictor, examples: Iterable[Example]) -> dict[str, list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[predictor.shape.pattern(example)].append(example)
    return groups


def _in_turns(predictor: Predictor, candidates: Sequence[Example]) -> list[Example]:
    """One of each pattern, then a second of each, so that a rare label is never crowded out."""
    shuffled = random.Random(0).sample(list(candidates), len(candidates))
    groups = sorted(_by_pattern(predictor, shuffled).values(), key=len, reverse=True)
    return [example for turn in itertools.zip_longest(*groups) for example in turn if example]


class _Coverage:
    """How near each row of one pattern is to an example that is kept."""

    def __init__(self, rows: Vectors, kept: Vectors | None) -> None:
        self._similarities = rows @ rows.T
        self._nearest = numpy.full(len(rows), -1.0) if kept is None else (rows @ kept.T).max(axis=1)

    def gain(self, row: int) -> float:
        return float((self._similarities[row] - self._nearest).clip(min=0).sum())

    def keep(self, row: int) -> None:
        self._nearest = numpy.maximum(self._nearest, self._similarities[row])


def _most_telling(predictor: Predictor, pool: Sequence[Example], room: int) -> list[Example]:
    """Each is the row that most brings the other rows of its pattern nearer to an example."""

    def vectors(examples: Sequence[Example]) -> Vectors:
        return numpy.array([predictor.comparer.stored(example.text) for example in examples])

    groups, kept = _by_pattern(predictor, pool), _by_pattern(predictor, predictor.examples)
    coverage = {
        pattern: _Coverage(vectors(rows), vectors(kept[pattern]) if pattern in kept else None)
        for pattern, rows in groups.items()
    }
    queue = [
        (-coverage[pattern].gain(row), pattern, row)
        for pattern, rows in groups.items()
        for row in range(len(rows))
    ]
    heapq.heapify(queue)
    chosen: list[Example] = []
    while queue and len(chosen) < room:
        _, pattern, row = heapq.heappop(queue)
        # A gain only ever falls, so it need be worked out anew only when it reaches the front.
        fresh = (-coverage[pattern].gain(row), pattern, row)
        if queue and fresh > queue[0]:
            heapq.heappush(queue, fresh)
        else:
            coverage[pattern].keep(row)
            chosen.append(groups[pattern][row])
    return chosen
