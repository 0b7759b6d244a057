import contextlib
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from pathlib import Path

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.events import Event
from reflexion_tui.core.model import Chunk, Message, ModelInfo, Request, Usage
from reflexion_tui.runtime.findings import practice_lines
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.practice import DEFAULT_SECONDS, practise
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask


@contextlib.asynccontextmanager
async def fresh_runtime(**settings: object) -> AsyncIterator[Runtime]:
    with tempfile.TemporaryDirectory() as folder:
        runtime = Runtime.open(Workspace(Path(folder)), Settings.parse(settings, "the benchmark"))
        async with contextlib.aclosing(runtime):
            yield runtime


async def play(runtime: Runtime, tasks: Sequence[JudgedTask]) -> AsyncIterator[Event]:
    run = await runtime.start(Sources())
    async for event in runtime.play(run, runtime.evaluators(tasks)):
        yield event


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def report(measure: str, result: str) -> None:
    print(f"| {measure} | {result} |", flush=True)


async def report_practice(job: OpenJob, limit: float = DEFAULT_SECONDS) -> None:
    started = time.perf_counter()
    lines = practice_lines(await practise(job, limit))
    report(f"{job.name}, {time.perf_counter() - started:.0f} s of practice", " ".join(lines))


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
