"""Two models that do not fit in memory together take turns, and are swapped once for many tasks."""

import asyncio
from collections import deque

from reflexion_tui.core.model import Model

_LARGEST_BATCH = 16  # tasks; beyond it, a long run would be taught nothing until its end


class Turns:
    """A task waits here for the model that is out of memory. The run's schedule decides when it goes on."""

    def __init__(self, models: tuple[Model, Model] | None = None) -> None:
        """The actor's model comes first. With no pair, no task ever waits."""
        self._loaded = models[0] if models else None
        self._unloaded = models[1] if models else None
        self._actor = self._loaded
        self._for_loaded: deque[asyncio.Event] = deque()
        self._for_unloaded: deque[asyncio.Event] = deque()
        self.arrival = asyncio.Event()  # set when a task begins to wait

    @property
    def waiting(self) -> int:
        return len(self._for_loaded) + len(self._for_unloaded)

    @property
    def takes_new_tasks(self) -> bool:
        return self._loaded is self._actor and self.waiting < _LARGEST_BATCH

    def is_out(self, model: Model) -> bool:
        return model is self._unloaded

    async def wait(self) -> None:
        """Until the model that is out of memory has its turn."""
        self._for_unloaded.append(admitted := asyncio.Event())
        self.arrival.set()
        await admitted.wait()

    def admit(self) -> bool:
        """Let one task go on with the model whose turn it is. False if none waits for that model."""
        if not self._for_loaded:
            return False
        self._for_loaded.popleft().set()
        return True

    async def swap(self) -> None:
        """The other model loads at its next request."""
        assert self._loaded
        await self._loaded.close()
        self._loaded, self._unloaded = self._unloaded, self._loaded
        self._for_loaded, self._for_unloaded = self._for_unloaded, self._for_loaded

    async def end(self) -> None:
        """The next run begins with the actor's turn."""
        if self._loaded is not self._actor:
            await self.swap()
