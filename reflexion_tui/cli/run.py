"""`reflexion run`, and the offer of the diffs that a run has found."""

import argparse
import asyncio
import contextlib
import time
from collections.abc import Sequence

from reflexion_tui.cli.apply import AtTheTerminal, offer
from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.opening import get_ready, open_runtime, sources_of
from reflexion_tui.cli.terminal import confirm, note, show
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Summary, TaskFinished
from reflexion_tui.runtime.repairs import accept
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.diffs import is_applied
from reflexion_tui.tasks.repo.evaluator import RepoTask


async def main(args: argparse.Namespace) -> int:
    sources = sources_of(args)
    if not (tasks := sources.load()):
        raise BadInput("name the tasks to run, such as `reflexion run example:code`")
    async with open_runtime(args) as runtime:
        await get_ready(runtime, tasks, args)
        return await carry_out(runtime, await runtime.start(sources), tasks, args.json, args.apply)


async def carry_out(runtime: Runtime, run: int, tasks: Sequence[JudgedTask], json: bool, apply: bool) -> int:
    done = len(runtime.runs.completed(run))
    reporter, started = Reporter(json, len(tasks), done), time.monotonic()
    try:
        async with contextlib.aclosing(
            runtime.play(run, runtime.evaluators(tasks), AtTheTerminal())
        ) as events:
            async for event in events:
                reporter.report(event)
    except asyncio.CancelledError:
        finished = list(runtime.runs.finished(run).values())
        reporter.report(Summary.of(finished, len(tasks), time.monotonic() - started))
        raise
    assert isinstance(event, Summary)
    await offer_diffs(runtime, run, tasks, accepted=apply, quiet=json)
    return Fault.exit_status if event.errors else int(event.solved < event.tasks)


async def offer_diffs(
    runtime: Runtime, run: int, tasks: Sequence[JudgedTask], accepted: bool, quiet: bool
) -> None:
    """A diff that cannot be applied holds up no other, and is an error once all have had their turn."""
    failed = []
    for task, diff in passing_diffs(runtime, run, tasks):
        try:
            if is_applied(diff, task.root):
                note(f"{task.id}: already applied to {task.root}.")
                continue
            if not quiet:
                show(diff)
            if accepted or (not quiet and confirm(f"Apply this to {task.root}?")):
                await accept(runtime, task, diff)
                note(f"{task.id}: applied to {task.root}.")
            else:
                note(f"{task.root} is unchanged; `reflexion runs apply {run}` accepts the diff.")
        except (Fault, BadInput) as error:
            note(f"{task.id}: {error}.")
            failed.append(task.id)
    for finished in proposing(runtime, run, tasks):
        try:
            note(f"{finished.task} would change:")
            await offer(runtime, finished.proposal, finished.changes, accepted, quiet)
        except (Fault, BadInput) as error:
            note(f"{finished.task}: {error}.")
            failed.append(finished.task)
    if failed:
        raise Fault(f"not applied: {', '.join(failed)}; run {'them' if len(failed) > 1 else 'it'} again")


def proposing(runtime: Runtime, run: int, tasks: Sequence[JudgedTask]) -> list[TaskFinished]:
    """The solved tasks whose tools would change something."""
    finished = runtime.runs.finished(run)
    return [finished[task.id] for task in tasks if task.id in finished and finished[task.id].proposal]


def passing_diffs(runtime: Runtime, run: int, tasks: Sequence[JudgedTask]) -> list[tuple[RepoTask, str]]:
    finished = runtime.runs.finished(run)
    return [
        (task, finished[task.id].answer)
        for task in tasks
        if isinstance(task, RepoTask) and task.id in finished and finished[task.id].solved
    ]
