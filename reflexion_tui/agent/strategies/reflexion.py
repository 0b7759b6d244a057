"""`reflexion`: after a failure, write a lesson in the notebook, and start afresh with it."""

from collections.abc import Callable, Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.base import BaseStrategy
from reflexion_tui.core.events import LessonMoved
from reflexion_tui.core.lesson import Pick, Scope
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.trial import Trial
from reflexion_tui.core.wording import lesson_id
from reflexion_tui.memory.failures import is_malformed_reply
from reflexion_tui.memory.leaks import leaks


class _Taught(set[str]):
    """The ids of the lessons that a teacher has drafted in this run."""


class Reflexion(BaseStrategy):
    keeps_lessons_in = "notebook"

    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient) -> None:
        super().__init__(task_spec, client)
        self._observed: list[Trial] = []
        self._taught = self.run.shared(_Taught)

    async def first(self) -> TrialInput:
        return TrialInput(self._recall([]), self.client.first_temperature())

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        picks = self._recall(trials)
        if not _is_untried(picks, trials):
            draft = self._borrow(trials) or await self._draft_noting_teacher(trials, picks)
            if draft and (lesson := await self.run.hooks.review(self.progress.task, draft)):
                if lesson_id(lesson) == lesson_id(draft):
                    self._write(lesson, self.reflector.subject(trials))
                else:
                    self._take_from_operator(lesson)
                picks = self._recall(trials)
        trial_input = self.resampling(trials).but(picks=picks)
        if _is_untried(picks, trials):
            # Sampled as a first trial is, so that a pass is the lesson's doing and not luck.
            return trial_input.but(temperature=self.client.first_temperature())
        return trial_input

    def observe(self, trial: Trial) -> None:
        self._observed.append(trial)
        self.progress.report_dropped(self.run.drafts.drop_failed(self.progress.task, self._observed))
        if not trial.verdict.passed:
            self.run.drafts.record(self.progress.task, self._observed)
        elif any(lesson.id in self._taught for lesson in trial.lessons):
            self.progress.taught = True

    def settle(self, refuted: bool) -> None:
        if refuted:
            self.progress.report_dropped(self.run.drafts.refute(self.progress.task, self._observed))
            return
        for lesson in self.run.drafts.record(self.progress.task, self._observed):
            self.progress.emit(
                LessonMoved(**self.progress.where, id=lesson.id, text=lesson.text, scope=str(lesson.scope))
            )

    async def draft(self, trials: Sequence[Trial], picks: Sequence[Pick]) -> str:
        """A rule for the last failure, where the notebook's `picks` have all been tried."""
        return await self.reflector.draft(trials)

    async def _draft_noting_teacher(self, trials: Sequence[Trial], picks: Sequence[Pick]) -> str:
        tokens_before = self.progress.teacher_tokens
        draft = await self.draft(trials, picks)
        is_the_evaluators = any(draft in trial.verdict.rules for trial in trials)
        if self.progress.teacher_tokens > tokens_before and not is_the_evaluators:
            self._taught.add(lesson_id(draft))
        return draft

    def _recall(self, trials: Sequence[Trial]) -> tuple[Pick, ...]:
        """Lessons that were harmless one by one may give the tests away together."""
        picks = self.run.drafts.recall(self.progress.task, trials)
        texts = [pick.lesson.text for pick in picks]
        return tuple(
            pick
            for pick in picks
            if pick.lesson.pinned or not (pick.lesson.learned and leaks(pick.lesson.text, texts, trials))
        )

    def _borrow(self, trials: Sequence[Trial]) -> str:
        draft = self.run.drafts.borrow(self.progress.task, self.reflector.subject(trials))
        return draft if draft and not self.reflector.flaw(draft, trials) else ""

    def is_malformed_reply(self, trial: Trial) -> bool:
        return is_malformed_reply(trial, self.task_spec().statement)

    def _write(self, draft: str, failure: Trial) -> None:
        if self.is_malformed_reply(failure):
            self.run.drafts.hold(self.progress.task, draft, failure)
            self.announce(draft, saved=False)
        else:
            self._announce_kept(draft, self.run.drafts.learn(self.progress.task, draft, failure))

    def _take_from_operator(self, text: str) -> None:
        lesson, obstacle = self.run.drafts.take_from_operator(self.progress.task, text)
        self._announce_kept(lesson.text, obstacle, lesson.scope)

    def _announce_kept(self, text: str, obstacle: str, scope: Scope | None = None) -> None:
        self.announce(text, saved=not obstacle, scope=scope)
        if obstacle and self.run.settings.learn:
            self.progress.notify(f"The lesson is used but not saved: {obstacle}")


def _is_untried(picks: Sequence[Pick], trials: Sequence[Trial]) -> bool:
    """Whether no trial has had just these lessons."""
    ids = {pick.lesson.id for pick in picks}
    return bool(ids) and all(ids != {lesson.id for lesson in trial.lessons} for trial in trials)
