import contextlib
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from pathlib import Path

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.events import Event
from reflexion_tui.core.model import Chunk, Message, ModelInfo, Request, Usage
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask


@contextlib.asynccontextmanager
async def fresh_runner(**settings: object) -> AsyncIterator[Runner]:
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner.open(Workspace(Path(folder)), Settings.parse(settings, "the benchmark"))
        async with contextlib.aclosing(runner):
            yield runner


async def play(runner: Runner, tasks: Sequence[JudgedTask]) -> AsyncIterator[Event]:
    run = await runner.start(Sources())
    async for event in runner.play(run, runner.evaluators(tasks)):
        yield event


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def report(measure: str, result: str) -> None:
    print(f"| {measure} | {result} |", flush=True)


class Parrot:
    """A model that takes no time, for measuring all the rest."""

    def __init__(self, reply: str) -> None:
        self.info, self._reply = ModelInfo("parrot", 4096, prefills=False), reply

    async def count(self, messages: Sequence[Message]) -> int:
        return 50

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        yield Chunk(self._reply.replace("SEED", str(request.seed)))
        yield Usage(50, 10)

    async def close(self) -> None:
        pass
