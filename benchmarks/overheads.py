"""What costs time or memory outside the model. It needs no model."""

import asyncio
import os
import pty
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncGenerator, Callable
from typing import cast

import psutil

from benchmarks.common import Parrot, fresh_runtime, play, report, seconds
from reflexion_tui.config import SandboxSettings
from reflexion_tui.core.events import Judged
from reflexion_tui.core.model import Chunk, Request, Usage
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.teaching import Teaching, from_table
from reflexion_tui.runtime.last_work import JobWork, TaskWork
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.runtime.teaching import teach
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tui.app import ReflexionApp
from reflexion_tui.tui.job.screen import JobScreen
from reflexion_tui.tui.main_screen import MainScreen

_TASK = {"id": "one", "prompt": "def f():", "tests": ["assert f() == 1", "assert f() != 2"]}


class Chatterbox(Parrot):
    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        started = time.perf_counter()
        for number in range(request.max_tokens):
            await asyncio.sleep(max(started + number / 500 - time.perf_counter(), 0))
            yield Chunk(f" x{number}" if number % 8 else "\n")
        yield Usage(50, request.max_tokens)


async def verdict() -> None:
    bare = statistics.median(
        seconds(lambda: subprocess.run([sys.executable, "-I", "-c", ""])) for _ in range(30)
    )
    times = []
    sandbox = Sandbox(SandboxSettings(), lambda _: None)
    for _ in range(60):
        started = time.perf_counter()
        await sandbox.examine("def f(): return 1", "f", "", _TASK["tests"])
        times.append(time.perf_counter() - started)
    await sandbox.close()
    ours = statistics.median(times)
    report("A sandboxed Python verdict", f"{ours / bare:.1f} bare interpreter starts ({ours * 1000:.0f} ms)")


async def growth() -> None:
    async with fresh_runtime(model="parrot", strategy="retry", max_trials=10) as runtime:
        runtime.models.loaded["parrot"] = Parrot("def f(): return -SEED")
        tasks = [parse_task({**_TASK, "id": number}, "the benchmark") for number in range(100)]
        sizes = [
            psutil.Process().memory_info().rss / 1e6
            async for event in play(runtime, tasks)
            if isinstance(event, Judged)
        ]
    report(
        f"Our own process, at trials 100, 500 and {len(sizes):,}",
        f"{sizes[99]:.0f}, {sizes[499]:.0f} and {sizes[-1]:.0f} MB",
    )


class TimedApp(ReflexionApp):
    painted: Callable[[], None] | None = None

    def post_display_hook(self) -> None:
        if self.painted:
            self.painted()

    async def latency(self, key: str, effect: Callable[[], object], presses: int) -> float:
        """From a key's arrival to the end of the first frame with its effect, in ms at p99."""
        gaps = random.Random(0)
        times = [await self._press(key, effect, gaps.uniform(0.02, 0.06)) for _ in range(presses)]
        return statistics.quantiles(times, n=100)[98] * 1000

    async def _press(self, key: str, effect: Callable[[], object], delay: float) -> float:
        from textual.events import Key  # after our own package, which configures Textual

        arrival = time.perf_counter() + delay  # if that is in the middle of a frame, the wait counts
        await asyncio.sleep(delay)
        before, shown = effect(), asyncio.Event()
        self.painted = lambda: shown.set() if effect() != before else None
        self.post_message(Key(key, key if len(key) == 1 else None))
        await shown.wait()
        return time.perf_counter() - arrival


async def keys() -> None:
    async with fresh_runtime(model="parrot", strategy="retry", max_trials=999) as runtime:
        runtime.models.loaded["parrot"] = Chatterbox("")
        app = TimedApp(runtime, TaskWork(Sources(), [parse_task(_TASK, "the benchmark")], to_run=("one",)))
        async with app.run_test(size=(140, 40)) as pilot:
            await pilot.press("2")
            screen = cast(MainScreen, app.main)
            while not screen.board.context:  # until tokens flow
                await asyncio.sleep(0.05)
            latency = await app.latency("z", lambda: screen.unfolded, 300)  # it redraws the streaming pane
            report("A key, while 500 tokens a second stream in", f"{latency:.0f} ms at p99")


async def keys_beside_a_job() -> None:
    """The runtime's worker is never idle: it reads the same 20,000 rows again and again."""
    async with fresh_runtime() as runtime:
        rows = "".join(f"request number {number},label{number % 7}\n" for number in range(20_000))
        (file := runtime.workspace.root / "rows.csv").write_text(f"text,label\n{rows}")
        runtime.jobs.files.write(Job(name="rows", inputs=("text",), outputs=("label",)))
        app = TimedApp(runtime, JobWork("rows"))

        async def learn() -> None:
            while True:
                await teach(runtime, from_table(runtime.jobs, Teaching("rows"), file))

        async with app.run_test(size=(140, 40)):
            learning = asyncio.create_task(learn())
            screen = cast(JobScreen, app.main)
            while not (screen.overview and screen.overview.examples):
                await asyncio.sleep(0.05)
            latency = await app.latency("a", lambda: screen.request.typed, 300)
            learning.cancel()
            report("A key in a job's prompt box, while it takes rows in", f"{latency:.0f} ms at p99")


def first_frame() -> float:
    ours, theirs = pty.openpty()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "reflexion_tui", "--model", "absent.gguf"]
        environment = {**os.environ, "COLUMNS": "140", "LINES": "40"}
        started, seen = time.perf_counter(), b""
        with subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder, env=environment
        ) as app:
            os.close(theirs)
            while b"1 Tasks" not in seen:
                seen += os.read(ours, 2**16)
            elapsed = time.perf_counter() - started
            app.kill()
    os.close(ours)
    return elapsed


def cold_ask() -> float:
    """The README's first question, as the median of eleven processes."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*words: str) -> None:
            command = [sys.executable, "-m", "reflexion_tui", *words, "--job", "helpdesk"]
            subprocess.run(command, cwd=folder, capture_output=True, check=True)

        run("learn", "example:helpdesk", "--max-seconds", "0", "--yes")
        return statistics.median(seconds(lambda: run("ask", "The printer upstairs jams")) for _ in range(11))


async def main() -> None:
    await verdict()
    await growth()
    await keys()
    await keys_beside_a_job()
    report("The app's first frame", f"{statistics.median(first_frame() for _ in range(5)):.2f} s")
    report("An `ask` that needs no model, from a cold process", f"{cold_ask():.2f} s")


if __name__ == "__main__":
    asyncio.run(main())
