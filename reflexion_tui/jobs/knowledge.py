"""All that a job knows at one moment, and what of it bears on a request."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from threadpoolctl import ThreadpoolController

from reflexion_tui.config import LessonSettings
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.model import estimate_tokens
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.definition import Job, ShapeName
from reflexion_tui.jobs.shapes.base import Guess, Shape, ShapeContext, Trust
from reflexion_tui.jobs.shapes.fields import FieldsShape
from reflexion_tui.jobs.shapes.infer_shape import shape_of
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.shapes.sql import SqlShape
from reflexion_tui.jobs.shapes.text import TextShape
from reflexion_tui.jobs.spelling import only_looks_alike
from reflexion_tui.memory.recall.examples import Comparer, ExampleIndex, Similarity
from reflexion_tui.search import Index
from reflexion_tui.store.job_state import KeyValueTable

_SHAPES: dict[ShapeName, type[Shape]] = {
    "label": LabelShape,
    "fields": FieldsShape,
    "sql": SqlShape,
    "text": TextShape,
}
_RELEVANT = 0.35  # the similarity of a lesson to a request
_SHARE_OF_WORDS = 0.25  # of a general lesson, that a request must match; the same as for a task
_LOOKALIKE = Trust(0.0, "An example differs from this request in a capital or a sign that may matter.")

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
    cache: KeyValueTable
    limits: LessonSettings
    general_lessons: tuple[Lesson, ...] = ()  # under Everywhere, and not pinned

    def relevant_lessons(self, text: str) -> dict[Lesson, float]:
        """Of the general ones, by their words or their meaning."""
        if not (self.general_lessons and text):
            return {}
        words, meaning = self._general_indexes
        shares = words.scores(text, as_shares=True)
        similarities = meaning.to(text) if meaning else [0.0] * len(shares)
        return {
            lesson: max(share, similarity, _RELEVANT)
            for lesson, share, similarity in zip(self.general_lessons, shares, similarities, strict=True)
            if share >= _SHARE_OF_WORDS or similarity >= _RELEVANT
        }

    @functools.cached_property
    def _general_indexes(self) -> tuple[Index, Similarity | None]:
        texts = [lesson.text for lesson in self.general_lessons]
        return Index(texts), self.comparer.index(texts) if self.comparer.embedder else None


class Knowledge:
    def __init__(
        self, job: Job, examples: Sequence[Example], lessons: Sequence[Lesson], tools: Tools
    ) -> None:
        self.job = job.but(shape=shape_of(job, examples))  # so that a part of the examples has the same shape
        self.examples, self.lessons, self.tools = examples, lessons, tools
        self.index = ExampleIndex(examples, tools.comparer)
        self.shape = _SHAPES[shape_of(self.job, examples)](
            ShapeContext(job, self.index, tools.folder, tools.cache)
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
        request = "\n".join(inputs)
        if self.job.shape == "label" and any(only_looks_alike(request, each.text) for each in guess.shown):
            guess = dataclasses.replace(guess, score=None, trust=_LOOKALIKE, follows_correction=False)
        pinned = [example for example in self.examples if "pinned" in example.marks]
        return dataclasses.replace(guess, shown=tuple(dict.fromkeys([*guess.shown, *pinned])))

    def advice(self, inputs: Values, guess: Guess) -> Advice:
        request = "\n".join(inputs)
        relevance = dict(zip(self.lessons, self._lesson_index.to(request), strict=True))
        reasons = {
            each: self._reason(each, guess, relevance[each]) for each in self.lessons if not each.pinned
        }
        for each in self.tools.relevant_lessons(self.job.instruction):
            reasons[each] = "relevant to the job's instruction"
        for each, score in self.tools.relevant_lessons(request).items():
            relevance[each], reasons[each] = score, f"relevant to the request ({score:.0%})"
        fitting = sorted(filter(reasons.get, reasons), key=lambda each: -relevance.get(each, 0))
        # A small model heeds the last line most.
        picks = (
            *(Pick(each, "pinned") for each in self.lessons if each.pinned),
            *(Pick(each, reasons[each]) for each in reversed(self._within_limits(fitting))),
        )
        insisting = [
            lesson
            for lesson in (pick.lesson for pick in picks)
            if (lesson.pinned and lesson.scope == self.job.scope)
            or (not lesson.learned and relevance.get(lesson, 0) >= _RELEVANT)
        ]
        if guess.choices:
            named = (label for lesson in insisting for label in self.shape.labels_in(lesson.text))
            guess = dataclasses.replace(guess, choices=tuple(dict.fromkeys([*guess.choices, *named])))
        return Advice(guess, picks, bool(insisting) and not guess.follows_correction)

    def notices(self) -> list[str]:
        """On the operator's lessons for which a prompt has no room."""
        limits = self.tools.limits
        written = [each for each in self.lessons if not (each.learned or each.pinned)]
        notices = [
            f"'{one_line(shorten(lesson.words, 60))}' is longer than lessons.max_tokens, so it is not sent; "
            "split it or pin it"
            for lesson in (*written, *self.tools.general_lessons)
            if not lesson.learned and estimate_tokens(lesson.text) > limits.max_tokens
        ]
        short = [each for each in written if estimate_tokens(each.text) <= limits.max_tokens]
        if len(self._within_limits(short)) < len(short):
            notices.append(
                f"Your {len(short)} lessons under {self.job.scope} are more than lessons.max_count and "
                "lessons.max_tokens allow, so a request gets the most relevant; pin those that all need"
            )
        return notices

    def _within_limits(self, lessons: Sequence[Lesson]) -> list[Lesson]:
        """The earlier ones come first. The same words under two headings go once."""
        chosen: dict[str, Lesson] = {}
        limits, spent = self.tools.limits, 0
        for lesson in lessons:
            cost = estimate_tokens(lesson.text)
            if (
                len(chosen) < limits.max_count
                and spent + cost <= limits.max_tokens
                and lesson.id not in chosen
            ):
                chosen[lesson.id] = lesson
                spent += cost
        return list(chosen.values())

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
        are_few = len(self.lessons) <= self.tools.limits.max_count
        return f"stands under {lesson.scope}" if are_few or not lesson.learned else ""
