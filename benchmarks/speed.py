"""Our loop beside a plain one on the same model, with the costs outside the model. Run nothing beside it."""

import argparse
import asyncio
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks import baseline, engine, overheads
from benchmarks.common import fresh_runner, play, report
from reflexion_tui.core.events import Event, Replied, Summary, TaskFinished
from reflexion_tui.tasks.code.task import CodeTask
from reflexion_tui.tasks.loading.load import load_tasks

TRIALS, PARALLEL = 2, 4


async def ours(
    model: str, tasks: Sequence[CodeTask], trials: int, parallel: int
) -> tuple[Summary, list[Event]]:
    async with fresh_runner(
        model=model, max_trials=trials, parallel=parallel, reply_tokens=baseline.REPLY_CAP
    ) as runner:
        await engine.ask(await runner.load_models(), "Hello.", 1)  # loading is not timed
        events = [event async for event in play(runner, tasks)]
    assert isinstance(events[-1], Summary) and not events[-1].errors
    return events[-1], events


async def main(gguf: Path, ollama: str, tasks: list[CodeTask]) -> None:
    print("| Measure | Result |\n|---|---|")
    await overheads.main()
    await engine.main(gguf, tasks[0].prompt)

    baseline.chat(ollama, "", "Hello.", 1)
    plain = [baseline.solve(ollama, task, TRIALS) for task in tasks]
    plain_seconds = sum(each.seconds for each in plain)
    report(
        f"The plain loop, {len(tasks)} tasks, {TRIALS} trials",
        f"{plain_seconds:.0f} s, {sum(each.solved for each in plain)} solved",
    )

    def compare(name: str, summary: Summary, theirs: float = plain_seconds) -> None:
        report(
            name,
            f"{theirs / summary.seconds:.1f} times faster: {summary.seconds:.0f} s, {summary.solved} solved",
        )

    compare("Ours, through Ollama", (await ours(f"ollama:{ollama}", tasks, TRIALS, 1))[0])
    baseline.unload(ollama)
    compare(f"Ours, embedded, `--parallel {PARALLEL}`", (await ours(str(gguf), tasks, TRIALS, PARALLEL))[0])

    summary, events = await ours(str(gguf), tasks, TRIALS, 1)
    times = [event.seconds for event in events if isinstance(event, TaskFinished)]
    ratio = statistics.median(theirs.seconds / mine for theirs, mine in zip(plain, times, strict=True))
    report(
        "Ours, embedded, one at a time",
        f"{ratio:.1f} times faster on the median task: {summary.seconds:.0f} s, {summary.solved} solved",
    )
    in_model = sum(event.seconds for event in events if isinstance(event, Replied))
    report("Time outside the model", f"{1 - in_model / summary.seconds:.1%}")
    first_trials = sum(each.first_trial_seconds for each in plain)
    compare(
        "Fixed work: one trial a task, embedded", (await ours(str(gguf), tasks, 1, PARALLEL))[0], first_trials
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("ollama", help="the same file's name on the Ollama server")
    parser.add_argument("humaneval", help="its first tasks are used")
    parser.add_argument("conventions", help="every second task is used")
    parser.add_argument("--each", type=int, default=10, help="how many tasks of each set")
    args = parser.parse_args()
    chosen = [*load_tasks([args.humaneval], args.each), *load_tasks([args.conventions])[::2][: args.each]]
    asyncio.run(
        main(args.gguf.absolute(), args.ollama, [task for task in chosen if isinstance(task, CodeTask)])
    )
