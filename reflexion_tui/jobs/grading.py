"""Answering rows whose right answers are known but hidden, and marking the results."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.example import Example, Values
from reflexion_tui.jobs.answering import Answerer, JobAnswer, or_guess
from reflexion_tui.jobs.knowledge import Advice, Knowledge
from reflexion_tui.jobs.shapes.base import Guess

Progress = Callable[[str, int, int], None]
_TOO_MANY_ERRORS = 3  # in a row


@dataclass(frozen=True)
class Graded:
    answer: JobAnswer
    right: bool


@dataclass(eq=False)
class Exercise:
    """One row, with knowledge that does not include it."""

    row: Example
    knowledge: Knowledge
    guess: Guess
    guessed: Graded | None  # none if the examples suggest nothing that passes the job's checks

    @property
    def score(self) -> float:
        """Below 0 if the model is asked whatever the job's setting."""
        return self.guess.score if self.guessed and self.guess.score is not None else -1


class Grader:
    def __init__(self, answerer: Answerer) -> None:
        self.answerer, self._errors = answerer, 0

    async def exercise(self, knowledge: Knowledge, row: Example) -> Exercise:
        await asyncio.sleep(0)  # guessing takes the processor, so keys and an interrupt get their turn here
        guess = knowledge.guess(row.inputs)
        answer = await self.answerer.by_guess(knowledge.shape, row.inputs, guess)
        guessed = Graded(answer, await self.is_right(knowledge, row, answer.outputs)) if answer else None
        return Exercise(row, knowledge, guess, guessed)

    async def by_model(self, exercise: Exercise, advice: Advice, falls_back: bool = True) -> Graded:
        """As in daily use, a failed answer can give way to the guess. One that `is_error` says nothing."""
        shape, row = exercise.knowledge.shape, exercise.row
        answer = await self.answerer.by_model(shape, row.inputs, advice)
        self._errors = self._errors + 1 if answer.is_error else 0
        if self._errors >= _TOO_MANY_ERRORS:
            raise Fault(answer.problem)
        if falls_back:
            answer = or_guess(answer, exercise.guessed.answer if exercise.guessed else None)
        right = not answer.failed and (not shape.checkable or await shape.agree(answer.outputs, row.outputs))
        return Graded(answer, right)

    async def is_right(self, knowledge: Knowledge, row: Example, outputs: Values) -> bool:
        """Free text has many right answers, so there the job's command or rubric decides."""
        if knowledge.shape.checkable:
            return await knowledge.shape.agree(outputs, row.outputs)
        return await self.answerer.passes(knowledge.shape, row.inputs, outputs, Guess())


def can_be_graded(knowledge: Knowledge) -> bool:
    return knowledge.shape.checkable or bool(knowledge.job.command or knowledge.job.rubric)
