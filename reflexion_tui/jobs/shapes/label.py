"""A job whose answer is one of its known labels, or any number of them."""

import dataclasses
import functools
import re

from reflexion_tui.core.constraint import OneOf
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Verdict
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW
from reflexion_tui.jobs.shapes.base import Guess, Overlap, Shape, ShapeContext, Unreadable, token_limit
from reflexion_tui.jobs.shapes.classifier import Classifier
from reflexion_tui.jobs.shapes.replies import label_in, spelled_as
from reflexion_tui.jobs.values import NO_LABEL, join_labels, split_labels

_ENOUGH_OF_EACH = 2  # examples of a label, on average, before the guess may narrow the model's choice


class LabelShape(Shape):
    _several = False
    _offered, _shown_of_each = 3, 2  # the likeliest labels, and their examples

    def __init__(self, materials: ShapeContext) -> None:
        super().__init__(materials)
        self._answers = [self.labels_of(example.outputs) for example in self.index.examples]
        self.labels = sorted({*self.job.labels, *(label for answer in self._answers for label in answer)})

    def labels_of(self, outputs: Values) -> list[str]:
        """Here "none of these" is a label too: the empty one."""
        return [outputs[0]]

    @functools.cached_property
    def _classifier(self) -> Classifier:
        return Classifier(self.index, self._answers, self.labels, self._several)

    @property
    def _has_enough_examples(self) -> bool:
        return len(self.index.examples) >= _ENOUGH_OF_EACH * len(self.labels)

    def guess(self, inputs: Values) -> Guess:
        if not self.labels:
            raise BadInput(f"the job {self.job.name} knows no label yet; give it examples, or list `labels`")
        result = self._classifier.on("\n".join(inputs))
        likeliest, shown = result.ranked[: self._offered], set()
        for label in likeliest:
            of_label = [each for each in result.neighbours if label in self._answers[each.place]]
            shown.update(of_label[: self._shown_of_each])
        return Guess(
            (join_labels(result.chosen),),
            result.score,
            result.trust,
            tuple(each.example for each in sorted(shown, key=lambda each: (-each.similarity, -each.place))),
            tuple(likeliest) if self.index.comparer.embedder and self._has_enough_examples else (),
            result.follows_correction,
        )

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

    async def is_right(self, outputs: Values, right: Values) -> bool:
        """The operator's own rows may spell a label otherwise."""
        spelled = {spelled_as(label, self.labels) or label for label in self.labels_of(right)}
        return {*self.labels_of(outputs)} == spelled

    def labels_in(self, lesson: str) -> list[str]:
        named = [label for label in self.labels if label and f" {_bare(label)} " in f" {_bare(lesson)} "]
        # Of labels that differ only in case or punctuation, the lesson means the one that it spells.
        spelled = {_bare(label) for label in named if label in lesson}
        return [label for label in named if label in lesson or _bare(label) not in spelled]

    def mistake(self, outputs: Values, right: Values) -> str:
        return " is confused with ".join(sorted([_said(outputs[0]), _said(right[0])]))

    def pattern(self, example: Example) -> str:
        return example.outputs[0]


class LabelsShape(LabelShape):
    _several = True
    _offered, _shown_of_each = 8, 1

    def labels_of(self, outputs: Values) -> list[str]:
        return split_labels(outputs[0])

    def guess(self, inputs: Values) -> Guess:
        """Some label is in doubt for most requests. So the model is asked only once that is seen to pay."""
        guess = super().guess(inputs)
        if not self._has_enough_examples:
            return guess
        return dataclasses.replace(guess, score=DOUBTFUL_BELOW + (1 - DOUBTFUL_BELOW) * (guess.score or 0))

    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec:
        listed = shorten(", ".join(guess.choices or self.labels), 3000)
        return PromptSpec(
            self.instructions(
                f"Reply with every label that applies, with ; between them, or with {NO_LABEL}.",
                f"The labels are: {listed}.",
            ),
            self.request(inputs),
            max_tokens=token_limit([listed], 16),
        )

    def read(self, inputs: Values, reply: str) -> Values:
        parts = split_labels(reply.replace("\n", ";"))
        if not any(spelled_as(part, self.labels) for part in parts):
            parts = split_labels(re.sub("[,\n]", ";", reply))
        labels = [spelled_as(part, self.labels) for part in parts]
        if labels and None not in labels:
            return (join_labels(filter(None, labels)),)
        if spelled_as(reply, [NO_LABEL, "none"]):
            return ("",)
        raise Unreadable(f"The reply must hold only labels from: {shorten(', '.join(self.labels), 600)}.")

    async def agree(self, outputs: Values, others: Values) -> bool:
        return {*self.labels_of(outputs)} == {*self.labels_of(others)}

    def overlap(self, outputs: Values, right: Values) -> Overlap:
        return Overlap.of(self.labels_of(outputs), self.labels_of(right))

    def mistake(self, outputs: Values, right: Values) -> str:
        given, wanted = {*self.labels_of(outputs)}, {*self.labels_of(right)}
        missed = sorted(f"{label} is missed" for label in wanted - given)
        return [*missed, *sorted(f"{label} is given wrongly" for label in given - wanted), ""][0]

    def pattern(self, example: Example) -> str:
        return join_labels(sorted(self.labels_of(example.outputs)))


def _said(label: str) -> str:
    """A model cannot reply with nothing."""
    return label or NO_LABEL


@functools.lru_cache(maxsize=4096)
def _bare(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold())) or text
