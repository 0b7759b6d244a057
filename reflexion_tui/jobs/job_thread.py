"""A thread for the app's jobs, since reading rows and guessing take the processor for seconds at a time.

It opens the workspace for itself, as a second process would, so it shares no notebook and no SQLite
connection with the screen. Only the loaded models are shared.
"""

import asyncio
import contextlib
import sys
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from reflexion_tui.config import Settings
from reflexion_tui.core.model import Chunk, Message, Model, Request, Role, Usage
from reflexion_tui.runtime.models import LoadedModels
from reflexion_tui.runtime.runtime import Runtime

if TYPE_CHECKING:
    from reflexion_tui.jobs.actions import JobActions

T = TypeVar("T")
_SWITCH_SECONDS = 0.0005  # at Python's default, the screen waits ten times as long after each system call
_PATIENCE = 5  # seconds, for the work to stop


class JobThread:
    def __init__(self, runtime: Runtime, get_model_ready: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Nothing is started or imported until there is work. `get_model_ready` runs on the caller's loop."""
        self._runtime, self._get_model_ready = runtime, get_model_ready
        self._loop: asyncio.AbstractEventLoop | None = None
        self._actions: JobActions | None = None

    async def run(self, work: "Callable[[JobActions], Awaitable[T]]") -> T:
        """Any callback that the work is given is called on the other thread."""
        callers_loop = asyncio.get_running_loop()

        async def on_the_thread() -> T:
            self._actions = self._actions or self._open(callers_loop)
            self._actions.jobs.runtime.settings = self._runtime.settings
            return await work(self._actions)

        return await _on_loop(self._started(), on_the_thread())

    async def close(self) -> None:
        if loop := self._loop:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(_on_loop(loop, self._wind_up()), _PATIENCE)
                loop.call_soon_threadsafe(loop.stop)  # a thread that is still busy ends with the process

    def _started(self) -> asyncio.AbstractEventLoop:
        if not self._loop:
            sys.setswitchinterval(_SWITCH_SECONDS)
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[self._loop], name="jobs", daemon=True).start()
        return self._loop

    def _open(self, callers_loop: asyncio.AbstractEventLoop) -> "JobActions":
        from reflexion_tui.jobs.actions import JobActions  # it loads numpy, which would hold up the screen

        theirs = self._runtime
        ours = Runtime.open(theirs.workspace, theirs.settings, theirs.consent)
        ours.models = _LentModels(theirs.models, callers_loop)

        async def get_model_ready() -> None:
            await _on_loop(callers_loop, self._get_model_ready())
            ours.settings = theirs.settings

        return JobActions(ours, get_model_ready)

    async def _wind_up(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        if self._actions:
            self._actions.jobs.close()
            await self._actions.jobs.runtime.aclose()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with contextlib.closing(loop):
        loop.run_forever()


def _on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """Runs the work on another thread's loop. Cancelling the future cancels it there."""
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class _LentModels(LoadedModels):
    """The screen's models. Their pipes and sockets belong to the loop that opened them."""

    def __init__(self, owner: LoadedModels, owners_loop: asyncio.AbstractEventLoop) -> None:
        self._owner, self._owners_loop = owner, owners_loop
        self.loaded = {}  # they are the owner's to close

    async def by_role(self, settings: Settings) -> dict[Role, Model]:
        models = await _on_loop(self._owners_loop, self._owner.by_role(settings))
        return {role: _LentModel(model, self._owners_loop) for role, model in models.items()}


class _LentModel:
    def __init__(self, model: Model, owners_loop: asyncio.AbstractEventLoop) -> None:
        self._model, self._owners_loop = model, owners_loop
        self.info = model.info

    async def count(self, messages: Sequence[Message]) -> int:
        return await _on_loop(self._owners_loop, self._model.count(messages))

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        our_loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[Chunk | Usage | None] = asyncio.Queue()

        async def relay() -> None:
            async with contextlib.aclosing(self._model.stream(request)) as reply:
                async for piece in reply:
                    our_loop.call_soon_threadsafe(pieces.put_nowait, piece)

        relaying = _on_loop(self._owners_loop, relay())
        relaying.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while piece := await pieces.get():
                yield piece
            await relaying  # for its error, if it had one
        finally:
            relaying.cancel()

    async def close(self) -> None:
        pass
