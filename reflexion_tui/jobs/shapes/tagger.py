"""Marks the fields in a request as the examples mark theirs, with a conditional random field."""

import itertools
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pycrfsuite

from reflexion_tui.core.example import Example, digest
from reflexion_tui.jobs.shapes.spans import WORD, find_span
from reflexion_tui.memory.recall.examples import ExampleIndex
from reflexion_tui.store.key_values import KeyValueTable

_OUTSIDE = "outside"
_TRAINING = {"c2": 0.1, "max_iterations": 60, "feature.minfreq": -1e9}  # a vector's parts may sum below 0
_VECTOR_WEIGHT = 4
_CORRECTION_WEIGHT = 5  # a correction counts as so many examples
_MOST_TRAINING_WORDS = 20_000  # training then takes some seconds
_MOST_WORDS = 2000  # of one text
_TAGGERS_CACHED = 12


class Tagger:
    def __init__(self, index: ExampleIndex, outputs: Sequence[int], cache: KeyValueTable) -> None:
        """`outputs` are the places of the copied fields among an example's outputs."""
        self._outputs, self._embedder = outputs, index.comparer.embedder
        examples = _within_budget(index.examples)
        source = [(example.id, example.corrected) for example in examples]
        key = digest(source, outputs, _TRAINING, self._embedder and self._embedder.name)
        # The tagger reads from these bytes for as long as it lives.
        self._weights = cache.get_bytes(key) or self._train(examples)
        cache.put_bytes(key, self._weights)
        cache.keep_latest(_TAGGERS_CACHED)
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open_inmemory(self._weights)

    def tag(self, text: str) -> tuple[dict[int, str], float]:
        """The value of each field that was found, and the probability that all the marks are right."""
        if not (words := _words(text)):
            return {}, 0.0
        tags = self._tagger.tag(self._features(text, words))
        found: dict[int, list[str]] = {}
        for output, run in itertools.groupby(
            zip(tags, words, strict=True), lambda pair: pair[0].partition(" ")[2]
        ):
            if output:
                inside = [word for _, word in run]
                found.setdefault(int(output), []).append(text[inside[0].start() : inside[-1].end()])
        has_rivals = any(len(values) > 1 for values in found.values())
        confidence = float(self._tagger.probability(tags)) / (4 if has_rivals else 1)
        return {output: max(values, key=len) for output, values in found.items()}, confidence

    @staticmethod
    def reads_all_of(text: str) -> bool:
        return len(_words(text)) < _MOST_WORDS

    def _train(self, examples: Sequence[Example]) -> bytes:
        trainer = pycrfsuite.Trainer(params=_TRAINING, verbose=False)
        for example in examples:
            if words := _words(example.text):
                features, tags = self._features(example.text, words), self._tags(example, words)
                for _ in range(_CORRECTION_WEIGHT if example.corrected else 1):
                    trainer.append(features, tags)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(str(path := Path(folder) / "tagger"))
            return path.read_bytes()

    def _tags(self, example: Example, words: Sequence[re.Match[str]]) -> list[str]:
        tags = [_OUTSIDE] * len(words)
        for output in self._outputs:
            start, end = find_span(example.text, example.outputs[output]) or (0, 0)
            inside = [place for place, word in enumerate(words) if word.start() < end and word.end() > start]
            for place in inside:
                tags[place] = f"{'begins' if place == inside[0] else 'continues'} {output}"
        return tags

    def _features(self, text: str, words: Sequence[re.Match[str]]) -> "pycrfsuite.ItemSequence":
        edge = ["<edge>"] * 2
        spellings = [*edge, *(word[0].lower() for word in words), *edge]
        forms = [*edge, *(_form(text, word) for word in words), *edge]
        features = [
            _around(spellings[place : place + 5], forms[place : place + 5]) for place in range(len(words))
        ]
        if self._embedder:
            vectors = self._embedder.word_vectors([word[0] for word in words]) * _VECTOR_WEIGHT
            names = [f"meaning {part}" for part in range(vectors.shape[1])]
            for of_word, vector in zip(features, vectors, strict=True):
                of_word.update(zip(names, vector.tolist(), strict=True))
        return pycrfsuite.ItemSequence(features)


def _words(text: str) -> list[re.Match[str]]:
    return list(itertools.islice(WORD.finditer(text), _MOST_WORDS))


def _within_budget(examples: Sequence[Example]) -> list[Example]:
    """Corrections first, then the latest."""
    chosen, room = [], _MOST_TRAINING_WORDS
    for example in sorted(examples, key=lambda example: example.corrected)[::-1]:
        room -= len(_words(example.text))
        if room < 0:
            break
        chosen.append(example)
    return chosen


def _form(text: str, word: re.Match[str]) -> str:
    """How a word is written, whatever it says: `_Aa` for a capitalised word after a space."""
    spaced = "_" if word.start() == 0 or text[word.start() - 1].isspace() else ""
    if word[0].isdigit():
        return spaced + "9" * min(len(word[0]), 6)
    kinds = ("A" if each.isupper() else "a" if each.isalpha() else each for each in word[0])
    return spaced + "".join(kind for kind, _ in itertools.groupby(kinds))


def _around(spellings: Sequence[str], forms: Sequence[str]) -> dict[str, float]:
    """The features of the middle one of five words."""
    names = ["any word", f"ends {spellings[2][-3:]}"]
    for kind, values in (("word", spellings), ("form", forms)):
        names += [f"{kind} {place} {value}" for place, value in enumerate(values)]
        names += [f"{kind} pair {place} {values[place]} {values[place + 1]}" for place in (1, 2)]
    return dict.fromkeys(names, 1.0)
