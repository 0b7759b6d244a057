"""Offering and applying the diffs of solved repository tasks."""

import argparse
from collections.abc import Sequence

from reflexion_tui.cli.terminal import confirm, note, show
from reflexion_tui.core.errors import BadInput
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.sources import Sources
from reflexion_tui.store.runs import Run
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.evaluator import RepoTask
from reflexion_tui.tasks.repo.tree import apply_diff


def apply_stored(runner: Runner, run: Run, args: argparse.Namespace) -> int:
    tasks = [task for task in Sources.of_plan(run.plan).load() if not args.tasks or task.id in args.tasks]
    if not offer_diffs(runner, run.id, tasks, accepted=True, quiet=args.json):
        raise BadInput(f"run {run.id} solved no repository task, so it has no diff")
    return 0


def offer_diffs(runner: Runner, run: int, tasks: Sequence[JudgedTask], accepted: bool, quiet: bool) -> int:
    """Returns how many there were."""
    finished = runner.runs.finished(run)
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
