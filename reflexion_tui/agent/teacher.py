"""The teacher: a stronger model, which drafts a lesson where the actor's own model has failed to."""

from collections.abc import Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.reflector import Reflector
from reflexion_tui.core.trial import Trial
from reflexion_tui.core.wording import lesson_id

_OWN_TRIALS = 2  # the first, and one with the actor's own remedy
_MOST_CALLS = 2  # for one task


class _Taught:
    """The ids of the lessons that the teacher has drafted in this run."""

    def __init__(self) -> None:
        self.ids: set[str] = set()


class Teacher:
    """It only drafts. Like any draft, its lesson stays only if the actor's model then passes with it."""

    def __init__(self, reflector: Reflector, client: ModelClient) -> None:
        self._reflector, self._progress = reflector, client.progress
        self._taught = client.run.shared(_Taught)
        has_teacher = client.run.models["reflector"] is not client.run.models["actor"]
        self._calls_left = _MOST_CALLS if has_teacher else 0

    def is_due(self, trials: Sequence[Trial]) -> bool:
        return self._calls_left > 0 and len(trials) >= _OWN_TRIALS

    async def draft(self, trials: Sequence[Trial]) -> str:
        self._calls_left -= 1
        self._progress.notify("Asking the teacher.")
        tokens_before = self._progress.tokens
        try:
            draft = await self._reflector.draft(trials)
        finally:
            self._progress.teacher_tokens += self._progress.tokens - tokens_before
        self._taught.ids.add(lesson_id(draft))
        return draft

    def observe(self, trial: Trial) -> None:
        if trial.verdict.passed and any(lesson.id in self._taught.ids for lesson in trial.lessons):
            self._progress.taught = True
