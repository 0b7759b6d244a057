"""A job whose answer is one of its known labels."""

import functools
import re

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.constraint import OneOf
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.text import shorten
from reflexion_tui.jobs.shapes.base import Guess, Materials, Shape, token_limit
from reflexion_tui.jobs.shapes.voting import VOTERS, Vote

_CHOICES, _SHOWN_OF_EACH = 3, 2
_ENOUGH_OF_EACH = 2  # examples of a label, on average, before the vote may narrow the model's choice


class LabelShape(Shape):
    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.labels = sorted({*self.job.labels, *(example.outputs[0] for example in self.index.examples)})

    @functools.cached_property
    def _vote(self) -> Vote:
        return Vote(self.index, 0, self.labels)

    def guess(self, inputs: Values) -> Guess:
        if not self.labels:
            raise BadInput(f"the job {self.job.name} knows no label yet; give it examples, or list `labels`")
        request = "\n".join(inputs)
        neighbours = self.index.nearest(request, VOTERS)
        ranked, confidence = self._vote.ranking(request, neighbours)
        shown = [
            each
            for label in ranked[:_CHOICES]
            for each in [each for each in neighbours if each.example.outputs[0] == label][:_SHOWN_OF_EACH]
        ]
        shown.sort(key=lambda each: -each.similarity)
        well_founded = self.index.comparer.embedder and len(self.index.examples) >= _ENOUGH_OF_EACH * len(
            ranked
        )
        choices = tuple(ranked[:_CHOICES]) if well_founded else ()
        return Guess((ranked[0],), confidence, tuple(each.example for each in shown), choices)

    def brief(self, inputs: Values, guess: Guess) -> Brief:
        # A list costs tokens in every prompt, so it is given only where the examples do not show the choices.
        listed = "" if guess.choices else f"It is one of: {shorten(', '.join(self.labels), 3000)}."
        return Brief(
            self.instructions(f"Reply with the {self.job.outputs[0]} alone.", listed),
            self.request(inputs),
            max_tokens=token_limit(self.labels, 16),
            constraint=OneOf(guess.choices or tuple(self.labels)),
        )

    def labels_in(self, lesson: str) -> list[str]:
        return [label for label in self.labels if f" {_bare(label)} " in f" {_bare(lesson)} "]

    def mistake(self, outputs: Values, right: Values) -> str:
        return " is confused with ".join(sorted([outputs[0] or "no answer", right[0]]))

    def pattern(self, example: Example) -> str:
        return example.outputs[0]


@functools.lru_cache(maxsize=4096)
def _bare(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold())) or text
