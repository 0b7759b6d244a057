"""A job whose answer is one of its known labels."""

import functools
import re

from reflexion_tui.core.constraint import OneOf
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Verdict
from reflexion_tui.jobs.shapes.base import Guess, Shape, ShapeContext, Unreadable, token_limit
from reflexion_tui.jobs.shapes.replies import label_in
from reflexion_tui.jobs.shapes.voting import Vote

_CHOICES, _SHOWN_OF_EACH = 3, 2
_ENOUGH_OF_EACH = 2  # examples of a label, on average, before the vote may narrow the model's choice


class LabelShape(Shape):
    def __init__(self, materials: ShapeContext) -> None:
        super().__init__(materials)
        self.labels = sorted({*self.job.labels, *(example.outputs[0] for example in self.index.examples)})

    @functools.cached_property
    def _vote(self) -> Vote:
        return Vote(self.index, 0, self.labels)

    def guess(self, inputs: Values) -> Guess:
        if not self.labels:
            raise BadInput(f"the job {self.job.name} knows no label yet; give it examples, or list `labels`")
        result = self._vote.on("\n".join(inputs))
        ranked, neighbours = result.ranked, result.voters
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
        examples = tuple(each.example for each in shown)
        return Guess((ranked[0],), result.score, result.trust, examples, choices, result.follows_correction)

    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec:
        # A list costs tokens in every prompt, so it is given only where the examples do not show the choices.
        listed = (
            "" if guess.choices else f"It is one of: {shorten(', '.join(map(_said, self.labels)), 3000)}."
        )
        return PromptSpec(
            self.instructions(f"Reply with the {self.job.outputs[0]} alone.", listed),
            self.request(inputs),
            max_tokens=token_limit(self.labels, 16),
            constraint=OneOf(tuple(map(_said, guess.choices or self.labels))),
        )

    def reply_for(self, outputs: Values) -> str:
        return _said(outputs[0])

    def read(self, inputs: Values, reply: str) -> Values:
        labels = {_said(label): label for label in self.labels}
        if (said := label_in(reply, list(labels), self.job.outputs[0])) is None:
            raise Unreadable(f"The reply must be just one of: {shorten(', '.join(labels), 600)}.")
        return (labels[said],)

    async def check(self, inputs: Values, outputs: Values, guess: Guess) -> Verdict:
        return Verdict.of(True)  # only a label is ever read, and it may be the empty one

    def labels_in(self, lesson: str) -> list[str]:
        named = [label for label in self.labels if label and f" {_bare(label)} " in f" {_bare(lesson)} "]
        # Of labels that differ only in case or punctuation, the lesson means the one that it spells.
        spelled = {_bare(label) for label in named if label in lesson}
        return [label for label in named if label in lesson or _bare(label) not in spelled]

    def mistake(self, outputs: Values, right: Values) -> str:
        return " is confused with ".join(sorted([outputs[0] or "no answer", right[0]]))

    def pattern(self, example: Example) -> str:
        return example.outputs[0]


def _said(label: str) -> str:
    """A model cannot reply with nothing."""
    return label or "(none)"


@functools.lru_cache(maxsize=4096)
def _bare(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold())) or text
