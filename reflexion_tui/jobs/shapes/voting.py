"""The examples' vote on a label."""

import re
from collections.abc import Sequence

import numpy

from reflexion_tui.core.vectors import Vectors
from reflexion_tui.retrieval.examples import ExampleIndex, Neighbour

VOTERS = 150  # the nearest examples; further ones change nothing
_SHARPNESS, _RIDGE = 2.0, 0.1
_UNDECIDED = 0.2  # a weight that votes for no label, so that a few faint matches give no confidence
_CLEAR_MARGIN = 0.5  # between the first label's score and the second's


class Vote:
    def __init__(self, index: ExampleIndex, output: int, labels: Sequence[str]) -> None:
        """`output` is the place of the label among an example's outputs."""
        self._index, self._output, self.labels = index, output, list(labels)
        self._number = {label: number for number, label in enumerate(labels)}
        # A label's own name often describes it, so it votes as one more example.
        self._names = index.comparer.index([re.sub(r"[\W_]+", " ", label).strip() for label in labels])

    def ranking(self, request: str, neighbours: Sequence[Neighbour]) -> tuple[list[str], float]:
        """The labels, likeliest first, and the confidence in the first."""
        if neighbours and neighbours[0].is_like_correction:
            corrected = neighbours[0].example.outputs[self._output]
            return sorted(self.labels, key=lambda label: label != corrected), 1.0
        voters = [self._number[each.example.outputs[self._output]] for each in neighbours]
        scores = self._by_meaning(request, neighbours, voters)
        if scores is None:
            scores = self._by_words(request, neighbours, voters)
        order = numpy.argsort(-scores, kind="stable")
        margin = scores[order[0]] - (scores[order[1]] if len(order) > 1 else 0)
        return [self.labels[number] for number in order], float(numpy.clip(margin / _CLEAR_MARGIN, 0, 1))

    def _by_meaning(self, request: str, neighbours: Sequence[Neighbour], voters: list[int]) -> Vectors | None:
        """Kernel ridge regression: unlike a plain count of neighbours, it gives near-copies one voice."""
        vectors, embedder = self._index.similarity.vectors, self._index.comparer.embedder
        if vectors is None or self._names.vectors is None or not embedder:
            return None
        asked = embedder.vector(request)
        names = numpy.argsort(-(self._names.vectors @ asked))[:VOTERS]
        points = numpy.vstack([vectors[[each.place for each in neighbours]], self._names.vectors[names]])
        kernel = numpy.exp(_SHARPNESS * (points @ points.T - 1)) + _RIDGE * numpy.eye(len(points))
        weights = numpy.linalg.solve(kernel, numpy.exp(_SHARPNESS * (points @ asked - 1)))
        return numpy.bincount([*voters, *names], weights, len(self.labels))

    def _by_words(self, request: str, neighbours: Sequence[Neighbour], voters: list[int]) -> Vectors:
        similarities = [*(each.similarity for each in neighbours), *self._names.to(request)]
        weights = numpy.array(similarities) ** 3  # so that the few nearest decide
        scores: Vectors = numpy.bincount([*voters, *range(len(self.labels))], weights, len(self.labels))
        scores /= scores.sum() + _UNDECIDED
        return scores
