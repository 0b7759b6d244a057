"""What the next trial sees, by the strategy."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reflexion_tui.config import Settings
from reflexion_tui.core.events import LessonWritten
from reflexion_tui.core.harness import Harness
from reflexion_tui.core.lesson import Lesson, Pick, Scope, lesson_id
from reflexion_tui.core.memory import Memory
from reflexion_tui.core.model import Message
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.actor import Actor, Plan
from reflexion_tui.engine.caller import Caller
from reflexion_tui.engine.reflector import Reflector, is_repeat, is_vague
from reflexion_tui.engine.returns import Failure, Returns, Way
from reflexion_tui.engine.steering import Steering
from reflexion_tui.engine.strategies import Strategy

_CRITIQUE = "Without writing a new answer, say briefly what is wrong with that one."
_REVISE = "Now start again and give a better answer."
_HOTTEST = 1.2
_DRAFTS = 2
_REFLECTED_COST = 2.5  # of a reflection and the trial that tests it, in plain trials


class _Bet(NamedTuple):
    kind: Failure
    way: Way
    tokens_before: int


@dataclass
class Planner:
    harness: Harness
    strategy: Strategy
    settings: Settings
    memory: Memory
    returns: Returns
    steering: Steering
    caller: Caller
    actor: Actor
    reflector: Reflector
    _reflections: list[Pick] = field(default_factory=list)
    _failures: Counter[Way] = field(default_factory=Counter)
    _bet: _Bet | None = None
    _trial_cost: int = 0

    async def plan(self, trials: Sequence[Trial]) -> Plan:
        last, strategy = trials[-1] if trials else None, self.strategy
        picks: Sequence[Pick] = ()
        turns: tuple[Message, ...] = ()
        if strategy.reflection == "rule":
            picks = await self._lessons(trials)
        elif last and strategy.reflection == "free":
            picks = await self._window(last)
        elif last and strategy.reflection == "critique":
            turns = await self._critique(last)
        # A long trajectory would crowd out the new one, so a game shows only its verdict.
        shown = (
            last.trajectory.transcript
            if last and strategy.shows_attempt and not last.trajectory.steps
            else ""
        )
        # A new lesson is tried unblurred by sampling, so that a pass is its doing.
        fresh = not trials or (strategy.reflection == "rule" and _is_new(picks, trials))
        shows_examples = self._bet and self._bet.way == "show examples"
        return Plan(
            picks=tuple(picks),
            temperature=self.caller.first_temperature() if fresh else self._resampling(trials),
            examples=last.verdict.examples if last and shows_examples else (),
            attempt=shorten(shown, 3000),
            feedback=last.verdict.feedback if last and strategy.shows_feedback else "",
            turns=turns,
            likely=last.trajectory.reply if last else "",
        )

    def observe(self, trial: Trial) -> None:
        self._trial_cost = self._trial_cost or self.caller.tokens
        if self._bet:
            kind, way, tokens_before = self._bet
            self.returns.add(kind, way, trial.verdict.passed, self.caller.tokens - tokens_before)
            self._failures[way] += 1
            self._bet = None

    def _resampling(self, trials: Sequence[Trial]) -> float:
        """Its temperature, which `auto` raises while attempts repeat."""
        copies = (
            len(trials) - len({trial.trajectory.answer for trial in trials}) if self.strategy.adaptive else 0
        )
        return max(
            min(self.settings.retry_temperature + copies / 10, _HOTTEST), self.settings.retry_temperature
        )

    async def _lessons(self, trials: Sequence[Trial]) -> Sequence[Pick]:
        task = self.harness.task
        picks = self.memory.recall(task, trials)
        if not trials or _is_new(picks, trials):
            return picks
        failure = trials[-1]
        draft = self.memory.borrow(task, failure)
        if not draft or is_repeat(draft, _tried(trials)):
            diagnosed = self._diagnosed(trials)
            reflects = not self.strategy.adaptive or self._choose(failure, picks, diagnosed) == "reflect"
            draft = await self._draft(trials, diagnosed) if reflects else ""
        if not draft or not (text := await self.steering.review(task, draft)):
            return picks
        obstacle = self.memory.learn(task, text, failure)
        self._announce(text, saved=not obstacle)
        if obstacle and self.settings.learn:
            self.caller.notify(f"The lesson is used but not saved: {obstacle}")
        return self.memory.recall(task, trials)

    def _choose(self, failure: Trial, picks: Sequence[Pick], diagnosed: str) -> Way:
        task = self.harness.task
        kind = Failure(task.kind, task.tags[:1], bool(failure.verdict.rules))
        left = (self.settings.max_tokens or math.inf) - self.caller.tokens
        # A draft must not be proven by a pass that the examples brought.
        on_trial = any(pick.lesson.learned and pick.lesson.scope.kind == "task" for pick in picks)
        open_ways: dict[Way, bool] = {
            "reflect": left >= self._trial_cost * _REFLECTED_COST,
            "show examples": bool(failure.verdict.examples) and not on_trial,
            "resample": True,
        }
        ways = [way for way, is_open in open_ways.items() if is_open]
        way = "reflect" if diagnosed else self.returns.best(kind, ways, self._failures)
        self._bet = _Bet(kind, way, self.caller.tokens)
        return way

    def _diagnosed(self, trials: Sequence[Trial]) -> str:
        """The evaluator's earliest untried rule: a poor lesson can hide what the first trial showed."""
        rules = [rule for trial in trials for rule in trial.verdict.rules if self.strategy.adaptive]
        return next(
            (rule for rule in rules if not is_repeat(rule, _tried(trials)) and not self.memory.refuses(rule)),
            "",
        )

    async def _draft(self, trials: Sequence[Trial], diagnosed: str) -> str:
        failure, tried = trials[-1], _tried(trials)
        if not diagnosed:
            return await self.reflector.rule(failure, tried, self.memory.refuses, _DRAFTS)
        # The model has had its turn once a lesson of its own, from this task or a sibling, has failed.
        if self.returns.restates or any(lesson.learned for trial in trials for lesson in trial.lessons):
            return diagnosed
        draft = await self.reflector.rule(failure, tried, self.memory.refuses, drafts=1)
        self.returns.restates |= bool(draft) and is_vague(draft, beyond=diagnosed)
        return draft or diagnosed

    async def _window(self, last: Trial) -> Sequence[Pick]:
        feedback = last.verdict.feedback if self.strategy.heeds_evaluator else ""
        if text := await self.reflector.reflection(last, feedback):
            self._announce(text, saved=False)
            self._reflections.append(Pick(Lesson(text, unsaved=True), f"reflection on trial {last.number}"))
        return self._reflections[-self.settings.lessons.window :]

    async def _critique(self, last: Trial) -> tuple[Message, ...]:
        turns = (Message("assistant", shorten(last.trajectory.transcript, 3000)), Message("user", _CRITIQUE))
        critique = await self.reflector.critique(self.actor.prompt(Plan(turns=turns)))
        return (*turns, Message("assistant", critique), Message("user", _REVISE))

    def _announce(self, text: str, saved: bool) -> None:
        scope = str(Scope("task", self.harness.task.id))
        self.caller.emit(
            LessonWritten(**self.caller.where, id=lesson_id(text), text=text, scope=scope, saved=saved)
        )


def _tried(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(lesson.text for trial in trials for lesson in trial.lessons))


def _is_new(picks: Sequence[Pick], trials: Sequence[Trial]) -> bool:
    ids = {pick.lesson.id for pick in picks}
    return bool(ids) and all(ids != {lesson.id for lesson in trial.lessons} for trial in trials)
