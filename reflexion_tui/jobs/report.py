"""Is the job good enough, and did the notebook help? Measured on rows that learning never saw."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.evidence import paired_difference, wilson
from reflexion_tui.core.example import Example
from reflexion_tui.jobs.answering import is_enough
from reflexion_tui.jobs.grading import Graded, Grader, Progress, can_be_graded
from reflexion_tui.jobs.held_out import loose_key
from reflexion_tui.jobs.knowledge import Advice, Knowledge
from reflexion_tui.jobs.open_job import OpenJob
from reflexion_tui.jobs.shapes.base import Guess
from reflexion_tui.runtime.schedule import in_order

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
    tokens: dict[Method, int]
    answered: Graded  # by the job as it is set


@dataclass(frozen=True)
class Report:
    knowledge: Knowledge  # without the rows
    model: str
    results: Sequence[RowResult]
    curve: Sequence[tuple[int, Score]]  # by the number of examples

    @property
    def methods(self) -> list[Method]:
        return [method for method in METHOD_NAMES if method in self.results[0].right]

    def score(self, method: Method) -> Score:
        return Score.of([result.right[method] for result in self.results])

    def tokens(self, method: Method) -> int:
        """For an average row."""
        return round(sum(result.tokens.get(method, 0) for result in self.results) / len(self.results))

    def lead(self, method: Method, over: Method) -> tuple[float, float]:
        """The 95% interval of the difference, paired by row."""
        gaps = Counter(result.right[method] - result.right[over] for result in self.results)
        return paired_difference(gaps[1], gaps[-1], len(self.results))

    @property
    def without_doubtful(self) -> Score:
        return Score.of([each.answered.right for each in self.results if not each.answered.answer.doubtful])

    def mistakes(self, count: int = 5) -> list[tuple[str, list[RowResult]]]:
        """The commonest first."""
        groups: dict[str, list[RowResult]] = {}
        for result in self.results:
            if not result.answered.right:
                name = self.knowledge.shape.mistake(result.answered.answer.outputs, result.row.outputs)
                groups.setdefault(name, []).append(result)
        return sorted(groups.items(), key=lambda group: -len(group[1]))[:count]


async def measure_job(job: OpenJob, rows: Sequence[Example], progress: Progress) -> Report:
    """What the model has answered is remembered, so an interrupted report resumes."""
    whole = job.knowledge()
    if not can_be_graded(whole):
        raise BadInput(
            f"only you can judge the free text of {job.name}; for "
            "a report, give it a `command` or a `rubric` "
            f"in {job.jobs.files.path(job.name)}"
        )
    unseen = {loose_key(row.inputs) for row in rows}
    knowledge = whole.with_examples([each for each in whole.examples if loose_key(each.inputs) not in unseen])
    if not rows or not knowledge.examples:
        raise BadInput(
            f"{job.name} has too few examples to set some aside; learn more, or name rows with --from"
        )
    grader, results = Grader(job.answerer(journal=job.shelf("practice"))), []
    progress("answering in each way", 0, len(rows))
    work = in_order(lambda row: _in_each_way(grader, knowledge, row), rows, job.runtime.settings.parallel)
    async with contextlib.aclosing(work) as answered:
        async for _, result in answered:
            results += [result] if result else []
            progress("answering in each way", len(results), len(rows))
    if not results:
        raise Fault("no row could be judged; `--debug` logs why")
    curve = await _curve(grader, knowledge, rows, progress)
    return Report(knowledge, job.runtime.settings.model or "", results, curve)


async def _in_each_way(grader: Grader, knowledge: Knowledge, row: Example) -> RowResult | None:
    """None if a fault that is not the model's kept the row from being judged."""
    exercise = await grader.exercise(knowledge, row)
    advice, guessed = knowledge.advice(row.inputs, exercise.guess), exercise.guessed
    graded: dict[Method, Graded] = {
        "empty": await grader.by_model(exercise, Advice(Guess()), falls_back=False),
        "examples": await grader.by_model(exercise, Advice(exercise.guess), falls_back=False),
        "lessons": await grader.by_model(exercise, advice, falls_back=False),
    }
    if guessed and is_enough(advice, knowledge.job.ask_model_below):
        graded["job"] = guessed
    else:
        graded["job"] = await grader.by_model(exercise, advice)
    if any(each.answer.is_error for each in graded.values()):
        return None
    right = {method: each.right for method, each in graded.items()}
    right["copy"] = await grader.is_right(
        knowledge, row, knowledge.index.nearest(row.text, 1)[0].example.outputs
    )
    if knowledge.shape.guesses:
        right["guess"] = bool(guessed and guessed.right)
    return RowResult(
        row, right, {method: each.answer.tokens for method, each in graded.items()}, graded["job"]
    )


async def _curve(
    grader: Grader, knowledge: Knowledge, rows: Sequence[Example], progress: Progress
) -> list[tuple[int, Score]]:
    """By the guess, which is quick. A job that has none is asked about a few of the rows."""
    shuffled = sorted(knowledge.examples, key=lambda example: example.id)
    sizes = sorted({max(round(len(shuffled) * share), 1) for share in _CURVE_SHARES})
    curve: list[tuple[int, Score]] = []
    for size in sizes:
        progress("the learning curve", len(curve), len(sizes))
        part, results = knowledge.with_examples(shuffled[:size]), []
        for row in rows if knowledge.shape.guesses else rows[:_CURVE_ROWS_BY_MODEL]:
            exercise = await grader.exercise(part, row)
            if knowledge.shape.guesses:
                results.append(bool(exercise.guessed and exercise.guessed.right))
            else:
                results.append((await grader.by_model(exercise, Advice(exercise.guess))).right)
        curve.append((size, Score.of(results)))
    return curve
