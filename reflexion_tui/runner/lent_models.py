"""Loaded models, used from another thread. A model's pipes and sockets belong to the loop that opened it."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Coroutine, Sequence
from typing import Any, TypeVar

from reflexion_tui.config import Settings
from reflexion_tui.core.model import Chunk, Message, Model, Request, Role, Usage
from reflexion_tui.runner.models import LoadedModels

T = TypeVar("T")


def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """Runs the work on another thread's loop. Cancelling the future cancels it there."""
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class LentModels(LoadedModels):
    def __init__(self, owner: LoadedModels, owners_loop: asyncio.AbstractEventLoop) -> None:
        self._owner, self._owners_loop = owner, owners_loop
        self.loaded = {}  # they are the owner's to close

    async def by_role(self, settings: Settings) -> dict[Role, Model]:
        models = await on_loop(self._owners_loop, self._owner.by_role(settings))
        return {role: _LentModel(model, self._owners_loop) for role, model in models.items()}


class _LentModel:
    def __init__(self, model: Model, owners_loop: asyncio.AbstractEventLoop) -> None:
        self._model, self._owners_loop = model, owners_loop
        self.info = model.info

    async def count(self, messages: Sequence[Message]) -> int:
        return await on_loop(self._owners_loop, self._model.count(messages))

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        our_loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[Chunk | Usage | None] = asyncio.Queue()

        async def relay() -> None:
            async with contextlib.aclosing(self._model.stream(request)) as reply:
                async for piece in reply:
                    our_loop.call_soon_threadsafe(pieces.put_nowait, piece)

        relaying = on_loop(self._owners_loop, relay())
        relaying.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while piece := await pieces.get():
                yield piece
            await relaying  # for its error, if it had one
        finally:
            relaying.cancel()

    async def close(self) -> None:
        pass
