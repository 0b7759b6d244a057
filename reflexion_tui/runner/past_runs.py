"""What earlier runs did with the tasks that are open now."""

from collections.abc import Iterator, Sequence

from reflexion_tui.runner.identity import known_tasks
from reflexion_tui.runner.sources import Sources
from reflexion_tui.store.runs import Run, Runs
from reflexion_tui.tasks.judges import JudgedTask

_RUNS_READ = 200


def runs_of(runs: Runs, tasks: Sequence[JudgedTask]) -> Iterator[tuple[Run, set[str]]]:
    """Latest first, each with the ids of those tasks that it had as they are now."""
    present = set(known_tasks(tasks))
    for run in runs.recent(_RUNS_READ):
        sources = Sources.of_plan(run.plan)
        # A run notes its tasks' content only if it read them from files.
        known = sources.known if sources.files else known_tasks(sources.load())
        if names := {task.id for task in known if task in present}:
            yield run, names
