"""A task's limit on time, and its allowance in a comparison."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Allowance:
    """What the other arms of a comparison had for a task: so many trials, and so many tokens."""

    trials: int
    tokens: int

    def ends_after(self, trials: int, tokens: int, last_trial_tokens: int) -> bool:
        """Asked between trials, so that no estimate of a prompt's size can cut one short."""
        return trials >= self.trials and tokens + last_trial_tokens > self.tokens


class Clock:
    """Times one task. It stands still while the run is paused."""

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
