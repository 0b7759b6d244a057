"""How cost grows with lessons, tasks, the store, a reply and a test's output. It needs no model."""

import asyncio
import json
import random
import re
import statistics
import string
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from itertools import pairwise

from benchmarks.common import Parrot, fresh_runtime, seconds
from benchmarks.overheads import TimedApp
from reflexion_tui.core import events
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.model import Chunk, Request, Usage
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trajectory, Trial, Verdict
from reflexion_tui.memory.drafts import Drafts
from reflexion_tui.memory.notebook import edits
from reflexion_tui.runtime.last_work import TaskWork
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.judges import from_function
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.open import OpenEvaluator

Costs = dict[str, float]  # in seconds, by what was done
_RANDOM = random.Random(0)
_WORDS = ["".join(_RANDOM.choices(string.ascii_lowercase, k=_RANDOM.randint(3, 9))) for _ in range(3000)]


def _sentence() -> str:
    return " ".join(_RANDOM.choices(_WORDS, k=8))


class Learner(Parrot):
    """Writes a new lesson at every failure, and gives its reply only when told the question's own."""

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        prompt = request.messages[-1].content
        number = re.findall(r"Question (\d+)", prompt)[0]
        if "A failed attempt" in prompt:
            yield Chunk(f"Next time, {_sentence()} for number {number}.")
        else:
            yield Chunk(self._reply if f"for number {number}." in prompt else "Answer: no")
        yield Usage(50, 10)


