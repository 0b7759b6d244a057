"""Is the job good enough, and did the notebook help? A comparison of methods, on rows never learned from."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from reflexion_tui.core.concurrency import Progress, in_order
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.evidence import Evidence, Pair, wilson
from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.jobs.predictor import Advice, Predictor
from reflexion_tui.jobs.shapes.base import Guess, Overlap
from reflexion_tui.memory.proof import FIRST_SAMPLE, prove
from reflexion_tui.reports.results import Difference
from reflexion_tui.runtime.answering import is_enough
from reflexion_tui.runtime.grading import Exercise, Graded, Grader
from reflexion_tui.runtime.open_job import OpenJob

Method = Literal["empty", "copy", "guess", "examples", "lessons", "job"]
METHOD_NAMES: dict[Method, str] = {
    "empty": "The model, with an empty notebook",
    "copy": "Copying the nearest example",
    "guess": "A guess from the examples, with no model",
    "examples": "The model, with examples",
    "lessons": "The model, with examples and lessons",
    "job": "This job, as it is set",
}
DEFAULT_ROWS = 100
_CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_CURVE_ROWS_BY_MODEL = 12


@dataclass(frozen=True)
class Score:
    right: int
    rows: int

    @classmethod
    def of(cls, results: Sequence[bool]) -> "Score":
        return cls(sum(results), len(results))

    @property
    def share(self) -> float:
        return self.right / max(self.rows, 1)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.right, self.rows)


@dataclass(frozen=True)
class RowResult:
    row: Example
    right: dict[Method, bool]
    overlaps: dict[Method, Overlap]  # if answers can be partly right
    tokens: dict[Method, int]
    answered: Graded  # by the job as it is set


@dataclass(frozen=True)
class Report:
    predictor: Predictor  # without the rows
    has_lessons: bool
    model: str
    results: Sequence[RowResult]
    curve: Sequence[tuple[int, Score]]  # by the number of examples

    @property
    def methods(self) -> list[Method]:
        return [method for method in METHOD_NAMES if method in self.results[0].right]

    def score(self, method: Method) -> Score:
        return Score.of([result.right[method] for result in self.results])

    def f1(self, method: Method) -> float | None:
        overlaps = [result.overlaps[method] for result in self.results if method in result.overlaps]
        return functools.reduce(Overlap.plus, overlaps).f1 if overlaps else None

    @property
    def is_by_words(self) -> bool:
        """Free text that nothing judges is compared with the operator's own answers."""
        return not self.predictor.can_be_graded

    def tokens(self, method: Method) -> int:
        """For an average row."""
        return round(sum(result.tokens.get(method, 0) for result in self.results) / len(self.results))

    def lead(self, method: Method, over: Method) -> Difference:
        def arm(name: Method) -> dict[str, float]:
            return {
                str(place): result.overlaps[name].f1 if self.is_by_words else result.right[name]
                for place, result in enumerate(self.results)
            }

        return Difference.between(arm(method), arm(over))

    @property
    def without_doubtful(self) -> Score:
        return Score.of([each.answered.right for each in self.results if not each.answered.answer.doubtful])

    def mistakes(self, count: int = 5) -> list[tuple[str, list[RowResult]]]:
        """The commonest first."""
        groups: dict[str, list[RowResult]] = {}
        for result in self.results:
            if not result.answered.right:
                name = self.predictor.shape.mistake(result.answered.answer.outputs, result.row.outputs)
                groups.setdefault(name, []).append(result)
        return sorted(groups.items(), key=lambda group: -len(group[1]))[:count]


def require_independent_rows(job: OpenJob) -> None:
    if job.definition.tools:
        raise BadInput(
            f"each request to {job.name} changes what the next one finds, so its rows cannot measure it; "
            f"run tasks that have the tag {job.name}"
        )


async def measure_job(job: OpenJob, rows: Sequence[Example], progress: Progress) -> Report:
    """What the model has answered is remembered, so an interrupted report resumes."""
    require_independent_rows(job)
    whole, runtime = await job.predictor(), job.runtime
    await runtime.get_model_ready()
    grader = Grader(job)
    predictor = await grader.without(whole, rows)
    if not rows or not predictor.examples:
        raise BadInput(
            f"{job.name} has too few examples to set some aside; learn more, or name rows with --from"
        )
    results: list[RowResult] = []
    progress("answering in each way", 0, len(rows))
    work = in_order(lambda row: _in_each_way(grader, predictor, row), rows, runtime.settings.parallel)
    async with contextlib.aclosing(work) as answered:
        async for _, result in answered:
            results += [result] if result else []
            progress("answering in each way", len(results), len(rows))
    if not results:
        raise Fault("no row could be judged; `--debug` logs why")
    curve = await _curve(grader, predictor, rows, progress)
    return Report(
        predictor, bool(runtime.jobs.lessons(whole.job)), runtime.settings.model or "", results, curve
    )


