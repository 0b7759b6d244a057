"""`paper`: show the last attempt, its verdict, and the last few free-form reflections on this task."""

from collections.abc import Callable, Sequence

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.plan import Plan
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.caller import Caller
from reflexion_tui.strategies.base import BaseStrategy, shown_attempt


class Paper(BaseStrategy):
    keeps_lessons_in = "window"

    def __init__(self, task_brief: Callable[[], Brief], caller: Caller) -> None:
        super().__init__(task_brief, caller)
        self._reflections: list[Pick] = []

    async def reflect(self, trials: Sequence[Trial]) -> Plan:
        last = trials[-1]
        feedback = self.feedback_on(last)
        if text := await self.reflector.reflection(last, feedback):
            self.announce(text, saved=False)
            self._reflections.append(Pick(Lesson(text, unsaved=True), f"reflection on trial {last.number}"))
        window = tuple(self._reflections[-self.run.settings.lessons.window :])
        return self.resampling(trials).but(picks=window, attempt=shown_attempt(last), feedback=feedback)

    def feedback_on(self, trial: Trial) -> str:
        return trial.verdict.feedback
