"""How cost grows with the notebook, the task file and the store. It needs no model."""

import asyncio
import json
import random
import statistics
import string
import time

from benchmarks.common import Parrot, fresh_runner, report, seconds
from benchmarks.overheads import TimedApp
from reflexion_tui.core import events
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trajectory, Trial
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.learning.memory import NotebookMemory
from reflexion_tui.notebook import edits
from reflexion_tui.runner.sources import Sources
from reflexion_tui.tasks.loading.load import load_tasks

_RANDOM = random.Random(0)
_WORDS = ["".join(_RANDOM.choices(string.ascii_lowercase, k=_RANDOM.randint(3, 9))) for _ in range(3000)]


def _sentence() -> str:
    return " ".join(_RANDOM.choices(_WORDS, k=8))


async def notebook(size: int) -> None:
    """All in one scope, which is the worst case; every second lesson is a learned one, with its two notes."""
    notes = (f"  - Went wrong: {_sentence()}\n  - From: t, trial 1\n" * (n % 2) for n in range(size))
    text = "## Tag: all\n\n" + "".join(f"- The function must {_sentence()}.\n{note}" for note in notes)
    task = Task(id="t", prompt=_sentence(), tags=("all",))
    failures = [Trial(1, (), Trajectory(), Verdict.of(False, _sentence())) for _ in range(30)]
    async with fresh_runner() as runner:
        runner.notebook.path.write_text(text)
        load = seconds(runner.notebook.read)
        memory = NotebookMemory(runner.notebook, runner.ledger(), runner.settings.but(learn=False), 0)
        index = seconds(lambda: memory.recall(task, []))
        pick = statistics.median(seconds(lambda: memory.recall(task, [failures.pop()])) for _ in range(30))
        add = seconds(lambda: runner.notebook.edit("add", lambda now: edits.add(now, Lesson("One more."))))
        app = TimedApp(runner, Sources(), [])
        async with app.run_test(size=(140, 40)) as pilot:
            await pilot.press("3")
            scroll = await app.latency("down", lambda: app.main.notebook.key, 200)
    costs = (
        f"load {load:.2f} s, index {index:.2f} s, pick {pick * 1000:.1f} ms, add {add:.2f} s, scroll "
        f"{scroll:.0f} ms at p99"
    )
    report(f"{size:,} lessons", costs)


async def tasks(size: int) -> None:
    async with fresh_runner() as runner:
        file = runner.workspace.root / "tasks.jsonl"
        records = (
            {"prompt": f"def f(x):\n    '{_sentence()}'", "tests": ["assert f(1) == 2"]} for _ in range(size)
        )
        file.write_text("\n".join(map(json.dumps, records)))
        report(f"{size:,} tasks", f"load {seconds(lambda: runner.evaluators(load_tasks([str(file)]))):.2f} s")


async def store(size: int) -> None:
    async with fresh_runner() as runner:
        run, started = runner.runs.start("", {}, Parrot("").info, ""), time.perf_counter()
        for number in range(size):
            runner.runs.add(
                run, events.Judged(task=str(number), status="fail", feedback=_sentence(), signal="", tokens=0)
            )
        write = time.perf_counter() - started
        replay = seconds(lambda: sum(1 for _ in runner.runs.events(run)))
        listing = seconds(lambda: [runner.runs.describe(each) for each in runner.runs.recent()])
    report(
        f"{size:,} stored trials", f"write {write:.2f} s, replay {replay:.2f} s, list {listing * 1000:.1f} ms"
    )


async def main() -> None:
    print("| Size | Cost |\n|---|---|")
    for measure, usual in ((notebook, 1000), (tasks, 1000), (store, 10_000)):
        await measure(usual)
        await measure(usual * 10)


if __name__ == "__main__":
    asyncio.run(main())
