"""Offering and applying the diffs of solved repository tasks."""

import argparse
from collections.abc import Sequence

from reflexion_tui.cli.terminal import confirm, note, show
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.schema import nearest
from reflexion_tui.runtime.repairs import accept
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.store.runs import Run
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.diffs import is_applied
from reflexion_tui.tasks.repo.evaluator import RepoTask


async def apply_repairs(runtime: Runtime, run: Run, args: argparse.Namespace) -> int:
    tasks = Sources.of_plan(run.plan).load()
    known = {*(task.id for task in tasks), *runtime.runs.finished(run.id)}
    if unknown := [name for name in args.tasks if name not in known]:
        names = ", ".join(f"'{name}'" for name in unknown)
        raise BadInput(f"run {run.id} has no task named {names}; {nearest(unknown[0], known)}")
    chosen = [task for task in tasks if not args.tasks or task.id in args.tasks]
    solved = {task.id for task, _ in _diffs(runtime, run.id, chosen)}
    if not (solved or args.tasks):
        raise BadInput(f"run {run.id} solved no repository task, so it has no diff")
    if without := [name for name in args.tasks if name not in solved]:
        note(f"reflexion: run {run.id} has no passing diff for {', '.join(without)}")
    await offer_repairs(runtime, run.id, chosen, accepted=True, quiet=args.json)
    return BadInput.exit_status if without else 0


async def offer_repairs(
    runtime: Runtime, run: int, tasks: Sequence[JudgedTask], accepted: bool, quiet: bool
) -> None:
    """A diff that cannot be applied holds up no other, and is an error once all have had their turn."""
    failed = []
    for task, diff in _diffs(runtime, run, tasks):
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
    if failed:
        raise Fault(f"not applied: {', '.join(failed)}; run {'them' if failed[1:] else 'it'} again")


def _diffs(runtime: Runtime, run: int, tasks: Sequence[JudgedTask]) -> list[tuple[RepoTask, str]]:
    finished = runtime.runs.finished(run)
    return [
        (task, finished[task.id].answer)
        for task in tasks
        if isinstance(task, RepoTask) and task.id in finished and finished[task.id].solved
    ]
