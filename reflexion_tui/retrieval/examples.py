"""Which of a job's examples are nearest to a request."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy

from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.vectors import Embedder, Vectors
from reflexion_tui.retrieval.similarity import Similarity

# A correction that is at least this like a request counts as nearer than it is, and so outranks older ones.
_LIKE_A_CORRECTION = 0.55
_CORRECTION_BONUS = 0.15


@dataclass(frozen=True)
class Comparer:
    """The embedding model, if there is one, and its vectors of the texts that recur."""

    embedder: Embedder | None
    stored: Callable[[str], Vectors]

    def index(self, texts: Sequence[str]) -> Similarity:
        return Similarity(texts, self.embedder, self.stored)


class Neighbour(NamedTuple):
    place: int  # among the examples
    example: Example
    similarity: float

    @property
    def is_like_correction(self) -> bool:
        return self.example.corrected and self.similarity >= _LIKE_A_CORRECTION


class ExampleIndex:
    def __init__(self, examples: Sequence[Example], comparer: Comparer, texts: Sequence[str] = ()) -> None:
        """`texts` stand for the examples, if it is not their inputs that should be compared."""
        self.examples, self.comparer = examples, comparer
        self._texts = texts or [example.text for example in examples]
        self._corrected = numpy.array([example.corrected for example in examples], dtype=bool)

    @functools.cached_property
    def similarity(self) -> Similarity:
        return self.comparer.index(self._texts)

    @functools.cached_property
    def _by_request(self) -> dict[str, Example]:
        # Of two with one input a correction counts, and else the later.
        ordered = sorted(self.examples, key=lambda example: example.corrected)
        return {request_key(example.inputs): example for example in ordered}

    def same(self, inputs: Values) -> Example | None:
        return self._by_request.get(request_key(inputs))

    def nearest(self, request: str, count: int) -> list[Neighbour]:
        """Nearest first."""
        scores = self.similarity.to(request)
        scores = scores + _CORRECTION_BONUS * (self._corrected & (scores >= _LIKE_A_CORRECTION))
        # Of equals a correction goes first, and then the later example.
        order = numpy.lexsort((numpy.arange(len(scores)), self._corrected, scores))[::-1][:count]
        return [Neighbour(int(place), self.examples[place], float(scores[place])) for place in order]
