"""Ranking short texts against a query, for lessons, documents and source files."""

import functools
import heapq
import logging
import re
import unicodedata
from collections.abc import Callable, Container, Sequence

# Nearly every task, lesson and verdict has these.
_COMMON = (
    "function must return returns returned result value values def expected got instead always never use"
)
# Scripts without spaces are matched a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:/[^\W_]+)?")


@functools.cache
def _english() -> tuple[frozenset[str], Callable[[str], str]]:
    """Stop words and a stemmer. Imported on first use, like NumPy below, to keep the app's start quick."""
    import snowballstemmer
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG

    @functools.lru_cache(maxsize=2**16)
    def stem(word: str) -> str:
        return str(snowballstemmer.stemmer("english").stemWord(word))  # threads cannot share a stemmer

    return frozenset([*STOPWORDS_EN_PLUS, *_COMMON.split()]) - {"no"}, stem


def warm_up() -> None:
    _english()


def terms(text: str) -> list[str]:
    stop_words, stem = _english()
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return [stem(word) if word.isalpha() else word for word in words if word not in stop_words]


class Index:
    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s
        import numpy

        documents = [terms(text) for text in texts]
        self._size, self._bm25 = len(texts), bm25s.BM25()
        self._vocabulary: Container[str] = ()
        if any(documents):
            self._bm25.index(documents, show_progress=False, create_empty_token=False)
            self._vocabulary, weights = self._bm25.vocab_dict, self._bm25.scores
            self._whole = numpy.bincount(weights["indices"], weights["data"], self._size).clip(min=1e-9)

    def scores(self, query: str, as_shares: bool = False) -> list[float]:
        """A share is how much of a text's whole BM25 weight the query matches, so one threshold fits all."""
        if not (known := [term for term in dict.fromkeys(terms(query)) if term in self._vocabulary]):
            return [0.0] * self._size
        return list((self._bm25.get_scores(known) / (self._whole if as_shares else 1)).tolist())

    def best(self, query: str, count: int) -> list[int]:
        scores = self.scores(query)
        return [
            place for place in heapq.nlargest(count, range(self._size), scores.__getitem__) if scores[place]
        ]
