"""What a strategy needs from long-term memory."""

from collections.abc import Sequence
from typing import Protocol

from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Lesson, Pick, Scope
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trial


class WorkedExamples(Protocol):
    def of(self, task: Task) -> list[Example]:
        """Those in the task's scopes that are not muted, the narrowest scope first."""

    def keep(self, scope: Scope, request: str, solution: str) -> bool:
        """False if nothing can be saved, or that scope has an example of this request, even a muted one."""


class Memory(Protocol):
    def recall(self, task: Task, trials: Sequence[Trial]) -> list[Pick]:
        """The lessons for the next trial, given those so far."""

    def borrow(self, task: Task, failure: Trial) -> str:
        """A lesson that cured a like failure on another task, as a draft for this one."""

    def refuses(self, text: str) -> bool:
        """Whether the operator has deleted or muted these words."""

    def has_failed(self, task: Task, text: str) -> bool:
        """Whether these words were a draft for this task, in this run or an earlier one, and did not help."""

    def learn(self, task: Task, text: str, failure: Trial) -> str:
        """Keep a draft under its task. Returns why it is not in the notebook, if it is not."""

    def hold(self, task: Task, text: str, failure: Trial) -> None:
        """Keep a draft out of the notebook, for its task's next trial alone."""

    def take_from_operator(self, task: Task, text: str) -> tuple[Lesson, str]:
        """Keep the operator's words under the task's tag. Also returns why they are not saved, if so."""

    def record(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        """Note the last trial's outcome, and return the lessons whose scope it widened."""

    def refute(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        """Note that the last trial's pass was false, and drop its drafts. Returns the saved ones."""

    def drop_failed(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        """Drop the drafts whose first trial was the last one and gained nothing. Returns the saved ones."""

    def drop_unproven(self, task: Task) -> list[Lesson]:
        """As a task ends, drop the drafts that were tried and never passed. Returns the saved ones."""
