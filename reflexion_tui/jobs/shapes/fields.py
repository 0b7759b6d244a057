"""A job whose answer is a value for each of some fields. Each is copied, converted, a label or free text."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from reflexion_tui.core.constraint import JsonSchema
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Verdict
from reflexion_tui.jobs.conversion.converter import Converter
from reflexion_tui.jobs.shapes.base import Guess, Shape, ShapeContext, Trust, Unreadable, token_limit
from reflexion_tui.jobs.shapes.classifier import Classifier
from reflexion_tui.jobs.shapes.infer_shape import holds_labels, is_converted
from reflexion_tui.jobs.shapes.replies import json_objects, spelled_as
from reflexion_tui.jobs.shapes.spans import WORD, as_written, cuts_a_number, find_span, is_copied, spans_of
from reflexion_tui.jobs.shapes.support import Support
from reflexion_tui.jobs.shapes.tagger import Tagger
from reflexion_tui.jobs.values import as_json, as_text
from reflexion_tui.tables.table import loose_name

_SHOWN = 4
_MOST_SPANS = 800  # a longer request is not spelled out in the schema, and its reply is checked instead
_ENOUGH_EXAMPLES = 40  # with fewer, a tagger is surer than it should be
_OVERCONFIDENCE = 4  # a tagger's probability must be about 0.85 before 19 of 20 answers are right
_NOTHING = ("null", "none", "n/a", "-")


class FieldsShape(Shape):
    def __init__(self, materials: ShapeContext) -> None:
        super().__init__(materials)
        examples, places = self.index.examples, range(len(self.job.outputs))
        self._cache = materials.cache
        self._copied = [place for place in places if is_copied(examples, place)]
        others = [place for place in places if place not in self._copied]
        self._converters = {
            place: Converter(examples, place) for place in others if is_converted(examples, place)
        }
        self._labels = {
            place: sorted({example.outputs[place] for example in examples})
            for place in others
            if place not in self._converters and holds_labels([each.outputs[place] for each in examples])
        }
        self._written = [place for place in others if place not in (*self._converters, *self._labels)]
        self.guesses = not any(each.outputs[place] for each in examples for place in self._written)
        lengths = (
            len(WORD.findall(example.outputs[place])) for example in examples for place in self._copied
        )
        self._longest_span = max(max(lengths, default=0) + 2, 8)

    @functools.cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self.index, self._copied, self._cache)

    @functools.cached_property
    def _wordings(self) -> Counter[str]:
        return Counter(
            _wording(each.text, {place: each.outputs[place] for place in self._copied})
            for each in self.index.examples
        )

    @functools.cached_property
    def _classifiers(self) -> dict[int, Classifier]:
        return {
            place: Classifier(self.index, [[each.outputs[place]] for each in self.index.examples], labels)
            for place, labels in self._labels.items()
        }

    @functools.cached_property
    def _supports(self) -> dict[int, Support]:
        """For the fields that the model writes in its own words."""
        return {
            place: Support(
                [(each.text, each.outputs[place]) for each in self.index.examples], self.job.instruction
            )
            for place in self._written
        }

    def guess(self, inputs: Values) -> Guess:
        request, shown = "\n".join(inputs), self.nearest(inputs, _SHOWN)
        converted = {place: converter.on(request) for place, converter in self._converters.items()}
        settled = tuple(
            (place, each.answer) for place, each in converted.items() if each and not each.trust.doubt
        )
        if not shown or not self.guesses:
            return Guess(shown=shown, settled=settled)
        values, score, trust = self._predict(request)
        outputs = tuple(values.get(place, "") for place in range(len(self.job.outputs)))
        return Guess(outputs, score, trust, shown, settled=settled)

    def _predict(self, request: str) -> tuple[dict[int, str], float | None, Trust]:
        """All but the free texts, with the score and the trust of the weakest."""
        values, score = self._tagger.tag(request) if self._copied else ({}, 1.0)
        # Where examples have the very same words around their values, a few of them are evidence enough.
        by_wording = score**2 if self._wordings[_wording(request, values)] > 1 else 0
        if self._copied:
            score *= min(len(self.index.examples) / _ENOUGH_EXAMPLES, 1)
        confidence = max(score**_OVERCONFIDENCE, by_wording)
        trust = Trust.of(confidence, "The examples do not show clearly which words to copy.")
        for place, classifier in self._classifiers.items():
            result = classifier.on(request)
            values[place], score, trust = result.ranked[0], min(score, result.score), min(trust, result.trust)
        for place, converter in self._converters.items():
            if not (converted := converter.on(request)):
                doubt = f"No example shows how to find this {self.job.outputs[place]}."
                return values, None, Trust(0.0, doubt)
            values[place], trust = converted.answer, min(trust, converted.trust)
            score = min(score, converted.trust.confidence)
        if any(self._cuts_a_number(request, place, value) for place, value in values.items()):
            return values, None, Trust(0.0, "The examples point to a piece of a number.")
        if self._copied and not Tagger.reads_all_of(request):
            return values, None, Trust(0.0, "The request is too long for the examples to vouch for.")
        return values, score, trust

    def _cuts_a_number(self, request: str, place: int, value: str) -> bool:
        """Unless that is the job, as where the euros and the cents are two fields."""
        by_examples = (cuts_a_number(each.text, each.outputs[place]) for each in self.index.examples)
        return place in self._copied and cuts_a_number(request, value) and not any(by_examples)

    async def trust(self, inputs: Values, outputs: Values, guess: Guess) -> Trust:
        request = "\n".join(inputs)
        trusts = [support.trust(request, outputs[place]) for place, support in self._supports.items()]
        if guess.outputs:
            return await super().trust(inputs, outputs, guess)
        if self._copied or self._labels or self._converters:
            values, score, trust = self._predict(request)
            expected = [
                value if place in self._supports else values.get(place, "")
                for place, value in enumerate(outputs)
            ]
            trusts.append(await super().trust(inputs, outputs, Guess(tuple(expected), score, trust)))
        return min(trusts)

    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec:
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
            if self._copied and not self._converters
            else ""
        )
        return PromptSpec(
            self.instructions(f"Reply with JSON that has these fields: {', '.join(names)}.", copying),
            self.request(inputs),
            max_tokens=token_limit(
                [self.reply_for(each.outputs) for each in guess.shown], 100 + 30 * len(names)
            ),
            constraint=JsonSchema(schema),
        )

    def reply_for(self, outputs: Values) -> str:
        return as_json(self.job.outputs, outputs)

    def read(self, inputs: Values, reply: str) -> Values:
        readings = {self._outputs_in(inputs, fields) for fields in self._fields_in(reply)}
        if len(readings) != 1:
            raise Unreadable(
                f"The reply must be one JSON object with the fields {', '.join(self.job.outputs)}."
            )
        return readings.pop()

    def _fields_in(self, reply: str) -> list[Mapping[str, object]]:
        """By their loose names. They may be wrapped in an object, or stand on lines of `name: value`."""
        names = set(map(loose_name, self.job.outputs))
        if objects := json_objects(reply):
            keyed = [{loose_name(key): value for key, value in each.items()} for each in objects]
            # A field that is left out is empty, unless a key of another name may hold it.
            return [each for each in keyed if names <= each.keys() or (each and each.keys() <= names)]
        lines = re.findall(r"(?m)^[-* ]*([^:=\n]+)[:=](.*)", reply.replace("**", ""))
        named = [(loose_name(name), value) for name, value in lines if loose_name(name) in names]
        # Free text may go on over several lines, and a field that is given twice is not plainly given.
        is_whole = not self._supports or len(named) == len(reply.strip().splitlines())
        return [dict(named)] if named and is_whole and len(dict(named)) == len(named) else []

    def _outputs_in(self, inputs: Values, fields: Mapping[str, object]) -> Values:
        request, outputs = "\n".join(inputs), []
        for place, name in enumerate(self.job.outputs):
            given = fields.get(loose_name(name))
            if isinstance(given, list) and len(given) <= 1 and place not in self._supports:
                given = given[0] if given else None
            value = as_text(given)
            if place in self._labels:
                allowed, fault = spelled_as(value, self._labels[place]), "is none of its labels"
            elif place in self._copied:
                allowed, fault = as_written(request, value), "must be copied exactly from the text"
            elif place in self._converters and value.casefold() in _NOTHING:
                allowed, fault = "", ""
            else:
                allowed, fault = value, ""
            if allowed and self._cuts_a_number(request, place, allowed):
                raise Unreadable(f"The {name} is only a piece of a number in the text.")
            if allowed is None and (
                value.casefold() not in _NOTHING or "" not in self._labels.get(place, [""])
            ):
                raise Unreadable(f"The {name} {fault}.")
            outputs.append(allowed or "")
        return tuple(outputs)

    async def check(self, inputs: Values, outputs: Values, guess: Guess) -> Verdict:
        return Verdict.of(True)  # any field may be empty, and reading has refused all else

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

    def _schema(self, place: int, spans: list[str]) -> dict[str, Any]:
        if place in self._labels:
            return {"enum": self._labels[place]}
        if place in self._copied and len(spans) <= _MOST_SPANS:
            return {"enum": ["", *spans]}
        return {"type": "string"}


def _wording(text: str, values: Mapping[int, str]) -> str:
    """With a mark for its field in place of each value."""
    for place, value in sorted(values.items()):
        if span := find_span(text, value):
            text = f"{text[: span[0]]}{chr(0xE000 + place)}{text[span[1] :]}"
    return text.casefold()
