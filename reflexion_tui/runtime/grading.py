"""Answering rows whose right answers are known but hidden, and grading the results."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.jobs.predictor import Advice, Predictor
from reflexion_tui.jobs.shapes.base import Guess
from reflexion_tui.jobs.stored_examples import loose_key
from reflexion_tui.runtime.answering import Answerer, JobAnswer, or_guess
from reflexion_tui.runtime.open_job import OpenJob

_TOO_MANY_ERRORS = 3  # in a row


@dataclass(frozen=True)
class Graded:
    answer: JobAnswer
    right: bool


@dataclass(eq=False)
class Exercise:
    """One row, with a predictor that does not include it."""

    row: Example
    predictor: Predictor
    guess: Guess
    guessed: Graded | None  # none if the examples suggest nothing that passes the job's checks

    @property
    def score(self) -> float:
        """Below 0 if the model is asked whatever the job's setting."""
        return self.guess.score if self.guessed and self.guess.score is not None else -1

    @property
    def guessed_right(self) -> bool:
        return bool(self.guessed and self.guessed.right)


class Grader:
    """The model's replies are kept, so that work which was interrupted goes on where it stopped."""

    def __init__(self, job: OpenJob) -> None:
        self._runtime, self._errors = job.runtime, 0
        self.answerer = Answerer(dataclasses.replace(job.runtime, replies=job.table("replies")))

    async def without(self, predictor: Predictor, rows: Sequence[Example]) -> Predictor:
        """One that knows nothing of these rows."""
        unseen = {loose_key(row.inputs) for row in rows}
        others = [each for each in predictor.examples if loose_key(each.inputs) not in unseen]
        return await self._runtime.compute(lambda: predictor.with_examples(others))

    async def advice(self, exercise: Exercise, drafts: Sequence[Lesson] = ()) -> Advice:
        return await self.answerer.advice(exercise.predictor, exercise.row.inputs, exercise.guess, drafts)

    async def exercise(self, predictor: Predictor, row: Example) -> Exercise:
        guess = await self._runtime.compute(lambda: predictor.guess(row.inputs))
        answer = await self.answerer.by_guess(predictor.shape, row.inputs, guess)
        guessed = Graded(answer, await self.is_right(predictor, row, answer.outputs)) if answer else None
        return Exercise(row, predictor, guess, guessed)

    async def by_model(self, exercise: Exercise, advice: Advice, falls_back: bool = True) -> Graded:
        """As in daily use, a failed answer can give way to the guess. One that `is_error` says nothing."""
        shape, row = exercise.predictor.shape, exercise.row
        answer = await self.answerer.by_model(shape, row.inputs, advice)
        self._errors = self._errors + 1 if answer.is_error else 0
        if self._errors >= _TOO_MANY_ERRORS:
            raise Fault(answer.problem)
        if falls_back:
            answer = or_guess(answer, exercise.guessed.answer if exercise.guessed else None)
        if answer.failed or _is_judged(exercise.predictor):
            return Graded(answer, not answer.failed)
        return Graded(answer, await shape.is_right(answer.outputs, row.outputs))

    async def is_right(self, predictor: Predictor, row: Example, outputs: Values) -> bool:
        if _is_judged(predictor):
            return await self.answerer.passes(predictor.shape, row.inputs, outputs, Guess())
        return await predictor.shape.is_right(outputs, row.outputs)


def _is_judged(predictor: Predictor) -> bool:
    """Free text has many right answers, so there a job's command or rubric decides, if it has one."""
    return predictor.can_be_graded and not predictor.shape.checkable
