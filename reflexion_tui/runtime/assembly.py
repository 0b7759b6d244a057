"""Putting one task's loop together."""

from collections.abc import Callable, Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.context import RunContext, TaskProgress
from reflexion_tui.agent.loop import Loop
from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Event, TaskFinished
from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.strategy import Strategy, TrialInput
from reflexion_tui.tasks.judges import without_judges
from reflexion_tui.tasks.kinds import KINDS


async def solve_task(run: RunContext, evaluator: Evaluator, emit: Callable[[Event], None]) -> TaskFinished:
    client = ModelClient(run, TaskProgress(evaluator.task, emit, run.settings.seed))
    return await _loop_for(evaluator, client).solve(_strategy_for(evaluator, client))


async def sample_task(run: RunContext, evaluator: Evaluator, lessons: Sequence[Lesson], sample: int) -> bool:
    """Whether one trial with just these lessons solves the task. Samples are numbered from 0."""
    client = ModelClient(run, TaskProgress(evaluator.task, lambda _: None, run.settings.seed))
    # Only one sample of a task may be greedy: a second would be a copy, and no new evidence.
    temperature = run.settings.retry_temperature if sample else client.first_temperature()
    trial_input = TrialInput(tuple(Pick(lesson, "") for lesson in lessons), temperature)
    return await _loop_for(evaluator, client).sample(trial_input, sample + 1)


def _loop_for(evaluator: Evaluator, client: ModelClient) -> Loop:
    actor = KINDS[evaluator.task.kind].actor(without_judges(evaluator), client)
    return Loop(actor, evaluator, client)


def _strategy_for(evaluator: Evaluator, client: ModelClient) -> Strategy:
    name = client.run.settings.strategy
    if own_version := KINDS[evaluator.task.kind].strategies.get(name):
        return own_version(without_judges(evaluator), client)
    return strategy_named(name)(evaluator.prompt_spec, client)
