"""A linear head on texts: ridge regression on their vectors and their character n-grams."""

import functools
import zlib
from collections.abc import Sequence

import numpy

from reflexion_tui.core.vectors import Vectors

_SHARPNESS, _RIDGE = 1.5, 0.1
_BALANCE = 0.3  # the regression shrinks a rare label's score most, and this power of its rarity restores it
_LONGEST_NGRAM = 4
_MOST_CHARACTERS = 1000  # of a text
_BUCKETS = 8192


class Head:
    """Solved in its dual form, which gives near-copies one voice, and each text's score by the others."""

    def __init__(
        self, texts: Sequence[str], vectors: Vectors | None, targets: Vectors, weight_of_ngrams: float
    ) -> None:
        """`targets` has a row for each text, with a 1 for each of its labels."""
        self._vectors, self._weight = vectors, weight_of_ngrams
        every = numpy.concatenate([_ngrams(text)[0] for text in texts])
        self._known, frequencies = numpy.unique(every, return_counts=True)
        self._rarities = numpy.log((1 + len(texts)) / (1 + numpy.append(frequencies, 0))) + 1
        self._features = numpy.array([self._tf_idf(text) for text in texts])
        inverse = numpy.linalg.inv(self._kernel(self._features, vectors) + _RIDGE * numpy.eye(len(texts)))
        weights, counts = inverse @ targets, targets.sum(axis=0)
        usual = counts @ counts / counts.sum()
        self._weights = weights * (usual / counts.clip(min=1)) ** _BALANCE
        by_the_others = targets - weights / inverse.diagonal()[:, None]
        self.left_out: Vectors = by_the_others * (usual / (counts - targets).clip(min=1)) ** _BALANCE

    def scores(self, text: str, vector: Vectors | None) -> Vectors:
        """Near 1 for each label that it has, and near 0 for the others."""
        scores: Vectors = self._kernel(self._tf_idf(text), vector) @ self._weights
        return scores

    def _kernel(self, features: Vectors, vectors: Vectors | None) -> Vectors:
        kernel: Vectors = features @ self._features.T
        if vectors is not None and self._vectors is not None:
            by_meaning = numpy.exp(_SHARPNESS * (vectors @ self._vectors.T - 1))
            kernel = self._weight * kernel + (1 - self._weight) * by_meaning
        return kernel

    def _tf_idf(self, text: str) -> Vectors:
        """Hashed into buckets, with signs by which collisions cancel out."""
        hashes, counts = _ngrams(text)
        places = numpy.searchsorted(self._known, hashes).clip(max=len(self._known) - 1)
        rarities = self._rarities[numpy.where(self._known[places] == hashes, places, -1)]
        buckets, is_negative = numpy.divmod(hashes % (2 * _BUCKETS), 2)
        features = numpy.bincount(
            buckets, (1 + numpy.log(counts)) * rarities * (1 - 2 * is_negative), _BUCKETS
        )
        unit: Vectors = (features / (numpy.linalg.norm(features) or 1)).astype(numpy.float32)
        return unit


@functools.lru_cache(maxsize=1024)
def _ngrams(text: str) -> tuple[Vectors, Vectors]:
    """The hash of each, and how often it occurs."""
    spaced = f" {' '.join(text[:_MOST_CHARACTERS].casefold().split())} "
    hashes = [
        zlib.crc32(spaced[start : start + length].encode(errors="replace"))
        for length in range(1, _LONGEST_NGRAM + 1)
        for start in range(len(spaced) - length + 1)
    ]
    return numpy.unique(hashes, return_counts=True)
