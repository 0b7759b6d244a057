"""`auto`: as `reflexion`, but it takes drafts from the evaluator too, and has other remedies."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.reflexion import Reflexion
from reflexion_tui.core.lesson import Pick, chosen_tag
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.rules import is_vague

_HOTTEST = 1.2
_REFLECTED_COST = 2.5  # of a reflection and the trial that tests it, in plain trials


@dataclass(frozen=True)
class Remedy:
    """A way to follow a failure. A task's remedies take turns in proportion to their weights."""

    name: str
    weight: int
    weight_under_a_tag: int  # a tag hints at a rule that no prompt states, which no resampling finds
    change: Callable[[TrialInput], TrialInput] = field(default=lambda trial_input: trial_input, compare=False)


REFLECT = Remedy("reflect", weight=1, weight_under_a_tag=10)  # on small models it tends to be the dearest
RESAMPLE = Remedy("resample", weight=3, weight_under_a_tag=3)


@dataclass
class _ReflectorRecord:
    """What the reflector has done in this run."""

    task_kinds: set[str] = field(default_factory=set)  # on which it has reflected without a tag
    restates_the_evaluator: bool = False  # given a rule that the evaluator states, it only said that again


class Auto(Reflexion):
    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient) -> None:
        super().__init__(task_spec, client)
        self._reflector_record = self.run.shared(_ReflectorRecord)
        self._tried: Counter[Remedy] = Counter()
        self.remedy: Remedy | None = None  # for the next trial
        self._trial_cost = 0  # in tokens

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        trial_input = await super().reflect(trials)
        return self.remedy.change(trial_input) if self.remedy else trial_input

    def observe(self, trial: Trial) -> None:
        self._trial_cost = self._trial_cost or self.progress.tokens
        self.remedy = None
        super().observe(trial)

    def resampling(self, trials: Sequence[Trial]) -> TrialInput:
        """The temperature rises while attempts repeat."""
        trial_input = super().resampling(trials)
        copies = len(trials) - len({trial.trajectory.answer for trial in trials})
        return trial_input.but(
            temperature=max(min(trial_input.temperature + copies / 10, _HOTTEST), trial_input.temperature)
        )

    async def draft(self, trials: Sequence[Trial], picks: Sequence[Pick]) -> str:
        if stated := self._untried_stated_rule(trials):
            self._tried[REFLECT] += 1
            return await self._draft_beside(stated, trials)
        self.remedy = self._choose(self._remedies(self.reflector.subject(trials), picks))
        self._tried[self.remedy] += 1
        return await self.reflector.draft(trials) if self.remedy == REFLECT else ""

    def _choose(self, remedies: Sequence[Remedy]) -> Remedy:
        task = self.progress.task
        if chosen_tag(task):
            return max(remedies, key=lambda each: each.weight_under_a_tag / (1 + self._tried[each]))
        # Tasks may share a rule without a tag, so the first failure of each kind is reflected on.
        if REFLECT in remedies and task.kind not in self._reflector_record.task_kinds:
            self._reflector_record.task_kinds.add(task.kind)
            return REFLECT
        return max(remedies, key=lambda each: each.weight / (1 + self._tried[each]))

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
        examples = failure.verdict.examples
        showing = Remedy(
            "show examples",
            weight=3,
            weight_under_a_tag=6,
            change=lambda trial_input: trial_input.but(examples=examples),
        )
        return [showing] if examples else []

    def _untried_stated_rule(self, trials: Sequence[Trial]) -> str:
        """The earliest, since a poor lesson can hide what the first trial showed."""
        for trial in trials:
            for rule in trial.verdict.rules:
                if not self.reflector.flaw(rule, trials):
                    return rule
        return ""

    async def _draft_beside(self, stated: str, trials: Sequence[Trial]) -> str:
        """The model's own words get one turn. After that the evaluator's rule is the draft."""
        had_its_turn = any(lesson.learned for trial in trials for lesson in trial.lessons)
        if had_its_turn or self._reflector_record.restates_the_evaluator:
            return stated
        draft = await self.reflector.rule(trials, drafts=1)
        if draft and is_vague(draft, beyond=stated):
            self._reflector_record.restates_the_evaluator = True
        return draft or stated
