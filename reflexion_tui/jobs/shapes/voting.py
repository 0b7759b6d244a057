"""The examples' vote on a label."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from reflexion_tui.core.vectors import Vectors
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW
from reflexion_tui.jobs.shapes.base import Trust
from reflexion_tui.jobs.shapes.replies import NEGATION
from reflexion_tui.memory.recall.examples import LIKE_A_CORRECTION, ExampleIndex, Neighbour
from reflexion_tui.search import terms

_VOTERS = 150  # the nearest examples; further ones change nothing
_SHARPNESS, _RIDGE = 2.0, 0.1
_UNDECIDED = 0.2  # a weight that votes for no label, so that a few faint matches give no confidence
_CLEAR_MARGIN = 0.5  # between the first label's score and the second's
_TELLING = 0.2  # the score at which a request's own sentences outweigh those that it shares with an example
_MISTAKES_ALLOWED = 0.05  # of the answers that are called sure
_MOST_TRIED = 600  # examples, for seeing how the vote does on this job
_UNRELATED = 0.2  # unrelated texts are less alike than this, in a language that the embedding model knows
_LEAST_KNOWN = 0.34  # of a request's words, in a language that it does not know
_RELATED = (0.3, 0.45)  # the least and the most similarity to an example that a request may be asked to have


class Result(NamedTuple):
    ranked: list[str]  # the labels, likeliest first
    score: float
    trust: Trust
    voters: Sequence[Neighbour]
    follows_correction: bool = False


class _Standard(NamedTuple):
    """What a sure answer needs in this job."""

    margin: float = _CLEAR_MARGIN * DOUBTFUL_BELOW
    similarity: float = _RELATED[0]


_BY_WORDS_ALONE = _Standard(margin=0.45, similarity=0.55)  # with no embedding model, see `_share_known`


class Vote:
    def __init__(self, index: ExampleIndex, output: int, labels: Sequence[str]) -> None:
        """`output` is the place of the label among an example's outputs."""
        self._index, self._output, self.labels = index, output, list(labels)
        self._number = {label: number for number, label in enumerate(labels)}
        # A label's own name often describes it, so it votes as one more example.
        self._names = index.comparer.index([re.sub(r"[\W_]+", " ", label).strip() for label in labels])

    def on(self, request: str) -> Result:
        voters = self._index.nearest(request, _VOTERS)
        whole = self._result(request, voters)
        if not (stripped := self._index.without_boilerplate(request, voters)):
            return whole
        own = self._result(*stripped)
        if own.score >= _TELLING or own.ranked[0] == whole.ranked[0]:
            return own
        trust = Trust(own.score, "Only a passage that it shares with an example points to this label.")
        return whole._replace(score=own.score, trust=trust, follows_correction=False)

    def _result(self, request: str, voters: Sequence[Neighbour]) -> Result:
        scores, similarity = self._scores(request, voters)
        order = numpy.argsort(-scores, kind="stable")
        ranked = [self.labels[number] for number in order]
        if voters and voters[0].is_like_correction:
            return self._following(request, voters, ranked)
        margin = float(scores[order[0]] - (scores[order[1]] if len(order) > 1 else 0))
        score, standard = min(margin / _CLEAR_MARGIN, 1), self._standard
        if similarity < standard.similarity:
            confidence = min(score, DOUBTFUL_BELOW) * max(similarity, 0) / standard.similarity
            return Result(ranked, confidence, Trust(confidence, "No example is like this request."), voters)
        confidence = min(DOUBTFUL_BELOW * margin / standard.margin, 1)
        if self._is_foreign and self._share_known(request, ranked[0], voters) < _LEAST_KNOWN:
            trust = Trust(confidence * DOUBTFUL_BELOW / 2, "The label's examples have few of its words.")
            return Result(ranked, score, trust, voters)
        return Result(ranked, score, Trust.of(confidence, "The examples favour no label clearly."), voters)

    def _following(self, request: str, voters: Sequence[Neighbour], ranked: Sequence[str]) -> Result:
        """A correction outranks older examples. It is the surer, the more the request is its own."""
        label = self._label(voters[0])
        rival = max((each.similarity for each in voters if self._label(each) != label), default=0)
        likeness = (voters[0].similarity - LIKE_A_CORRECTION) / (1 - LIKE_A_CORRECTION)
        is_denied = bool(NEGATION.search(request)) != bool(NEGATION.search(voters[0].example.text))
        confidence = min(0.25 + likeness, 1) if voters[0].similarity >= rival and not is_denied else 0.25
        trust = Trust.of(confidence, "It follows a correction that is only partly like this request.")
        return Result(sorted(ranked, key=lambda each: each != label), 1.0, trust, voters, True)

    def _label(self, voter: Neighbour) -> str:
        return voter.example.outputs[self._output]

    def _scores(self, request: str, voters: Sequence[Neighbour]) -> tuple[Vectors, float]:
        """Of each label; and how like the request the nearest voter is."""
        numbers, embedder = (
            [self._number[self._label(each)] for each in voters],
            self._index.comparer.embedder,
        )
        if not voters or self._names.vectors is None or not embedder:
            scores = self._by_words(request, voters, numbers)
            return scores, self._share_known(request, self.labels[scores.argmax()], voters)
        # Kernel ridge regression: unlike a plain count of neighbours, it gives near-copies one voice.
        asked = embedder.vector(request)
        names = numpy.argsort(-(self._names.vectors @ asked))[:_VOTERS]
        points: Vectors = numpy.array([*(each.vector for each in voters), *self._names.vectors[names]])
        weights = numpy.linalg.solve(_ridged_kernel(points), _kernel(points @ asked))
        return numpy.bincount([*numbers, *names], weights, len(self.labels)), float((points @ asked).max())

    def _share_known(self, request: str, label: str, voters: Sequence[Neighbour]) -> float:
        """Of the request's words, in the label's name and examples. One word in common may be chance."""
        known = terms(
            " ".join([label, *(each.example.text for each in voters if self._label(each) == label)])
        )
        asked = set(terms(request))
        return len(asked.intersection(known)) / max(len(asked), 1)

    @functools.cached_property
    def _is_foreign(self) -> bool:
        """To the embedding model, any two texts in a language other than English are much alike."""
        vectors, examples = self._index.similarity.vectors, self._index.examples[:_VOTERS]
        text = " ".join(each.text[:500] for each in examples)
        # Of English, a third or more are stop words, which are no terms.
        if vectors is None or len(terms(text)) < 0.8 * len(re.findall(r"\w+", text)):
            return False
        similarities = vectors[:_VOTERS] @ vectors[:_VOTERS].T
        return len(examples) > 1 and bool(numpy.quantile(similarities, 0.25) > _UNRELATED)

    @functools.cached_property
    def _standard(self) -> _Standard:
        """From the vote on each example by the others. Labels that are hard to tell need more."""
        vectors = self._index.similarity.vectors
        if vectors is None or self._names.vectors is None:
            return _BY_WORDS_ALONE
        tried = slice(None, None, len(vectors) // _MOST_TRIED + 1)
        numbers = [self._number[each.outputs[self._output]] for each in self._index.examples[tried]]
        named, count = sorted(set(numbers)), len(numbers)
        if len(named) < 2:
            return _Standard()
        points = numpy.vstack([vectors[tried], self._names.vectors[named]])
        targets = numpy.equal.outer([*numbers, *named], named)
        inverse = numpy.linalg.inv(_ridged_kernel(points))
        scores = (targets - inverse @ targets / inverse.diagonal()[:, None])[:count]  # with each left out
        second, first = numpy.sort(scores)[:, -2:].T
        # The only example of a label cannot be got right by the others.
        wrong = (numpy.take(named, scores.argmax(axis=1)) != numbers) & (numpy.bincount(numbers)[numbers] > 1)
        nearest = (points @ points.T - 2 * numpy.eye(len(points))).max(axis=1)[:count]
        similarity = numpy.clip(0.75 * numpy.quantile(nearest, 0.25), *_RELATED)
        return _Standard(_least_margin(first - second, wrong), float(similarity))

    def _by_words(self, request: str, neighbours: Sequence[Neighbour], voters: list[int]) -> Vectors:
        similarities = [*(each.similarity for each in neighbours), *self._names.to(request)]
        weights = numpy.array(similarities) ** 3  # so that the few nearest decide
        scores: Vectors = numpy.bincount([*voters, *range(len(self.labels))], weights, len(self.labels))
        scores /= scores.sum() + _UNDECIDED
        return scores


def _kernel(similarities: Vectors) -> Vectors:
    kernel: Vectors = numpy.exp(_SHARPNESS * (similarities - 1))
    return kernel


def _ridged_kernel(points: Vectors) -> Vectors:
    return _kernel(points @ points.T) + _RIDGE * numpy.eye(len(points))


def _least_margin(margins: Vectors, wrong: Vectors) -> float:
    """The least above which few votes are wrong. A single mistake may be that of a row."""
    margin = _Standard().margin
    while wrong[margins >= margin].sum() > max(_MISTAKES_ALLOWED * (margins >= margin).sum(), 1):
        margin *= 1.1
    return margin