class Trickle(Parrot):
    """Streams its reply five characters at a time."""

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        for start in range(0, len(self._reply), 5):
            yield Chunk(self._reply[start : start + 5])
        yield Usage(50, len(self._reply) // 5)


async def _task_seconds(runtime: Runtime, evaluators: Sequence[Evaluator], solved: int) -> list[float]:
    """Each task's time within one whole run."""
    ends, passes = [time.perf_counter()], 0
    async for event in runtime.play(await runtime.start(Sources()), evaluators):
        if isinstance(event, events.TaskFinished):
            ends.append(time.perf_counter())
            passes += event.solved
    assert passes == solved, "the run did other work than is meant to be timed"
    return [later - earlier for earlier, later in pairwise(ends)]


async def notebook(size: int) -> Costs:
    """All in one scope, which is the worst case; every second lesson is a learned one, with its two notes."""
    notes = (f"  - Went wrong: {_sentence()}\n  - From: t, trial 1\n" * (n % 2) for n in range(size))
    text = "## Tag: all\n\n" + "".join(f"- The function must {_sentence()}.\n{note}" for note in notes)
    task = Task(id="t", prompt=_sentence(), tags=("all",))
    failures = [Trial(1, (), Trajectory(), Verdict.of(False, _sentence())) for _ in range(30)]
    async with fresh_runtime() as runtime:
        runtime.notebook.path.write_text(text)
        load = seconds(runtime.notebook.read)
        memory = Drafts(runtime.variant(runtime.settings.but(learn=False)).memory(), 0)
        index = seconds(lambda: memory.recall(task, []))
        pick = statistics.median(seconds(lambda: memory.recall(task, [failures.pop()])) for _ in range(30))
        add = seconds(lambda: runtime.notebook.edit("add", lambda now: edits.add(now, Lesson("One more."))))
        app = TimedApp(runtime, TaskWork(Sources(), []))
        async with app.run_test(size=(140, 40)) as pilot:
            await pilot.press("3")
            scroll = await app.latency("down", lambda: app.main.notebook.key, 200)
    return {"load": load, "index": index, "pick": pick, "add": add, "scroll at p99": scroll / 1000}


async def tasks(size: int) -> Costs:
    async with fresh_runtime() as runtime:
        file = runtime.workspace.root / "tasks.jsonl"
        records = (
            {"prompt": f"def f(x):\n    '{_sentence()}'", "tests": ["assert f(1) == 2"]} for _ in range(size)
        )
        file.write_text("\n".join(map(json.dumps, records)))
        return {"load": seconds(lambda: runtime.evaluators(load_tasks([str(file)])))}


def _learning_costs(times: Sequence[float]) -> Costs:
    return {"the run": sum(times), "a task of its last tenth": statistics.median(times[-len(times) // 10 :])}


async def learning(size: int) -> Costs:
    """Each question fails once, and leaves a lesson of its own."""
    questions = [parse_task({"id": n, "prompt": f"Question {n}?", "answer": "42"}, "") for n in range(size)]
    async with fresh_runtime(model="learner", strategy="reflexion", max_trials=2) as runtime:
        runtime.models.loaded["learner"] = Learner("Answer: 42")
        times = await _task_seconds(runtime, runtime.evaluators(questions), solved=size)
        assert len(runtime.notebook.read().lessons) == size
    return _learning_costs(times)


async def widening(size: int) -> Costs:
    """The worst case: each task fails in its own way, and its cure joins a tag that all the tasks share."""
    judges = {"a function": from_function(lambda answer: (answer == "Cured.", _sentence()), None)}
    evaluators = [
        OpenEvaluator(Task(id=str(n), prompt=f"Question {n}?", tags=("all",)), judges) for n in range(size)
    ]
    async with fresh_runtime(model="learner", strategy="reflexion", max_trials=10) as runtime:
        runtime.models.loaded["learner"] = Learner("Cured.")
        return _learning_costs(await _task_seconds(runtime, evaluators, solved=size))


async def store(size: int) -> Costs:
    async with fresh_runtime() as runtime:
        run, started = runtime.runs.start("", {}, Parrot("").info, ""), time.perf_counter()
        for number in range(size):
            runtime.runs.add(
                run, events.Judged(task=str(number), status="fail", feedback=_sentence(), signal="", tokens=0)
            )
        write = time.perf_counter() - started
        replay = seconds(lambda: sum(1 for _ in runtime.runs.events(run)))
        listing = seconds(lambda: [runtime.runs.describe(each) for each in runtime.runs.recent()])
    return {"write": write, "replay": replay, "list": listing}


async def reply(size: int) -> Costs:
    text = "\n".join(_sentence() for _ in range(size // 30))[:size] + "\nAnswer: yes"
    async with fresh_runtime(model="trickle", strategy="retry") as runtime:
        runtime.models.loaded["trickle"] = Trickle(text)
        task = parse_task({"id": "long", "prompt": "Well?", "answer": "yes"}, "")
        return {"the run": sum(await _task_seconds(runtime, runtime.evaluators([task]), solved=1))}


async def test_output(size: int) -> Costs:
    """The fix is right, and prints one long line of digits."""
    async with fresh_runtime(model="parrot", strategy="retry") as runtime:
        (repo := runtime.workspace.root / "repo").mkdir()
        (repo / "calc.py").write_text("def add(a, b):\n    return a - b\n")
        (repo / "test_calc.py").write_text(
            "import unittest\nfrom calc import add\n\n\nclass Sums(unittest.TestCase):\n"
            "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"
        )
        fix = f"```python\ndef add(a, b):\n    print('7' * {size})\n    return a + b\n```"
        runtime.models.loaded["parrot"] = Parrot(fix)
        record = {
            "id": "add",
            "prompt": "fix add",
            "repo": str(repo),
            "test": f"{sys.executable} -m unittest",
        }
        return {
            "the run": sum(
                await _task_seconds(runtime, runtime.evaluators([parse_task(record, "")]), solved=1)
            )
        }


_MEASURES: dict[Callable[[int], Awaitable[Costs]], tuple[int, str]] = {
    notebook: (1000, "lessons"),
    tasks: (1000, "tasks"),
    learning: (150, "tasks that each write a lesson"),
    widening: (150, "tasks whose lessons share a tag"),
    store: (10_000, "stored trials"),
    reply: (20_000, "characters of a streamed reply"),
    test_output: (20_000, "characters of a test's output"),
}


async def main(names: Sequence[str]) -> None:
    """A linear cost has a ratio of ten or less, and a quadratic one nears a hundred."""
    print("| Usual size | Cost of | At that size | At ten times | Ratio |\n|---|---|---|---|---|")
    for measure, (size, unit) in _MEASURES.items():
        if names and measure.__name__ not in names:
            continue
        await measure(size // 4)  # so that imports count in neither
        usual, tenfold = await measure(size), await measure(size * 10)
        for name, cost in usual.items():
            times = f"{cost * 1000:,.1f} ms | {tenfold[name] * 1000:,.1f} ms"
            print(f"| {size:,} {unit} | {name} | {times} | {tenfold[name] / cost:.1f} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