async def _in_each_way(grader: Grader, predictor: Predictor, row: Example) -> RowResult | None:
    """None if a fault that is not the model's kept the row from being judged."""
    exercise = await grader.exercise(predictor, row)
    advice, guessed = await grader.advice(exercise), exercise.guessed
    graded: dict[Method, Graded] = {
        "empty": await grader.by_model(exercise, Advice(Guess()), falls_back=False),
        "examples": await grader.by_model(exercise, Advice(exercise.guess), falls_back=False),
        "lessons": await grader.by_model(exercise, advice, falls_back=False),
    }
    if guessed and is_enough(advice, predictor.job.ask_model_below):
        graded["job"] = guessed
    else:
        graded["job"] = await grader.by_model(exercise, advice)
    if any(each.answer.is_error for each in graded.values()):
        return None
    right = {method: each.right for method, each in graded.items()}
    outputs = {method: each.answer.outputs for method, each in graded.items()}
    outputs["copy"] = predictor.index.nearest(row.text, 1)[0].example.outputs
    right["copy"] = await grader.is_right(predictor, row, outputs["copy"])
    if predictor.shape.guesses:
        right["guess"] = exercise.guessed_right
        outputs["guess"] = guessed.answer.outputs if guessed else ("",)
    overlaps = {
        method: overlap
        for method, given in outputs.items()
        if (overlap := predictor.shape.overlap(given, row.outputs))
    }
    tokens = {method: each.answer.tokens for method, each in graded.items()}
    return RowResult(row, right, overlaps, tokens, graded["job"])


async def _curve(
    grader: Grader, predictor: Predictor, rows: Sequence[Example], progress: Progress
) -> list[tuple[int, Score]]:
    """By the guess, which is quick. A job that has none is asked about a few of the rows."""
    shuffled = sorted(predictor.examples, key=lambda example: example.id)
    sizes = sorted({max(round(len(shuffled) * share), 1) for share in _CURVE_SHARES})
    curve: list[tuple[int, Score]] = []
    for size in sizes:
        progress("the learning curve", len(curve), len(sizes))
        part, results = await grader.without(predictor, shuffled[size:]), []
        for row in rows if predictor.shape.guesses else rows[:_CURVE_ROWS_BY_MODEL]:
            exercise = await grader.exercise(part, row)
            if predictor.shape.guesses:
                results.append(exercise.guessed_right)
            elif not (graded := await grader.by_model(exercise, Advice(exercise.guess))).answer.is_error:
                results.append(graded.right)
        if results:
            curve.append((size, Score.of(results)))
    return curve


async def measure_lesson(job: OpenJob, lesson: Lesson, pairs: int, progress: Progress) -> Evidence:
    """On the held-out rows, first those that it is sent with. The other lessons go in both prompts."""
    require_independent_rows(job)
    whole, runtime = await job.predictor(), job.runtime
    if not whole.can_be_graded:
        raise BadInput(
            f"only you can judge the free text of {job.name}; to measure a lesson, give the job a `command` "
            f"or a `rubric` in {runtime.jobs.files.path(job.name)}"
        )
    if not (rows := await runtime.compute(lambda: runtime.jobs.held_out(whole.job))):
        raise BadInput(f"{job.name} has too few examples to set some aside; learn more")
    await runtime.get_model_ready()
    grader = Grader(job)
    predictor = await grader.without(whole, rows)
    exercises = [await grader.exercise(predictor, row) for row in rows]
    advice = {exercise: await grader.advice(exercise) for exercise in exercises}
    exercises.sort(key=lambda each: all(pick.lesson != lesson for pick in advice[each].picks))

    async def try_both(exercise: Exercise) -> Pair | None:
        others = tuple(pick for pick in advice[exercise].picks if pick.lesson.id != lesson.id)
        with_it, without = [
            await grader.by_model(exercise, dataclasses.replace(advice[exercise], picks=picks))
            for picks in ((*others, Pick(lesson, "")), others)
        ]
        if with_it.answer.is_error or without.answer.is_error:
            return None
        return Pair(exercise.row.id, FIRST_SAMPLE, with_it.right, without.right)

    proof = await prove(lesson, exercises[:pairs], try_both, runtime.settings.parallel, progress)
    return runtime.memory().record_proof(lesson, proof)
