"""The strategies that keep nothing beyond a task, with which `auto` and `reflexion` are compared."""

from collections.abc import Callable, Sequence

from reflexion_tui.agent.actors.one_reply import actor_prompt
from reflexion_tui.agent.client import ModelClient, OutOfTokens
from reflexion_tui.agent.strategies.base import BaseStrategy
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.model import Message
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Trial

_LONGEST_ATTEMPT = 3000  # characters
_FIRST_ROUND = 3  # a reflection and the trial that sees it, in first trials
_GROWTH = 1.25  # of each later round, as the reflections add up
_CRITIQUE = "Without writing a new answer, say briefly what is wrong with that one."
_REVISE = "Now start again and give a better answer."


class Retry(BaseStrategy):
    """`retry`: sample again, and learn nothing. It is the control in every comparison."""

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        return self.resampling(trials)


class Feedback(BaseStrategy):
    """`feedback`: show the last attempt and its verdict, with no reflection."""

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        last = trials[-1]
        return self.resampling(trials).but(attempt=_shown_attempt(last), feedback=last.verdict.feedback)


class Paper(BaseStrategy):
    """`paper`: show the last attempt, its verdict, and the last few free-form reflections on this task."""

    keeps_lessons_in = "window"

    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient) -> None:
        super().__init__(task_spec, client)
        self._reflections: list[Pick] = []

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        last = trials[-1]
        feedback = self.feedback_on(last)
        if text := await self.reflector.reflection(last, feedback):
            self.announce(text, saved=False)
            self._reflections.append(Pick(Lesson(text, unsaved=True), f"reflection on trial {last.number}"))
        window = tuple(self._reflections[-self.run.settings.lessons.window :])
        return self.resampling(trials).but(picks=window, attempt=_shown_attempt(last), feedback=feedback)

    def feedback_on(self, trial: Trial) -> str:
        return trial.verdict.feedback


class ReflectOnly(Paper):
    """`reflect-only`: as `paper`, but blind to every verdict. It uses all its trials and keeps the last."""

    _tokens_before_round = 0

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        """The last attempt is the one that counts, so none is begun that the budget would cut off."""
        spent, budget = self.progress.tokens, self.run.settings.max_tokens
        next_round = (spent - self._tokens_before_round) * (_GROWTH if len(trials) > 1 else _FIRST_ROUND)
        if budget and spent + next_round > budget:
            raise OutOfTokens
        self._tokens_before_round = spent
        return await super().reflect(trials)

    def feedback_on(self, trial: Trial) -> str:
        return ""

    def stops_after(self, trial: Trial) -> bool:
        return False

    def best(self, trials: Sequence[Trial]) -> Trial:
        return trials[-1]


class SelfRefine(BaseStrategy):
    """`self-refine`: the model criticises its last attempt and revises it, in one conversation."""

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        attempt = shorten(trials[-1].trajectory.transcript, _LONGEST_ATTEMPT)
        asked = (Message("assistant", attempt), Message("user", _CRITIQUE))
        conversation = actor_prompt(self.task_spec(), TrialInput(turns=asked), self.run.templates)
        critique = await self.reflector.critique(conversation)
        return self.resampling(trials).but(
            turns=(*asked, Message("assistant", critique), Message("user", _REVISE))
        )


def _shown_attempt(trial: Trial) -> str:
    """Nothing of a trial in steps, whose long trajectory would crowd out the new one."""
    return "" if trial.trajectory.steps else shorten(trial.trajectory.transcript, _LONGEST_ATTEMPT)
