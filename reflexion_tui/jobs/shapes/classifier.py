"""Which labels a job's examples give a request, and how sure that is."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from reflexion_tui.core.vectors import Vectors
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW
from reflexion_tui.jobs.shapes.base import Trust
from reflexion_tui.jobs.shapes.head import Head
from reflexion_tui.jobs.shapes.replies import NEGATION
from reflexion_tui.memory.recall.examples import LIKE_A_CORRECTION, ExampleIndex, Neighbour
from reflexion_tui.search import terms

_MOST_IN_A_HEAD = 800  # examples; a larger job fits a head to each request's neighbours
_NEIGHBOURS = 150
_WEIGHT_OF_NGRAMS, _WEIGHT_IF_FOREIGN = 0.4, 0.8  # against the embedding model's vectors
_APPLIES = 0.35  # the score above which one of several labels is given; ridge regression shrinks scores
_CLEAR_MARGIN = 0.5  # between the first label's score and the second's
_TELLING = 0.2  # the score at which a request's own sentences outweigh those that it shares with an example
_MISTAKES_ALLOWED = 0.05  # of the answers that are called sure
_UNRELATED = 0.2  # unrelated texts are less alike than this, in a language that the embedding model knows
_LEAST_KNOWN = 0.34  # of a request's words, in a language that it does not know
_RELATED = (0.3, 0.45)  # the least and the most similarity to an example that a request may be asked to have
_RELATED_BY_WORDS = 0.55  # with no embedding model, the share of its words that the examples must have


class Result(NamedTuple):
    chosen: Sequence[str]
    ranked: list[str]  # all labels, likeliest first
    score: float
    trust: Trust
    neighbours: Sequence[Neighbour]
    follows_correction: bool = False


class Classifier:
    def __init__(
        self,
        index: ExampleIndex,
        answers: Sequence[Sequence[str]],
        labels: Sequence[str],
        several: bool = False,
    ) -> None:
        """`answers` are the labels of each example. With `several`, a request may get any number."""
        self._index, self._answers, self._labels, self._several = index, answers, labels, several
        self._has = numpy.zeros((len(answers), len(labels)), bool)
        numbers = {label: number for number, label in enumerate(labels)}
        for row, answer in zip(self._has, answers, strict=True):
            row[[numbers[label] for label in answer]] = True
        # A label's own name often describes it, so it counts as one more example.
        self._names = [re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", label).strip() for label in labels]
        self._name_vectors = index.comparer.index(self._names).vectors
        self._sample = range(0, len(answers), len(answers) // (_MOST_IN_A_HEAD + 1) + 1)

    def on(self, request: str) -> Result:
        neighbours = self._index.nearest(request, _NEIGHBOURS)
        has_all = len(self._sample) == len(self._answers)
        whole = self._result(request, neighbours, self._head if has_all else self._head_of(neighbours))
        if not (stripped := self._index.without_boilerplate(request, neighbours)):
            return whole
        own = self._result(*stripped, self._head_of(stripped[1]))
        if {*own.chosen} == {*whole.chosen} or (own.score >= _TELLING and not self._several):
            return own
        trust = Trust(
            min(own.score, _TELLING), "Only a passage that it shares with an example points to this answer."
        )
        return whole._replace(score=own.score, trust=trust, follows_correction=False)

    @functools.cached_property
    def _head(self) -> Head:
        examples = self._index.examples
        return self._head_of(
            [Neighbour(each, examples[each], 0, examples[each].text) for each in self._sample]
        )

    def _head_of(self, neighbours: Sequence[Neighbour]) -> Head:
        has = self._has[[each.place for each in neighbours]]
        named = numpy.flatnonzero(has.any(axis=0) | ~self._has.any(axis=0))
        texts = [*(each.text for each in neighbours), *(self._names[number] for number in named)]
        vectors = None
        if self._name_vectors is not None:
            vectors = numpy.array([*map(self._vector, neighbours), *self._name_vectors[named]])
        targets = numpy.vstack([has, numpy.equal.outer(named, range(len(self._labels)))]).astype(float)
        return Head(texts, vectors, targets, _WEIGHT_IF_FOREIGN if self._is_foreign else _WEIGHT_OF_NGRAMS)

    def _vector(self, neighbour: Neighbour) -> Vectors:
        """A text without its boilerplate has no stored vector."""
        embedder, stored = self._index.comparer.embedder, self._index.similarity.vectors
        assert embedder and stored is not None
        is_whole = neighbour.text == neighbour.example.text
        return stored[neighbour.place] if is_whole else embedder.vector(neighbour.text)

    def _decide(self, scores: Vectors) -> tuple[Vectors, float]:
        """Whether each label is given, and how far the scores are from another answer."""
        is_first = numpy.arange(len(scores)) == scores.argmax()
        if not self._several:
            return is_first, float(scores.max() - (scores[~is_first].max() if len(scores) > 1 else 0))
        given = scores > _APPLIES
        if not given.any() and all(self._answers):
            return is_first, 0.0
        return given, 2 * float(abs(scores - _APPLIES).min())

    def _result(self, request: str, neighbours: Sequence[Neighbour], head: Head) -> Result:
        embedder = self._index.comparer.embedder
        vector = embedder.vector(request) if embedder else None
        scores = head.scores(request, vector)
        order = numpy.argsort(-scores, kind="stable")
        ranked = [self._labels[number] for number in order]
        if neighbours and neighbours[0].is_like_correction:
            return self._following(request, neighbours, ranked)
        given, margin = self._decide(scores)
        chosen = ranked[: int(given.sum())]
        score, known = min(margin / _CLEAR_MARGIN, 1), self._share_known(request, chosen, neighbours)
        if vector is None or self._name_vectors is None:
            relatedness = known / _RELATED_BY_WORDS
        else:
            nearest = numpy.array([*map(self._vector, neighbours[:10]), *self._name_vectors]) @ vector
            relatedness = float(nearest.max()) / self._least_similarity
        if relatedness < 1:
            confidence = min(score, DOUBTFUL_BELOW) * max(relatedness, 0)
            trust = Trust(confidence, "No example is like this request.")
            return Result(chosen, ranked, confidence, trust, neighbours)
        confidence = min(DOUBTFUL_BELOW * margin / self._least_margin, 1)
        trust = Trust.of(confidence, "The examples favour no answer clearly.")
        if self._is_foreign and known < _LEAST_KNOWN:
            trust = Trust(confidence * DOUBTFUL_BELOW / 2, "The label's examples have few of its words.")
        return Result(chosen, ranked, score, trust, neighbours)

    def _following(self, request: str, neighbours: Sequence[Neighbour], ranked: Sequence[str]) -> Result:
        """A correction outranks older examples. It is the surer, the more the request is its own."""
        correction, chosen = neighbours[0], self._answers[neighbours[0].place]
        rival = max(
            (each.similarity for each in neighbours if self._answers[each.place] != chosen), default=0
        )
        likeness = (correction.similarity - LIKE_A_CORRECTION) / (1 - LIKE_A_CORRECTION)
        is_denied = bool(NEGATION.search(request)) != bool(NEGATION.search(correction.example.text))
        confidence = min(0.25 + likeness, 1) if correction.similarity >= rival and not is_denied else 0.25
        trust = Trust.of(confidence, "It follows a correction that is only partly like this request.")
        return Result(
            chosen, sorted(ranked, key=lambda each: each not in chosen), 1.0, trust, neighbours, True
        )

    def _share_known(self, request: str, chosen: Sequence[str], neighbours: Sequence[Neighbour]) -> float:
        """Of the request's words, in the labels' names and examples. One word in common may be chance."""
        texts = (each.text for each in neighbours if not chosen or {*chosen} & {*self._answers[each.place]})
        asked = set(terms(request))
        return len(asked.intersection(terms(" ".join([*chosen, *texts])))) / max(len(asked), 1)

    @functools.cached_property
    def _is_foreign(self) -> bool:
        """To the embedding model, any two texts in a language other than English are much alike."""
        vectors, examples = self._index.similarity.vectors, self._index.examples[:_NEIGHBOURS]
        text = " ".join(each.text[:500] for each in examples)
        # Of English, a third or more are stop words, which are no terms.
        if vectors is None or len(terms(text)) < 0.8 * len(re.findall(r"\w+", text)):
            return False
        similarities = vectors[:_NEIGHBOURS] @ vectors[:_NEIGHBOURS].T
        return len(examples) > 1 and bool(numpy.quantile(similarities, 0.25) > _UNRELATED)

    @functools.cached_property
    def _least_margin(self) -> float:
        """The least above which few examples get a wrong answer from the others. One may be a row's slip."""
        has, trials = self._has[self._sample], []
        is_alone = has.sum(axis=0) == 1  # the others cannot know such a label
        for labels, scores in zip(has, self._head.left_out, strict=False):
            given, margin = self._decide(scores)
            trials.append((margin, (given != labels).any() and not is_alone[labels].any()))
        least = _CLEAR_MARGIN * DOUBTFUL_BELOW
        while True:
            wrong = [is_wrong for margin, is_wrong in trials if margin >= least]
            if sum(wrong) <= max(_MISTAKES_ALLOWED * len(wrong), 1):
                return least
            least *= 1.1

    @functools.cached_property
    def _least_similarity(self) -> float:
        """The more alike the examples are, the more like one of them a request must be."""
        if (vectors := self._index.similarity.vectors) is None or len(vectors) < 2:
            return _RELATED[0]
        sample = vectors[self._sample]
        nearest = (sample @ sample.T - 2 * numpy.eye(len(sample))).max(axis=1)
        return float(numpy.clip(0.75 * numpy.quantile(nearest, 0.25), *_RELATED))
