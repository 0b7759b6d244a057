"""A job whose answer is a value for each of some fields. A field is copied, a label, or free text."""

import functools
import json
from typing import Any

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.constraint import JsonSchema
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.jobs.shapes.base import Guess, Materials, Shape, token_limit
from reflexion_tui.jobs.shapes.spans import WORD, is_copied, spans_of
from reflexion_tui.jobs.shapes.tagger import Tagger
from reflexion_tui.jobs.shapes.telling import holds_labels
from reflexion_tui.jobs.shapes.voting import VOTERS, Vote
from reflexion_tui.jobs.values import as_json, as_text

_SHOWN = 4
_MOST_SPANS = 800  # a longer request is not spelled out in the schema, and its reply is checked instead
_ENOUGH_EXAMPLES = 40  # with fewer, a tagger is surer than it should be


class FieldsShape(Shape):
    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        examples, places = self.index.examples, range(len(self.job.outputs))
        self._cache = materials.cache
        self._copied = [place for place in places if is_copied(examples, place)]
        self._labels = {
            place: sorted({example.outputs[place] for example in examples})
            for place in places
            if place not in self._copied and holds_labels([example.outputs[place] for example in examples])
        }
        self.guesses = not any(map(self._is_free_text, places))
        lengths = (
            len(WORD.findall(example.outputs[place])) for example in examples for place in self._copied
        )
        self._longest_span = max(max(lengths, default=0) + 2, 8)

    @functools.cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self.index, self._copied, self._cache)

    @functools.cached_property
    def _votes(self) -> dict[int, Vote]:
        return {place: Vote(self.index, place, labels) for place, labels in self._labels.items()}

    def guess(self, inputs: Values) -> Guess:
        request = "\n".join(inputs)
        neighbours = self.index.nearest(request, VOTERS)
        shown = tuple(each.example for each in neighbours[:_SHOWN])
        if not neighbours or not self.guesses:
            return Guess(shown=shown)
        values, confidence = self._tagger.tag(request) if self._copied else ({}, 1.0)
        if self._copied:
            confidence *= min(len(self.index.examples) / _ENOUGH_EXAMPLES, 1)
        for place, vote in self._votes.items():
            ranked, sureness = vote.ranking(request, neighbours)
            values[place], confidence = ranked[0], min(confidence, sureness)
        return Guess(
            tuple(values.get(place, "") for place in range(len(self.job.outputs))), confidence, shown
        )

    def brief(self, inputs: Values, guess: Guess) -> Brief:
        names = self.job.outputs
        spans = spans_of("\n".join(inputs)[:20_000], self._longest_span) if self._copied else []
        fields = {name: self._schema(place, spans) for place, name in enumerate(names)}
        schema = {
            "type": "object",
            "properties": fields,
            "required": list(names),
            "additionalProperties": False,
        }
        copying = (
            'Copy values exactly from the text, and give "" for one that is not there.'
            if self._copied
            else ""
        )
        return Brief(
            self.instructions(f"Reply with JSON that has these fields: {', '.join(names)}.", copying),
            self.request(inputs),
            max_tokens=token_limit(
                [self.reply_for(each.outputs) for each in guess.shown], 100 + 30 * len(names)
            ),
            constraint=JsonSchema(schema),
        )

    def reply_for(self, outputs: Values) -> str:
        return as_json(self.job.outputs, outputs)

    def read(self, reply: str) -> Values:
        fields = json.loads(reply)
        return tuple(as_text(fields[name]) for name in self.job.outputs)

    async def check(self, inputs: Values, outputs: Values, guess: Guess) -> Verdict:
        for place in self._copied:
            if outputs[place] not in "\n".join(inputs):
                return Verdict.of(
                    False, f"The {self.job.outputs[place]} must be copied exactly from the text."
                )
        return Verdict.of(True)

    def mistake(self, outputs: Values, right: Values) -> str:
        for name, given, wanted in zip(self.job.outputs, outputs, right, strict=True):
            if given.split() == wanted.split():
                continue
            if not given or not wanted:
                return f"{name} is missed" if wanted else f"{name} should be empty"
            if given in wanted or wanted in given:
                return f"{name} is too short" if given in wanted else f"{name} is too long"
            return f"{name} is wrong"
        return ""

    def pattern(self, example: Example) -> str:
        """Its labels, and which of its other fields are filled."""
        return repr(
            [value if place in self._labels else bool(value) for place, value in enumerate(example.outputs)]
        )

    def _is_free_text(self, place: int) -> bool:
        known = place in self._copied or place in self._labels
        return not known and any(example.outputs[place] for example in self.index.examples)

    def _schema(self, place: int, spans: list[str]) -> dict[str, Any]:
        if place in self._labels:
            return {"enum": self._labels[place]}
        if place in self._copied and len(spans) <= _MOST_SPANS:
            return {"enum": ["", *spans]}
        return {"type": "string"}
