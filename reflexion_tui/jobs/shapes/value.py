"""A job whose answer is one short value that is converted from its request, such as a date or a number."""

import functools

from reflexion_tui.core.example import Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Verdict
from reflexion_tui.jobs.conversion.converter import Converter
from reflexion_tui.jobs.shapes.base import Guess, Shape, Trust
from reflexion_tui.jobs.values import NO_LABEL

_SHOWN = 10  # examples, since they are short
_NO_RULE = Trust(0.0, "No example shows how to convert such a request, so nothing has checked this answer.")


class ValueShape(Shape):
    @functools.cached_property
    def _converter(self) -> Converter:
        return Converter(self.index.examples, 0)

    def guess(self, inputs: Values) -> Guess:
        shown = self.nearest(inputs, _SHOWN)
        if not (converted := self._converter.on("\n".join(inputs))):
            return Guess(trust=_NO_RULE, shown=shown)
        return Guess((converted.answer,), converted.trust.confidence, converted.trust, shown)

    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec:
        return self.answer_alone(inputs, guess, "converted as before", 60)

    def reply_for(self, outputs: Values) -> str:
        return outputs[0] or NO_LABEL

    def read(self, inputs: Values, reply: str) -> Values:
        return ("",) if reply.strip() == NO_LABEL else (reply.strip(),)

    async def check(self, inputs: Values, outputs: Values, guess: Guess) -> Verdict:
        may_be_empty = any(not each.outputs[0] for each in self.index.examples)
        return Verdict.of(True) if may_be_empty else await super().check(inputs, outputs, guess)

    def mistake(self, outputs: Values, right: Values) -> str:
        given, wanted = (sorted(filter(str.isalnum, each[0].casefold())) for each in (outputs, right))
        return "the value is written in another way" if given == wanted else "the value is wrong"
