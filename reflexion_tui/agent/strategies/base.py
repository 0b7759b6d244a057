"""What most strategies have in common. A strategy need only add `reflect`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.reflector import Reflector
from reflexion_tui.core.events import LessonWritten
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.trial import Trial
from reflexion_tui.core.wording import lesson_id


class BaseStrategy(ABC):
    """Made anew for each task. It is given the task's prompt spec, and never its tests."""

    # Where its lessons are kept. A comparison varies only the memory that an arm has.
    keeps_lessons_in: ClassVar[Literal["notebook", "window"] | None] = None

    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient) -> None:
        self.task_spec, self.client = task_spec, client
        self.run, self.progress = client.run, client.progress
        self.reflector = Reflector(task_spec, client)

    async def first(self) -> TrialInput:
        return TrialInput(temperature=self.client.first_temperature())

    def observe(self, trial: Trial) -> None:  # noqa: B027
        """Most strategies read all that they need from the trials."""

    def stops_after(self, trial: Trial) -> bool:
        return trial.verdict.passed

    @abstractmethod
    async def reflect(self, trials: Sequence[Trial]) -> TrialInput: ...

    def best(self, trials: Sequence[Trial]) -> Trial:
        return max(trials, key=lambda trial: (trial.verdict.passed, trial.verdict.score))

    def settle(self, refuted: bool) -> None:  # noqa: B027
        """Most strategies keep nothing of a pass."""

    def resampling(self, trials: Sequence[Trial]) -> TrialInput:
        """The bare task again, sampled so that the reply can differ. Other plans add to this one."""
        return TrialInput(temperature=self.run.settings.retry_temperature, likely=trials[-1].trajectory.reply)

    def announce(self, lesson: str, saved: bool, scope: Scope | None = None) -> None:
        place = str(scope or Scope("task", self.progress.task.id))
        self.progress.emit(
            LessonWritten(**self.progress.where, id=lesson_id(lesson), text=lesson, scope=place, saved=saved)
        )
