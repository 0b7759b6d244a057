"""What a job's examples say about a request, with no language model, and which lessons bear on it."""

import dataclasses
import functools
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from threadpoolctl import ThreadpoolController

from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.lesson import Lesson, Pick, Scope
from reflexion_tui.jobs.definition import Job, ShapeName
from reflexion_tui.jobs.shapes.base import Guess, Shape, ShapeContext, Trust
from reflexion_tui.jobs.shapes.infer_shape import shape_of
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.spelling import only_looks_alike
from reflexion_tui.memory.memory import Memory
from reflexion_tui.memory.recall.examples import Comparer, ExampleIndex
from reflexion_tui.memory.recall.selection import RELEVANT, Fit, Query
from reflexion_tui.search import Index
from reflexion_tui.store.key_values import KeyValueTable

# By name, since a job needs only its own, and the others take long to import.
_SHAPES: dict[ShapeName, str] = {
    "label": "label:LabelShape",
    "labels": "label:LabelsShape",
    "fields": "fields:FieldsShape",
    "value": "value:ValueShape",
    "sql": "sql:SqlShape",
    "text": "text:TextShape",
    "tools": "text:TextShape",
}
_SIMILAR = 0.35  # a lesson to a request
_FEWEST_TO_PRACTISE = 5  # examples
_LOOKALIKE = Trust(0.0, "An example differs from this request in a capital or a sign that may matter.")

_threads = functools.cache(ThreadpoolController)


@dataclass(frozen=True)
class Advice:
    """What the model is given for one request."""

    guess: Guess
    picks: tuple[Pick, ...] = ()
    insists: bool = False  # the operator wrote a lesson for such a request, which only the model can follow


class Predictor:
    def __init__(
        self, job: Job, examples: Sequence[Example], comparer: Comparer, folder: Path, cache: KeyValueTable
    ) -> None:
        """`folder` is where the job's paths start."""
        shape = shape_of(job, examples)
        self.job = job.but(shape=shape)  # so that a part of the examples has the same shape
        self.examples, self.comparer, self._folder, self._cache = examples, comparer, folder, cache
        self.index = ExampleIndex(examples, comparer)
        shape_class: type[Shape] = pkgutil.resolve_name(f"reflexion_tui.jobs.shapes.{_SHAPES[shape]}")
        self.shape = shape_class(ShapeContext(job, self.index, folder, cache))
        self._index_of = functools.lru_cache(8)(comparer.index)

    @property
    def can_be_graded(self) -> bool:
        """Shared words are a measure for a report, but too rough a one to keep or drop a lesson by."""
        return not self.job.tools and (self.shape.checkable or bool(self.job.command or self.job.rubric))

    @property
    def can_practise(self) -> bool:
        return self.can_be_graded and len(self.examples) >= _FEWEST_TO_PRACTISE

    def with_examples(self, examples: Sequence[Example]) -> Self:
        labels = self.shape.labels if isinstance(self.shape, LabelShape) else ()
        job = self.job.but(labels=tuple(labels))
        return type(self)(job, examples, self.comparer, self._folder, self._cache)

    def guess(self, inputs: Values) -> Guess:
        # The sums are small, and threads that spin while they wait would starve the language model.
        with _threads().limit(limits=1, user_api="blas"):
            guess = self.shape.guess(inputs)
        request = "\n".join(inputs)
        has_lookalike = any(only_looks_alike(request, each.text) for each in guess.shown)
        if has_lookalike and isinstance(self.shape, LabelShape):
            guess = dataclasses.replace(guess, score=None, trust=_LOOKALIKE, follows_correction=False)
        pinned = [example for example in self.examples if "pinned" in example.marks]
        return dataclasses.replace(guess, shown=tuple(dict.fromkeys([*guess.shown, *pinned])))

    def likely_labels(self, inputs: Values) -> list[str]:
        """All the job's labels, the likeliest first, if its answer is one of them."""
        if self.job.shape != "label" or not isinstance(self.shape, LabelShape):
            return []
        nearest = self.shape.nearest(inputs, len(self.examples))
        ranked = [*self.guess(inputs).choices, *(example.outputs[0] for example in nearest)]
        return list(dict.fromkeys([*ranked, *self.shape.labels]))

    def advice(self, memory: Memory, inputs: Values, guess: Guess, drafts: Sequence[Lesson] = ()) -> Advice:
        """A draft goes only where it would if it were a lesson."""
        request = "\n".join(inputs)
        fits = functools.partial(self._fits, request, guess)
        query = Query(f"{self.job.instruction}\n{request}", [self.job.scope, Scope()], fits=fits)
        picks = memory.recall(query, [draft for draft, fit in fits(drafts).items() if fit.score])
        insisting = self._insisting([pick.lesson for pick in picks], request)
        if guess.choices:
            named = (label for lesson in insisting for label in self.shape.labels_in(lesson.text))
            guess = dataclasses.replace(guess, choices=tuple(dict.fromkeys([*guess.choices, *named])))
        if insisting:
            guess = dataclasses.replace(guess, settled=())
        return Advice(guess, tuple(picks), bool(insisting) and not guess.follows_correction)

    def _similarities(self, lessons: Sequence[Lesson], text: str) -> dict[Lesson, float]:
        if not (lessons and text):
            return dict.fromkeys(lessons, 0.0)
        scores = self._index_of(tuple(lesson.text for lesson in lessons)).to(text)
        return dict(zip(lessons, scores.tolist(), strict=True))

    def _fits(self, request: str, guess: Guess, lessons: Sequence[Lesson]) -> dict[Lesson, Fit]:
        """What a job knows beyond a lesson's words: its meaning, and which labels are in question."""
        if not self.comparer.embedder:
            lessons = [lesson for lesson in lessons if lesson.scope == self.job.scope]
        in_question = guess.choices if self.job.shape == "labels" else guess.choices[:2]
        to_instruction, fits = self._similarities(lessons, self.job.instruction), {}
        for lesson, similarity in self._similarities(lessons, request).items():
            is_own = lesson.scope == self.job.scope
            labels = self.shape.labels_in(lesson.text) if is_own else []
            if labels and (not guess.choices or set(labels) & set(in_question)):
                fits[lesson] = Fit(max(similarity, _SIMILAR), "names a likely label")
            elif labels and (lesson.learned or similarity < _SIMILAR):
                fits[lesson] = Fit(0)
            elif similarity >= _SIMILAR:
                fits[lesson] = Fit(similarity, f"relevant to the request ({similarity:.0%})")
            elif is_own and lesson.learned:
                fits[lesson] = Fit(_SIMILAR / 2, f"learned under {lesson.scope}")
            elif not is_own and to_instruction[lesson] >= _SIMILAR:
                fits[lesson] = Fit(_SIMILAR / 2, "relevant to the job's instruction")
        return fits

    def _insisting(self, sent: Sequence[Lesson], request: str) -> list[Lesson]:
        """The operator's lessons that are meant for this request."""

        def is_meant(lesson: Lesson, similarity: float) -> bool:
            if lesson.scope == self.job.scope:
                return lesson.pinned or (not lesson.learned and similarity >= _SIMILAR)
            [share_of_words] = Index([lesson.text]).scores(request, as_shares=True)
            return not lesson.learned and (similarity >= _SIMILAR or share_of_words >= RELEVANT)

        return [
            lesson for lesson, score in self._similarities(sent, request).items() if is_meant(lesson, score)
        ]
