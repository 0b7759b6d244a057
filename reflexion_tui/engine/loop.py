"""The Reflexion loop: act, judge, reflect, and try again afresh."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from reflexion_tui.config import Settings
from reflexion_tui.core import events
from reflexion_tui.core.errors import ModelFault, ReflexionError
from reflexion_tui.core.harness import Harness
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.memory import Memory
from reflexion_tui.core.model import Model, Role
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.engine.actor import Actor, Plan
from reflexion_tui.engine.caller import Caller, OutOfTokens
from reflexion_tui.engine.planner import Planner
from reflexion_tui.engine.prompts import Templates
from reflexion_tui.engine.reflector import Reflector
from reflexion_tui.engine.returns import Returns
from reflexion_tui.engine.steering import Steering
from reflexion_tui.engine.strategies import strategy_named


@dataclass
class Engine:
    """What the tasks of one run share."""

    models: Mapping[Role, Model]
    memory: Memory
    settings: Settings
    templates: Templates
    steering: Steering = field(default_factory=Steering)
    returns: Returns = field(default_factory=Returns)
    halted: bool = False  # a model is gone, so no further task can run


class Loop:
    """One task's trials."""

    def __init__(self, engine: Engine, harness: Harness, emit: Callable[[events.Event], None]) -> None:
        self._engine, self._harness, self._emit = engine, harness, emit
        self._strategy = strategy_named(engine.settings.strategy)
        self._caller = caller = Caller(harness.task, engine.models, engine.settings, engine.steering, emit)
        self._actor = Actor(harness, caller, engine.templates)
        self._planner = Planner(
            *(harness, self._strategy, engine.settings, engine.memory, engine.returns, engine.steering),
            *(caller, self._actor, Reflector(harness, caller, engine.templates)),
        )
        self._trials: list[Trial] = []
        self._paused_seconds = 0.0

    async def run(self) -> events.TaskFinished:
        settings, started = self._engine.settings, time.monotonic()
        self._emit(events.TaskStarted(**self._caller.where, max_trials=settings.max_trials))
        kept = hidden = None
        try:
            ending = await self._within_budget()
            if kept := self._kept():
                hidden = await self._harness.grade(kept.trajectory)
        except Exception as error:
            ending, kept = "error", self._kept()
            self._engine.halted |= isinstance(error, ModelFault)
            known = isinstance(error, ReflexionError)
            self._report(
                Verdict(status="error", feedback=str(error) if known else f"{type(error).__name__}: {error}")
            )
        finished = events.TaskFinished(
            task=self._harness.task.id,
            solved=self._solves(kept, hidden) and ending != "error",
            trials=max(len(self._trials), self._caller.trial if ending == "error" else 0),
            tokens=self._caller.tokens,
            seconds=round(time.monotonic() - started - self._paused_seconds, 3),
            ended_by=ending,
            signal=self._harness.signal,
            kept_trial=kept.number if kept else 0,
            kept_passed=bool(kept and kept.verdict.passed),
            hidden_passed=hidden.passed if hidden else None,
            answer=kept.trajectory.answer if kept else "",
        )
        self._emit(finished)
        return finished

    async def _within_budget(self) -> events.Ending:
        try:
            async with asyncio.timeout(self._engine.settings.max_seconds) as clock:
                await self._harness.prepare(self._caller)
                while len(self._trials) < self._engine.settings.max_trials:
                    if self._trials:
                        await self._pause(clock)
                    trial = await self._trial(await self._planner.plan(self._trials), len(self._trials) + 1)
                    self._learn(trial)
                    if trial.verdict.passed and self._strategy.heeds_evaluator:
                        return "pass"
        except OutOfTokens:
            return "tokens"
        except TimeoutError:
            if not clock.expired():
                raise
            return "seconds"
        return "trials"

    async def sample(self, lessons: Sequence[Lesson], number: int) -> bool:
        """Whether one trial with these lessons solves the task. Nothing is learned from it."""
        await self._harness.prepare(self._caller)
        # Only one sample of a task may be greedy: a second would be a copy, and no new evidence.
        temperature = self._engine.settings.retry_temperature if number else self._caller.first_temperature()
        trial = await self._trial(Plan(tuple(Pick(each, "") for each in lessons), temperature), number + 1)
        return self._solves(trial, await self._harness.grade(trial.trajectory))

    def _solves(self, trial: Trial | None, hidden: Verdict | None) -> bool:
        passed = bool(trial and trial.verdict.passed)
        return hidden.passed and (passed or self._harness.stand_in) if hidden else passed

    async def _trial(self, plan: Plan, number: int) -> Trial:
        caller = self._caller
        caller.trial = number
        used = tuple(
            events.UsedLesson(id=pick.lesson.id, text=pick.lesson.text, why=pick.why) for pick in plan.picks
        )
        self._emit(
            events.TrialStarted(
                **caller.where,
                lessons=used,
                examples=plan.examples,
                seed=caller.seed(),
                temperature=plan.temperature,
            )
        )
        trajectory, sent = await self._actor.act(plan)
        self._emit(events.Attempted(**caller.where, trajectory=trajectory))
        copies = [each for each in self._trials if each.trajectory.answer == trajectory.answer]
        verdict = (
            copies[-1].verdict
            if copies and self._harness.repeatable
            else await self._harness.judge(trajectory, caller)
        )
        if verdict.status == "error":
            raise ReflexionError(verdict.feedback)
        self._report(verdict)
        self._trials.append(Trial(number, tuple(pick.lesson for pick in sent), trajectory, verdict))
        return self._trials[-1]

    def _learn(self, trial: Trial) -> None:
        self._planner.observe(trial)
        if self._strategy.reflection == "rule":
            for lesson in self._engine.memory.record(self._harness.task, trial):
                self._emit(
                    events.LessonMoved(
                        **self._caller.where, id=lesson.id, text=lesson.text, scope=str(lesson.scope)
                    )
                )

    def _kept(self) -> Trial | None:
        if not self._strategy.heeds_evaluator:
            return self._trials[-1] if self._trials else None
        return max(self._trials, key=lambda trial: (trial.verdict.passed, trial.verdict.score), default=None)

    def _report(self, verdict: Verdict) -> None:
        """An error between trials counts against the next, so that each trial has one verdict."""
        where = {**self._caller.where, "trial": len(self._trials) + 1, "tokens": self._caller.tokens}
        self._emit(events.Judged(**where, **dict(verdict), signal=self._harness.signal))

    async def _pause(self, clock: asyncio.Timeout) -> None:
        """The operator's time is not the task's."""
        deadline, started = clock.when(), time.monotonic()
        clock.reschedule(None)
        await self._engine.steering.proceed()
        self._paused_seconds += (paused := time.monotonic() - started)
        clock.reschedule(deadline and deadline + paused)
