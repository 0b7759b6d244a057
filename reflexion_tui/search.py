"""Ranking short texts against a query, for lessons, documents and source files."""

import functools
import logging
import re
import unicodedata
from collections.abc import Sequence

import bm25s
import numpy as np
import snowballstemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS
from numpy.typing import NDArray

logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
# Nearly every task, lesson and verdict has these.
_COMMON = (
    "function must return returns returned result value values def expected got instead always never use"
)
_STOP_WORDS = frozenset([*STOPWORDS_EN_PLUS, *_COMMON.split()]) - {"no"}
# Scripts without spaces are matched a character at a time.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+(?:/[^\W_]+)?")
_stem = functools.lru_cache(maxsize=2**16)(snowballstemmer.stemmer("english").stemWord)


def terms(text: str) -> list[str]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return [_stem(word) if word.isalpha() else word for word in words if word not in _STOP_WORDS]


class Index:
    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        documents = [terms(text) for text in texts]
        self._bm25 = bm25s.BM25() if any(documents) else None
        if self._bm25:
            self._bm25.index(documents, show_progress=False, create_empty_token=False)
            weights = self._bm25.scores
            self._whole = np.bincount(weights["indices"], weights["data"], self._size).clip(min=1e-9)

    def scores(self, query: str) -> NDArray[np.float64]:
        known = [term for term in dict.fromkeys(terms(query)) if self._bm25 and term in self._bm25.vocab_dict]
        return np.asarray(self._bm25.get_scores(known) if self._bm25 and known else np.zeros(self._size))

    def coverage(self, query: str) -> NDArray[np.float64]:
        """How much of each text's BM25 weight the query matches, from 0 to 1, so that one threshold fits all."""
        return self.scores(query) / self._whole if self._bm25 else self.scores(query)

    def best(self, query: str, count: int) -> list[int]:
        scores = self.scores(query)
        return [int(place) for place in np.argsort(-scores, kind="stable")[:count] if scores[place] > 0]
