"""`reflexion run`."""

import argparse
import asyncio
import contextlib
import time
from collections.abc import Sequence

from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.opening import get_ready, open_bench, sources_of
from reflexion_tui.cli.terminal import confirm, note, show
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Summary
from reflexion_tui.tasks.evaluators import JudgedTask
from reflexion_tui.tasks.repo.harness import RepoTask
from reflexion_tui.tasks.repo.tree import apply_diff
from reflexion_tui.wiring import Bench


async def main(args: argparse.Namespace) -> int:
    sources = sources_of(args)
    if not (tasks := sources.load()):
        raise BadInput("name the tasks to run, such as `reflexion run example:code`")
    async with open_bench(args) as bench:
        await get_ready(bench, tasks, args)
        run = await bench.begin(sources.label, {"sources": sources.anchored().model_dump()}, bench.settings)
        status = await carry_out(bench, run, tasks, args.json)
        offer_diffs(bench, run, tasks, accepted=args.apply, quiet=args.json)
        return status


async def carry_out(bench: Bench, run: int, tasks: Sequence[JudgedTask], json: bool) -> int:
    done = sum(task.ended_by != "error" for task in bench.runs.finished(run).values())
    reporter, started = Reporter(json, len(tasks), done), time.monotonic()
    try:
        async with contextlib.aclosing(bench.play(run, bench.harnesses(tasks), bench.settings)) as events:
            async for event in events:
                reporter.report(event)
    except asyncio.CancelledError:
        reporter.report(
            Summary.of(list(bench.runs.finished(run).values()), len(tasks), time.monotonic() - started)
        )
        raise
    assert isinstance(event, Summary)
    return Fault.exit_status if event.errors else int(event.solved < event.tasks)


def offer_diffs(bench: Bench, run: int, tasks: Sequence[JudgedTask], accepted: bool, quiet: bool) -> int:
    """Returns how many there were."""
    finished = bench.runs.finished(run)
    solved = [
        task
        for task in tasks
        if isinstance(task, RepoTask) and task.id in finished and finished[task.id].solved
    ]
    for task in solved:
        if not quiet:
            show(finished[task.id].answer)
        if accepted or (not quiet and confirm(f"Apply this to {task.root}?")):
            apply_diff(finished[task.id].answer, task.root)
            note(f"Applied to {task.root}.")
        else:
            note(f"{task.root} is unchanged; `reflexion runs apply {run}` accepts the diff.")
    return len(solved)
