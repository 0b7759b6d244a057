"""Many tasks' loops, as one stream of events."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence

from reflexion_tui.core.events import Event, Summary, TaskFinished
from reflexion_tui.core.harness import Harness
from reflexion_tui.engine.loop import Engine, Loop
from reflexion_tui.engine.strategies import strategy_named

_LOOK_AHEAD = 200


async def run_tasks(
    engine: Engine, harnesses: Sequence[Harness], done: Sequence[TaskFinished] = ()
) -> AsyncGenerator[Event, None]:
    """Closing the generator cancels the run. `done` counts in the summary of a resumed run."""
    stream: asyncio.Queue[Event | None] = asyncio.Queue()
    started, finished = time.monotonic(), list(done)
    work = asyncio.create_task(_schedule(engine, deque(harnesses), stream, finished))
    work.add_done_callback(lambda _: stream.put_nowait(None))
    try:
        while event := await stream.get():
            yield event
        await work
    finally:
        work.cancel()
        await asyncio.wait([work])
    seconds = time.monotonic() - started + sum(task.seconds for task in done)
    yield Summary.of(finished, len(harnesses) + len(done), seconds).but(halted=engine.halted)


async def _schedule(
    engine: Engine, waiting: deque[Harness], stream: asyncio.Queue[Event | None], finished: list[TaskFinished]
) -> None:
    settings = engine.settings
    learns = settings.learn and strategy_named(settings.strategy).reflection == "rule"
    running: dict[asyncio.Task[TaskFinished], Harness] = {}
    scouted: set[tuple[str, ...]] = {()}

    def next_harness() -> Harness | None:
        """Siblings wait for the first task of their tag, whose lesson may spare each of them a failure."""
        scouting = {each.task.tags[:1] for each in running.values()} - scouted if learns else set()
        ahead = (waiting[place] for place in range(min(len(waiting), _LOOK_AHEAD)))
        return next((each for each in ahead if each.task.tags[:1] not in scouting), None)

    try:
        while running or (waiting and not engine.halted):
            while len(running) < settings.parallel and not engine.halted and (harness := next_harness()):
                await engine.steering.proceed()
                waiting.remove(harness)
                running[asyncio.create_task(Loop(engine, harness, stream.put_nowait).run())] = harness
            for ended in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                scouted.add(running.pop(ended).task.tags[:1])
                finished.append(ended.result())
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
