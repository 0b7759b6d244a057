"""BM25 over texts that come and go. `search.Index` would have to read them all again for each."""

from array import array
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from reflexion_tui.search import terms

if TYPE_CHECKING:
    from numpy import float64, int64
    from numpy.typing import NDArray

_SATURATION, _LENGTH_WEIGHT = 1.5, 0.75  # BM25's k1 and b


class _Weighed(NamedTuple):
    """The postings of some texts."""

    numbers: list[int]
    owners: "NDArray[int64]"  # places in `numbers`
    terms: "NDArray[int64]"
    shares: "NDArray[float64]"  # of the owner's whole weight


class WordIndex:
    """Texts are numbered as they are added."""

    def __init__(self) -> None:
        self._vocabulary: dict[str, int] = {}
        self._texts_with_term = array("q")
        self._ends = array("q", [0])  # of each text's postings
        # A posting is a term in a text. The three arrays run in step.
        self._terms, self._counts, self._lengths = array("q"), array("q"), array("q")
        self._size = self._total_length = 0
        self._last: _Weighed | None = None  # several queries tend to ask about the same texts

    def add(self, text: str) -> None:
        counts = Counter(terms(text))
        for term, count in counts.items():
            if term not in self._vocabulary:
                self._vocabulary[term] = len(self._vocabulary)
                self._texts_with_term.append(0)
            self._texts_with_term[self._vocabulary[term]] += 1
            self._terms.append(self._vocabulary[term])
            self._counts.append(count)
        self._lengths.extend([counts.total()] * len(counts))
        self._ends.append(len(self._terms))
        self._size += 1
        self._total_length += counts.total()
        self._last = None

    def drop(self, number: int) -> None:
        """The text no longer counts towards the weights of words. The others keep their numbers."""
        postings = slice(self._ends[number], self._ends[number + 1])
        for term in self._terms[postings]:
            self._texts_with_term[term] -= 1
        self._size -= 1
        self._total_length -= sum(self._counts[postings])
        self._last = None

    def shares(self, query: str, numbers: Sequence[int]) -> "NDArray[float64]":
        """How much of each of these texts' whole weight the query matches, so that one threshold fits all."""
        import numpy  # not before the app's first frame

        asked = [self._vocabulary[term] for term in set(terms(query)) if term in self._vocabulary]
        if not (asked and numbers and self._total_length):
            return numpy.zeros(len(numbers))
        if not self._last or self._last.numbers != numbers:
            self._last = self._weigh(list(numbers))
        is_asked = numpy.zeros(len(self._vocabulary), bool)
        is_asked[asked] = True
        matches = is_asked[self._last.terms]
        return numpy.bincount(self._last.owners[matches], self._last.shares[matches], len(numbers)).astype(
            float
        )

    def _weigh(self, numbers: list[int]) -> _Weighed:
        import numpy

        ends, chosen = numpy.asarray(self._ends), numpy.asarray(numbers)
        sizes = ends[chosen + 1] - ends[chosen]
        owners = numpy.repeat(numpy.arange(len(chosen)), sizes)
        postings = numpy.arange(len(owners)) + (ends[chosen + 1] - sizes.cumsum())[owners]
        found, counts, lengths = (
            numpy.asarray(each)[postings] for each in (self._terms, self._counts, self._lengths)
        )
        holders = numpy.asarray(self._texts_with_term)[found]
        rarity = numpy.log1p((self._size - holders + 0.5) / (holders + 0.5))
        bulk = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths * self._size / self._total_length
        weights = rarity * counts / (counts + _SATURATION * bulk)
        return _Weighed(numbers, owners, found, weights / numpy.bincount(owners, weights)[owners])
