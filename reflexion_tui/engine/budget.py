"""A task's limit on time."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable


class OutOfTime(Exception):
    pass


class Clock:
    """Times one task. It stands still while the run is paused, or the task waits for a model's turn."""

    def __init__(self, max_seconds: float | None) -> None:
        self._max_seconds, self._started = max_seconds, time.monotonic()
        self._timeout: asyncio.Timeout | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @contextlib.asynccontextmanager
    async def limit(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._max_seconds) as timeout:
                self._timeout = timeout
                yield
        except TimeoutError:
            if timeout.expired():
                raise OutOfTime from None
            raise
        finally:
            self._timeout = None

    async def stand_still(self, pause: Awaitable[None]) -> None:
        if not self._timeout:
            await pause
            return
        deadline, paused_at = self._timeout.when(), time.monotonic()
        self._timeout.reschedule(None)
        await pause
        paused = time.monotonic() - paused_at
        self._started += paused
        self._timeout.reschedule(None if deadline is None else deadline + paused)
