"""A task's limit on time."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable


class OutOfTime(Exception):
    pass


class Clock:
    """Times one task. While the operator holds the run paused, it stands still."""

    def __init__(self, max_seconds: float | None) -> None:
        self._max_seconds, self._started = max_seconds, time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @contextlib.asynccontextmanager
    async def limit(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._max_seconds) as self._timeout:
                yield
        except TimeoutError:
            if self._timeout.expired():
                raise OutOfTime from None
            raise

    async def stand_still(self, pause: Awaitable[None]) -> None:
        deadline, paused_at = self._timeout.when(), time.monotonic()
        self._timeout.reschedule(None)
        await pause
        paused = time.monotonic() - paused_at
        self._started += paused
        self._timeout.reschedule(None if deadline is None else deadline + paused)
