"""A job whose answer is free text. Without a command or a rubric, only its words can be compared."""

import functools

from reflexion_tui.core.example import Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.jobs.shapes.base import Guess, Overlap, Shape, Trust
from reflexion_tui.jobs.shapes.support import Support
from reflexion_tui.search import terms

_SHOWN = 3
_CLOSE = 0.5  # the share of their words that an answer and the operator's have in common


class TextShape(Shape):
    checkable = guesses = False

    def guess(self, inputs: Values) -> Guess:
        neighbours = self.index.nearest("\n".join(inputs), len(self.index.examples))
        # A style holds whatever the topic, so the nearest correction is shown however far off it is.
        corrections = [each.example for each in neighbours if each.example.corrected]
        shown = dict.fromkeys([*corrections[:1], *(each.example for each in neighbours)])
        return Guess(shown=tuple(shown)[:_SHOWN])

    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec:
        return self.answer_alone(inputs, guess, "in the same style as before", 300)

    @functools.cached_property
    def _support(self) -> Support:
        return Support([(each.text, each.outputs[0]) for each in self.index.examples], self.job.instruction)

    async def trust(self, inputs: Values, outputs: Values, guess: Guess) -> Trust:
        return self._support.trust("\n".join(inputs), outputs[0])

    async def is_right(self, outputs: Values, right: Values) -> bool:
        return self.overlap(outputs, right).f1 >= _CLOSE

    def overlap(self, outputs: Values, right: Values) -> Overlap:
        return Overlap.of(*(terms(each[0]) or [each[0]] for each in (outputs, right)))

    def mistake(self, outputs: Values, right: Values) -> str:
        return (
            "the answer is refused" if self.job.command or self.job.rubric else "the answer is unlike yours"
        )
