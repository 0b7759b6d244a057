"""Work on several things at once: a run's tasks, as one stream of events, and items that keep their order."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from reflexion_tui.agent.context import RunContext
from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Event, Summary, TaskFinished
from reflexion_tui.core.lesson import Scope, chosen_tag
from reflexion_tui.runtime.assembly import solve_task

T = TypeVar("T")
R = TypeVar("R")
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
        self._running: dict[asyncio.Task[TaskFinished], Evaluator] = {}  # those that wait for a turn too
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
            await self._run.turns.end()

    async def _fill_places(self) -> None:
        """A task that waits for a model's turn takes up no place. The turn changes when every task waits."""
        turns = self._run.turns
        while len(self._running) - turns.waiting < self._run.settings.parallel:
            if turns.admit():
                continue
            if turns.takes_new_tasks and not self._run.halted and (evaluator := self._next_evaluator()):
                await self._run.hooks.proceed()
                self._unstarted.remove(evaluator)
                self._running[asyncio.create_task(solve_task(self._run, evaluator, self._emit))] = evaluator
            elif turns.waiting == len(self._running) > 0:
                await turns.swap()
            else:
                break
        turns.arrival.clear()

    async def _wait_for_a_place(self) -> None:
        arrival = asyncio.create_task(self._run.turns.arrival.wait())
        try:
            await asyncio.wait([arrival, *self._running], return_when=asyncio.FIRST_COMPLETED)
        finally:
            arrival.cancel()
        for ended in [task for task in self._running if task.done()]:
            self._scouted.add(chosen_tag(self._running.pop(ended).task))
            self._finished.append(ended.result())

    def _next_evaluator(self) -> Evaluator | None:
        """Siblings wait for the first task of their tag, whose lesson may spare each of them a failure."""
        tags = {chosen_tag(each.task) for each in self._running.values()}
        scouting = tags - self._scouted if self._learns else set()
        ahead = itertools.islice(self._unstarted, _LOOK_AHEAD)
        return next((each for each in ahead if chosen_tag(each.task) not in scouting), None)


async def in_order(
    work: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int
) -> AsyncGenerator[tuple[T, R], None]:
    """Works on a few items at once, and never reads further ahead. Closing it cancels the rest."""
    waiting = iter(items)
    running: deque[tuple[T, asyncio.Future[R]]] = deque()
    try:
        while True:
            for item in itertools.islice(waiting, at_once - len(running)):
                running.append((item, asyncio.ensure_future(work(item))))
            if not running:
                return
            result = await running[0][1]
            yield running.popleft()[0], result
    finally:
        for _, future in running:
            future.cancel()
        await asyncio.gather(*(future for _, future in running), return_exceptions=True)
