"""How like a request is to each of some texts: by meaning where there is an embedding model, and by BM25."""

from collections.abc import Callable, Sequence

import numpy

from reflexion_tui.core.vectors import Embedder, Vectors
from reflexion_tui.search import Index

_WEIGHT_OF_WORDS = 0.15  # enough to tell a rare name or code, which an embedding blurs


class Similarity:
    def __init__(
        self, texts: Sequence[str], embedder: Embedder | None, stored: Callable[[str], Vectors]
    ) -> None:
        """`stored` gives the vector of one of the texts, which may be cached as a request's is not."""
        self._size, self._embedder = len(texts), embedder
        self._words = Index(texts)
        self.vectors = numpy.array([stored(text) for text in texts]) if embedder and texts else None

    def to(self, request: str) -> Vectors:
        """From about 0 for a text that is unrelated, to 1 for the same text."""
        scores = numpy.array(self._words.scores(request))
        shares = numpy.array(self._words.scores(request, as_shares=True))
        # A text must both be matched in most of its words, and be among the best matches.
        by_words: Vectors = numpy.sqrt(shares * scores / max(scores.max(initial=0), 1e-9))
        if self.vectors is None or not self._embedder:
            return by_words
        by_meaning: Vectors = self.vectors @ self._embedder.vector(request)
        return (1 - _WEIGHT_OF_WORDS) * by_meaning + _WEIGHT_OF_WORDS * by_words
