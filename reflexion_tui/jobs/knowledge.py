"""All that a job knows at one moment, and what of it bears on a request."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from threadpoolctl import ThreadpoolController

from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.jobs.definition import Job, ShapeName
from reflexion_tui.jobs.shapes.base import Guess, Materials, Shape
from reflexion_tui.jobs.shapes.fields import FieldsShape
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.shapes.sql import SqlShape
from reflexion_tui.jobs.shapes.telling import shape_of
from reflexion_tui.jobs.shapes.text import TextShape
from reflexion_tui.retrieval.examples import Comparer, ExampleIndex
from reflexion_tui.retrieval.similarity import Similarity
from reflexion_tui.store.job_state import Shelf

_SHAPES: dict[ShapeName, type[Shape]] = {
    "label": LabelShape,
    "fields": FieldsShape,
    "sql": SqlShape,
    "text": TextShape,
}
_RELEVANT = 0.35  # the similarity of a lesson to a request


_threads = functools.cache(ThreadpoolController)


@dataclass(frozen=True)
class Advice:
    """What the model is given for one request."""

    guess: Guess
    picks: tuple[Pick, ...] = ()
    insists: bool = False  # the operator wrote a lesson for such a request, which only the model can follow


@dataclass(frozen=True)
class Tools:
    comparer: Comparer
    folder: Path  # where the job's paths start
    cache: Shelf
    most_lessons: int  # in one prompt, besides the pinned


class Knowledge:
    def __init__(
        self, job: Job, examples: Sequence[Example], lessons: Sequence[Lesson], tools: Tools
    ) -> None:
        self.job = job.but(shape=shape_of(job, examples))  # so that a part of the examples has the same shape
        self.examples, self.lessons, self.tools = examples, lessons, tools
        self.index = ExampleIndex(examples, tools.comparer)
        self.shape = _SHAPES[shape_of(self.job, examples)](
            Materials(job, self.index, tools.folder, tools.cache)
        )

    def with_examples(self, examples: Sequence[Example]) -> Self:
        labels = self.shape.labels if isinstance(self.shape, LabelShape) else ()
        return type(self)(self.job.but(labels=tuple(labels)), examples, self.lessons, self.tools)

    def with_lessons(self, lessons: Sequence[Lesson]) -> Self:
        changed = type(self)(self.job, self.examples, lessons, self.tools)
        changed.index, changed.shape = self.index, self.shape  # which take time to build
        return changed

    def guess(self, inputs: Values) -> Guess:
        # The sums are small, and threads that spin while they wait would starve the language model.
        with _threads().limit(limits=1, user_api="blas"):
            guess = self.shape.guess(inputs)
        pinned = [example for example in self.examples if "pinned" in example.marks]
        return dataclasses.replace(guess, shown=tuple(dict.fromkeys([*guess.shown, *pinned])))

    def advice(self, inputs: Values, guess: Guess) -> Advice:
        relevance = dict(zip(self.lessons, self._lesson_index.to("\n".join(inputs)), strict=True))
        pinned = [Pick(lesson, "pinned") for lesson in self.lessons if lesson.pinned]
        others = sorted((each for each in self.lessons if not each.pinned), key=lambda each: -relevance[each])
        fitting = [Pick(each, why) for each in others if (why := self._reason(each, guess, relevance[each]))]
        # A small model heeds the last line most.
        picks = (*pinned, *reversed(fitting[: self.tools.most_lessons]))
        insisting = [
            pick.lesson
            for pick in picks
            if pick.lesson.scope == self.job.scope
            and (pick.lesson.pinned or (not pick.lesson.learned and relevance[pick.lesson] >= _RELEVANT))
        ]
        if guess.choices:
            named = (label for lesson in insisting for label in self.shape.labels_in(lesson.text))
            guess = dataclasses.replace(guess, choices=tuple(dict.fromkeys([*guess.choices, *named])))
        follows_a_correction = bool(guess.shown) and guess.shown[0].corrected and guess.confidence == 1
        return Advice(guess, picks, bool(insisting) and not follows_a_correction)

    @functools.cached_property
    def _lesson_index(self) -> Similarity:
        return self.tools.comparer.index([lesson.text for lesson in self.lessons])

    def _reason(self, lesson: Lesson, guess: Guess, relevance: float) -> str:
        """Why a lesson is sent, if it is. One about certain labels goes only where they are in question."""
        if labels := self.shape.labels_in(lesson.text):
            if not guess.choices or set(labels) & set(guess.choices[:2]):
                return "names a likely label"
            return (
                f"relevant to the request ({relevance:.0%})"
                if relevance >= _RELEVANT and not lesson.learned
                else ""
            )
        if relevance >= _RELEVANT:
            return f"relevant to the request ({relevance:.0%})"
        return f"stands under {lesson.scope}" if len(self.lessons) <= self.tools.most_lessons else ""
