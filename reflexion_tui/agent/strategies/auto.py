"""`auto`: as `reflexion`, but it takes drafts from the evaluator too, and reflects only where that pays."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.reflexion import Reflexion
from reflexion_tui.agent.strategies.remedies import REFLECT, RESAMPLE, FailureKind, Payoffs, Remedy, showing
from reflexion_tui.core.lesson import Pick, chosen_tag
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.rules import is_vague

_HOTTEST = 1.2
_REFLECTED_COST = 2.5  # of a reflection and the trial that tests it, in plain trials


class _Choice(NamedTuple):
    """A remedy whose trial is yet to be judged."""

    kind: FailureKind
    remedy: Remedy
    tokens_before: int


@dataclass
class _ReflectorRecord:
    restates_diagnoses: bool = False  # given the evaluator's diagnosis, it has only said that again


class Auto(Reflexion):
    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient) -> None:
        super().__init__(task_spec, client)
        self._payoffs = self.run.shared(Payoffs)
        self._reflector_record = self.run.shared(_ReflectorRecord)
        self._tried: Counter[Remedy] = Counter()
        self._choice: _Choice | None = None
        self._trial_cost = 0  # in tokens

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        trial_input = await super().reflect(trials)
        return self._choice.remedy.change(trial_input) if self._choice else trial_input

    def observe(self, trial: Trial) -> None:
        self._trial_cost = self._trial_cost or self.progress.tokens
        if self._choice:
            kind, remedy, tokens_before = self._choice
            self._payoffs.add(kind, remedy, trial.verdict.passed, self.progress.tokens - tokens_before)
            self._tried[remedy] += 1
            self._choice = None
        super().observe(trial)

    def resampling(self, trials: Sequence[Trial]) -> TrialInput:
        """The temperature rises while attempts repeat."""
        trial_input = super().resampling(trials)
        copies = len(trials) - len({trial.trajectory.answer for trial in trials})
        return trial_input.but(
            temperature=max(min(trial_input.temperature + copies / 10, _HOTTEST), trial_input.temperature)
        )

    async def draft(self, trials: Sequence[Trial], picks: Sequence[Pick]) -> str:
        task, failure = self.progress.task, self.reflector.subject(trials)
        diagnosis = self._untried_diagnosis(trials)
        kind = FailureKind(task.kind, chosen_tag(task), bool(failure.verdict.rules))
        remedy = (
            REFLECT if diagnosis else self._payoffs.best(kind, self._remedies(failure, picks), self._tried)
        )
        self._choice = _Choice(kind, remedy, self.progress.tokens)
        if diagnosis:
            return await self._draft_beside(diagnosis, trials)
        return await self.reflector.draft(trials) if remedy == REFLECT else ""

    def _remedies(self, failure: Trial, picks: Sequence[Pick]) -> list[Remedy]:
        """Those that can be used now."""
        remedies: list[Remedy] = []
        tokens_left = (self.run.settings.max_tokens or math.inf) - self.progress.tokens
        if tokens_left >= self._trial_cost * _REFLECTED_COST and not self.is_malformed_reply(failure):
            remedies.append(REFLECT)
        # A draft must not be proven by a pass that an aid brought.
        if not any(pick.lesson.is_draft for pick in picks):
            remedies += self.aids(failure)
        return [*remedies, RESAMPLE]

    def aids(self, failure: Trial) -> list[Remedy]:
        """The remedies that help one trial and leave no lesson. A kind of task may add its own."""
        return [showing(failure.verdict.examples)] if failure.verdict.examples else []

    def _untried_diagnosis(self, trials: Sequence[Trial]) -> str:
        """The earliest, since a poor lesson can hide what the first trial showed."""
        for trial in trials:
            for rule in trial.verdict.rules:
                if not self.reflector.flaw(rule, trials):
                    return rule
        return ""

    async def _draft_beside(self, diagnosis: str, trials: Sequence[Trial]) -> str:
        """The model's own words get one turn. After that the diagnosis is the draft."""
        had_its_turn = any(lesson.learned for trial in trials for lesson in trial.lessons)
        if had_its_turn or self._reflector_record.restates_diagnoses:
            return diagnosis
        draft = await self.reflector.rule(trials, drafts=1)
        if draft and is_vague(draft, beyond=diagnosis):
            self._reflector_record.restates_diagnoses = True
        return draft or diagnosis
