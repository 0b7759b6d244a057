"""Running tasks: putting each one's loop together, a few at a time, as one stream of events."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.context import RunContext, TaskProgress
from reflexion_tui.agent.loop import Loop
from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Event, Summary, TaskFinished
from reflexion_tui.core.lesson import Lesson, Pick, Scope, chosen_tag
from reflexion_tui.core.strategy import Strategy, TrialInput
from reflexion_tui.tasks.judges import without_judges
from reflexion_tui.tasks.kinds import kinds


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
    actor = kinds()[evaluator.task.kind].actor(without_judges(evaluator), client)
    return Loop(actor, evaluator, client)


def _strategy_for(evaluator: Evaluator, client: ModelClient) -> Strategy:
    name = client.run.settings.strategy
    if own_version := kinds()[evaluator.task.kind].strategies.get(name):
        return own_version(without_judges(evaluator), client)
    return strategy_named(name)(evaluator.prompt_spec, client)


_LOOK_AHEAD = 200


async def run_tasks(
    run: RunContext, evaluators: Sequence[Evaluator], done: Sequence[TaskFinished] = ()
) -> AsyncGenerator[Event, None]:
    """Closing the generator cancels the run. `done` counts in the summary of a resumed run."""
    stream: asyncio.Queue[Event | None] = asyncio.Queue()
    started, finished = time.monotonic(), list(done)
    work = asyncio.create_task(_Schedule(run, evaluators, stream.put_nowait, finished).work())
    work.add_done_callback(lambda _: stream.put_nowait(None))
    try:
        while event := await stream.get():
            yield event
        await work
    finally:
        work.cancel()
        await asyncio.wait([work])
    seconds = time.monotonic() - started + sum(task.seconds for task in done)
    yield Summary.of(finished, len(evaluators) + len(done), seconds).but(halted=run.halted)


class _Schedule:
    def __init__(
        self,
        run: RunContext,
        evaluators: Sequence[Evaluator],
        emit: Callable[[Event], None],
        finished: list[TaskFinished],
    ) -> None:
        self._run, self._emit, self._finished = run, emit, finished
        self._unstarted = deque(evaluators)
        self._running: dict[asyncio.Task[TaskFinished], Evaluator] = {}
        self._scouted: set[Scope | None] = {None}
        settings = run.settings
        self._learns = settings.learn and strategy_named(settings.strategy).keeps_lessons_in == "notebook"

    async def work(self) -> None:
        try:
            while self._running or (self._unstarted and not self._run.halted):
                await self._fill_places()
                await self._wait_for_a_place()
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _fill_places(self) -> None:
        while len(self._running) < self._run.settings.parallel and not self._run.halted:
            if not (evaluator := self._next_evaluator()):
                return
            await self._run.hooks.proceed()
            self._unstarted.remove(evaluator)
            self._running[asyncio.create_task(solve_task(self._run, evaluator, self._emit))] = evaluator

    async def _wait_for_a_place(self) -> None:
        await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        for ended in [task for task in self._running if task.done()]:
            self._scouted.add(chosen_tag(self._running.pop(ended).task))
            self._finished.append(ended.result())

    def _next_evaluator(self) -> Evaluator | None:
        """Siblings wait for the first task of their tag, whose lesson may spare each of them a failure."""
        tags = {chosen_tag(each.task) for each in self._running.values()}
        scouting = tags - self._scouted if self._learns else set()
        ahead = itertools.islice(self._unstarted, _LOOK_AHEAD)
        return next((each for each in ahead if chosen_tag(each.task) not in scouting), None)
