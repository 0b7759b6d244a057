"""Many tasks' loops, as one stream of events."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence

from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Event, Summary, TaskFinished
from reflexion_tui.core.lesson import Scope, chosen_tag
from reflexion_tui.engine.context import RunContext
from reflexion_tui.runner.assembly import solve_task
from reflexion_tui.strategies.registry import strategy_named

_LOOK_AHEAD = 200


async def run_tasks(
    run: RunContext, evaluators: Sequence[Evaluator], done: Sequence[TaskFinished] = ()
) -> AsyncGenerator[Event, None]:
    """Closing the generator cancels the run. `done` counts in the summary of a resumed run."""
    stream: asyncio.Queue[Event | None] = asyncio.Queue()
    started, finished = time.monotonic(), list(done)
    work = asyncio.create_task(_schedule(run, deque(evaluators), stream, finished))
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


async def _schedule(
    run: RunContext,
    waiting: deque[Evaluator],
    stream: asyncio.Queue[Event | None],
    finished: list[TaskFinished],
) -> None:
    settings = run.settings
    learns = settings.learn and strategy_named(settings.strategy).keeps_lessons_in == "notebook"
    running: dict[asyncio.Task[TaskFinished], Evaluator] = {}
    scouted: set[Scope | None] = {None}

    def next_evaluator() -> Evaluator | None:
        """Siblings wait for the first task of their tag, whose lesson may spare each of them a failure."""
        scouting = {chosen_tag(each.task) for each in running.values()} - scouted if learns else set()
        ahead = (waiting[place] for place in range(min(len(waiting), _LOOK_AHEAD)))
        return next((each for each in ahead if chosen_tag(each.task) not in scouting), None)

    try:
        while running or (waiting and not run.halted):
            while len(running) < settings.parallel and not run.halted and (evaluator := next_evaluator()):
                await run.steering.proceed()
                waiting.remove(evaluator)
                running[asyncio.create_task(solve_task(run, evaluator, stream.put_nowait))] = evaluator
            for ended in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                scouted.add(chosen_tag(running.pop(ended).task))
                finished.append(ended.result())
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
