"""A taught job beside a plain loop that makes one call at a time. Run it in the workspace of the job."""

import argparse
import asyncio
import contextlib
import re
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import baseline
from benchmarks.common import report
from benchmarks.engine import ask
from reflexion_tui.config import Workspace
from reflexion_tui.core.example import Example
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.tool_job import ToolJob
from reflexion_tui.tasks.loading.load import load_tasks

_INSTRUCTIONS = """Carry out the request with these functions:

{tools}

Reply with one call at a time, and you will get its result. Reply "Done" once the request is carried out.
{context}"""
_MOST_CALLS, _REPLY_CAP = 6, 120


async def plain_loop(job: ToolJob, ollama: str, request: str, example: Example) -> tuple[float, int]:
    """The seconds that the model took, and its replies. The example is shown as calls and their results."""
    evaluator = job.evaluator(request)
    async with job.dry_run() as run:
        tools = "\n".join(tool.declaration for tool in run.tools.values())
        turns = [("system", _INSTRUCTIONS.format(tools=tools, context=evaluator.task.context))]
        turns.append(("user", example.text))
        for call in (await run.run(example.outputs[0], evaluator.today)).calls:
            turns += [("assistant", call.code), ("user", call.outcome)]
    turns += [("assistant", "Done"), ("user", request)]
    seconds = list[float]()
    async with job.dry_run() as run:
        for _ in range(_MOST_CALLS):
            started = time.perf_counter()
            reply = baseline.converse(ollama, turns, _REPLY_CAP)
            seconds.append(time.perf_counter() - started)
            if not (code := re.search(r"\w+\(.*\)", reply)):
                break
            output = await run.run(code[0], evaluator.today)
            result = output.error or "\n".join(call.outcome for call in output.calls)
            turns += [("assistant", code[0]), ("user", result)]
    return sum(seconds), len(seconds)


async def main(gguf: Path, ollama: str, name: str, requests: Sequence[str]) -> None:
    """The first request is not timed, since each side then reads the list of tools."""
    workspace = Workspace.current()
    settings = workspace.settings().but(model=str(gguf), learn=False)
    ours, theirs = list[float](), list[float]()
    async with contextlib.aclosing(Runtime.open(workspace, settings)) as runtime:
        job = ToolJob(runtime, runtime.jobs.files.read(name))
        await ask(await runtime.load_models(), "Hello.", 1)
        for request in requests:
            started = time.perf_counter()
            answer = await job.answer(request, lambda _: None)
            if answer.source == "model" and answer.examples:
                ours.append(time.perf_counter() - started)
                seconds, count = await plain_loop(job, ollama, request, answer.examples[0])
                theirs.append(seconds)
                report(request, f"{ours[-1]:.1f} s against {seconds:.1f} s, in {count} replies")
    baseline.unload(ollama)
    report(
        f"{len(ours) - 1} taught requests",
        f"{sum(theirs[1:]) / sum(ours[1:]):.1f} times faster than its {sum(theirs[1:]):.0f} s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("ollama", help="the same file's name on the Ollama server")
    parser.add_argument("job")
    parser.add_argument("tasks", help="their prompts are the requests")
    parser.add_argument("--every", type=int, default=4, help="every so many of them are timed")
    args = parser.parse_args()
    prompts = [task.prompt for task in load_tasks([args.tasks])[:: args.every]]
    asyncio.run(main(args.gguf.absolute(), args.ollama, args.job, prompts))
