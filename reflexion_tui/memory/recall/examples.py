"""Which of a job's examples are nearest to a request."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy

from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.vectors import Embedder, Vectors
from reflexion_tui.search import Index

_WEIGHT_OF_WORDS = 0.15  # enough to tell a rare name or code, which an embedding blurs
# A correction that is at least this like a request counts as nearer than it is, and so outranks older ones.
LIKE_A_CORRECTION = 0.72
_CORRECTION_BONUS = 0.15
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n|\s[-–—|]+\s")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # Chinese and Japanese go a character at a time
_LEAST_BOILERPLATE = 4  # words
_LONG_RUN = 8  # words; so many in a row are a shared passage, even within a sentence
_SAME_SENTENCE = 0.7  # the share of its pairs of words that the other text has
_MOST_STRIPPED = 12  # examples


class Similarity:
    """How like a request is to each of some texts: by meaning if there is an embedder, and by BM25."""

    def __init__(
        self, texts: Sequence[str], embedder: Embedder | None, stored: Callable[[str], Vectors]
    ) -> None:
        """`stored` gives the vector of one of the texts, which may be cached as a request's is not."""
        self._embedder = embedder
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
    text: str  # as it was compared

    @property
    def is_like_correction(self) -> bool:
        return self.example.corrected and self.similarity >= LIKE_A_CORRECTION

    @property
    def rank(self) -> float:
        return self.similarity + _CORRECTION_BONUS * self.is_like_correction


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
        ranks = scores + _CORRECTION_BONUS * (self._corrected & (scores >= LIKE_A_CORRECTION))
        # Of equals a correction goes first, and then the later example.
        order = numpy.lexsort((numpy.arange(len(scores)), self._corrected, ranks))[::-1][:count]
        return [
            Neighbour(int(place), self.examples[place], float(scores[place]), self._texts[place])
            for place in order
        ]

    def without_boilerplate(
        self, request: str, neighbours: Sequence[Neighbour]
    ) -> tuple[str, list[Neighbour]] | None:
        """The request and its neighbours anew, if the nearest has the same signature or the like."""
        if not neighbours or not (parts := _own_parts(request, neighbours[0].example.text)):
            return None
        own, embedder = parts[0], self.comparer.embedder
        stripped = {
            each.place: theirs[1]
            for each in neighbours[:_MOST_STRIPPED]
            if (theirs := _own_parts(request, each.example.text))
        }
        anew = Similarity(
            list(stripped.values()), embedder, embedder.vector if embedder else self.comparer.stored
        )
        found = [each for each in self.nearest(own, len(neighbours)) if each.place not in stripped]
        for (place, text), similarity in zip(stripped.items(), anew.to(own), strict=True):
            found.append(Neighbour(place, self.examples[place], float(similarity), text))
        return own, sorted(found, key=lambda each: -each.rank)


def _own_parts(one: str, other: str) -> tuple[str, str] | None:
    """Each text without the sentences that the other has too. None if those are few, or all of either."""
    first, second = _own_sentences(one, other), _own_sentences(other, one)
    if first and second and len(_WORD.findall(one)) - len(_WORD.findall(first)) >= _LEAST_BOILERPLATE:
        return first, second
    return None


def _own_sentences(text: str, other: str) -> str:
    """A name or a number may differ between two copies of a sentence."""
    theirs = _word_pairs(_SENTENCE_END.split(other))
    sentences = ((each, _word_pairs([each])) for each in _SENTENCE_END.split(text))
    own = " ".join(each for each, pairs in sentences if len(pairs & theirs) < _SAME_SENTENCE * len(pairs))
    rest = _without_long_runs(own or text, other)
    # What is left of a near copy says too little.
    return rest if len(_WORD.findall(rest)) > 1 and (own or rest != text) else own


def _without_long_runs(text: str, other: str) -> str:
    theirs, kept, end = {words for words, _, _ in _runs(other)}, [], 0
    for words, start, stop in _runs(text):
        if words in theirs:
            kept.append(text[end:start])
            end = stop
    return "".join([*kept, text[end:]])


def _runs(text: str) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Each long run of words, with its start and its end."""
    words = list(_WORD.finditer(text))
    for place in range(len(words) - _LONG_RUN + 1):
        run = words[place : place + _LONG_RUN]
        yield tuple(word[0] for word in run), run[0].start(), run[-1].end()


def _word_pairs(sentences: Sequence[str]) -> set[tuple[str, str]]:
    words = (_WORD.findall(each.casefold()) for each in sentences)
    return {pair for each in words if each for pair in itertools.pairwise(["", *each, ""])}
