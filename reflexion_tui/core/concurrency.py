"""Working on a few items at once, in their order."""

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many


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
