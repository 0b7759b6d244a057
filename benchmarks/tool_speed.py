"""Taught requests beside a plain loop that makes one call at a time. Run it in the taught workspace."""

import argparse
import asyncio
import contextlib
import re
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import baseline
from benchmarks.batched_rate import Meter, nearness
from benchmarks.common import report
from reflexion_tui.agent.context import UserHooks
from reflexion_tui.config import Workspace
from reflexion_tui.runtime.answering import Answerer
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.tool_job import ToolJob
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.tools.evaluator import ToolsTask
from reflexion_tui.tasks.tools.steps import Step, opened, run_step, trajectory_of
from reflexion_tui.tools.programs import COLUMNS, nearest_examples

_INSTRUCTIONS = """Carry out the request with these functions:

{tools}

Reply with one call at a time, and you will get its result. Reply "Done" once the request is carried out.
{context}"""
_MOST_CALLS, _REPLY_CAP = 6, 120


class Result(NamedTuple):
    seconds: float
    is_right: bool


async def plain_loop(runtime: Runtime, task: ToolsTask, ollama: str) -> Result:
    """Only the model is timed. Our nearest example is shown as calls and their results."""
    job = ToolJob.of_task(runtime, task)
    evaluator = job.evaluator(task.prompt)
    [example] = nearest_examples(task.prompt, runtime.memory().examples(task, COLUMNS), 1)
    async with job.dry_run() as run:
        tools = "\n".join(tool.declaration for tool in run.tools.values())
        turns = [("system", _INSTRUCTIONS.format(tools=tools, context=task.context)), ("user", example.text)]
        for call in (await run.run(example.outputs[0], evaluator.today)).calls:
            turns += [("assistant", call.code), ("user", call.outcome)]
    turns += [("assistant", "Done"), ("user", task.prompt)]
    seconds, steps = 0.0, list[Step]()
    async with opened(evaluator, lambda _: None, 1, UserHooks()) as run:
        for _ in range(_MOST_CALLS):
            started = time.perf_counter()
            reply = baseline.converse(ollama, turns, _REPLY_CAP)
            seconds += time.perf_counter() - started
            if not (code := re.search(r"\w+\(.*\)", reply)):
                break
            steps.append(await run_step(evaluator, run, code[0]))
            output = steps[-1].output
            result = output.error or "\n".join(call.outcome for call in output.calls)
            turns += [("assistant", code[0]), ("user", result)]
        steps.append(await run_step(evaluator, run, "pass"))  # only the end state counts, not a last error
        trajectory = await trajectory_of(evaluator, run, steps, "")
    async with Answerer(runtime).client(task) as client:
        return Result(seconds, (await evaluator.evaluate(trajectory, client)).passed)


async def ours(runtime: Runtime, task: ToolsTask) -> Result:
    """All of it is timed, with the tools and the judge."""
    started = time.perf_counter()
    answer = await ToolJob.of_task(runtime, task).answer(task.prompt, lambda _: None)
    return Result(time.perf_counter() - started, not answer.problem)


async def main(gguf: Path, ollama: str, tasks: Sequence[ToolsTask]) -> None:
    workspace = Workspace.current()
    settings = workspace.settings().but(model=str(gguf), learn=False, max_trials=1)
    async with contextlib.aclosing(Runtime.open(workspace, settings)) as runtime:
        first, *rest = tasks  # the first is not timed, since each side then reads the list of tools
        await ours(runtime, first)
        await plain_loop(runtime, first, ollama)
        meter, timed = Meter(await runtime.load_models()), []
        for task in rest:
            timed.append((await ours(runtime, task), await plain_loop(runtime, task, ollama)))
            report(task.prompt, " against ".join(f"{each.seconds:.1f} s" for each in timed[-1]))
    baseline.unload(ollama)
    mine, theirs = (sum(each.seconds for each in side) for side in zip(*timed, strict=True))
    report(f"{len(timed)} taught requests", f"{theirs / mine:.1f} times faster than its {theirs:.0f} s")
    median = statistics.median(plain.seconds / own.seconds for own, plain in timed)
    report("The same, on the median request", f"{median:.1f} times faster")
    right = (str(sum(each.is_right for each in side)) for side in zip(*timed, strict=True))
    report("Right", " against ".join(right))
    report("Against llama.cpp alone", nearness(str(gguf), meter.read, meter.written, mine))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("ollama", help="the same file's name on the Ollama server")
    parser.add_argument("tasks", help="their first tag is the job that was taught")
    parser.add_argument("--count", type=int, default=21, help="how many of them are run")
    args = parser.parse_args()
    chosen = [task for task in load_tasks([args.tasks], args.count) if isinstance(task, ToolsTask)]
    asyncio.run(main(args.gguf.absolute(), args.ollama, chosen))
