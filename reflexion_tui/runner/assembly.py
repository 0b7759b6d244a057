"""Putting one task's loop together."""

from collections.abc import Callable, Sequence

from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Event, TaskFinished
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.plan import Plan, Strategy
from reflexion_tui.engine.caller import Caller
from reflexion_tui.engine.context import RunContext, TaskProgress
from reflexion_tui.engine.loop import Loop
from reflexion_tui.strategies.registry import strategy_named
from reflexion_tui.tasks.judges import without_judges
from reflexion_tui.tasks.kinds import KINDS


async def solve_task(run: RunContext, evaluator: Evaluator, emit: Callable[[Event], None]) -> TaskFinished:
    caller = Caller(run, TaskProgress(evaluator.task, emit, run.settings.seed))
    return await _loop_for(evaluator, caller).solve(_strategy_for(evaluator, caller))


async def sample_task(run: RunContext, evaluator: Evaluator, lessons: Sequence[Lesson], sample: int) -> bool:
    """Whether one trial with just these lessons solves the task. Samples are numbered from 0."""
    caller = Caller(run, TaskProgress(evaluator.task, lambda _: None, run.settings.seed))
    # Only one sample of a task may be greedy: a second would be a copy, and no new evidence.
    temperature = run.settings.retry_temperature if sample else caller.first_temperature()
    plan = Plan(tuple(Pick(lesson, "") for lesson in lessons), temperature)
    return await _loop_for(evaluator, caller).sample(plan, sample + 1)


def _loop_for(evaluator: Evaluator, caller: Caller) -> Loop:
    actor = KINDS[evaluator.task.kind].actor(without_judges(evaluator), caller)
    return Loop(actor, evaluator, caller)


def _strategy_for(evaluator: Evaluator, caller: Caller) -> Strategy:
    name = caller.run.settings.strategy
    if own_version := KINDS[evaluator.task.kind].strategies.get(name):
        return own_version(without_judges(evaluator), caller)
    return strategy_named(name)(evaluator.brief, caller)
