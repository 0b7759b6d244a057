"""Accepting a repair, unless it clashes with one that has been accepted before."""

import contextlib
from collections.abc import Iterator

from reflexion_tui.core.errors import Fault, ReflexionError
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.repo.diffs import apply_diff, is_applied, updates_of
from reflexion_tui.tasks.repo.evaluator import RepoEvaluator, RepoTask


async def accept(runtime: Runtime, task: RepoTask, diff: str, passed: bool = True) -> None:
    """Each repair was judged alone, so its tests and those of the applied ones first run on all together."""
    updates = updates_of(diff, task.root)
    earlier = {(each.root, each.test): each for each in _applied_near(runtime, task)}
    if earlier and passed:
        earlier[task.root, task.test] = task
    for each in earlier.values():
        [evaluator] = runtime.evaluators([each.without_further_judges()])
        assert isinstance(evaluator, RepoEvaluator)
        if failure := await evaluator.failure_with(updates, may_fail_already=each is not task):
            rival = "a repair" if each is task else f"the repair of {each.id}"
            raise Fault(f"the diff clashes with {rival} that is applied already: {failure}")
    apply_diff(diff, task.root)


def _applied_near(runtime: Runtime, task: RepoTask) -> Iterator[RepoTask]:
    """The solved tasks, of any run, whose diffs stand in the same folder, or in one above or below it."""
    for run in runtime.runs.recent():
        finished = runtime.runs.finished(run.id).values()
        diffs = {
            each.task: each.answer for each in finished if each.solved and each.answer.startswith("--- ")
        }
        try:
            others = Sources.of_plan(run.plan).load() if diffs else []
        except ReflexionError:  # its task file is gone
            continue
        for other in others:
            if not (isinstance(other, RepoTask) and other.id in diffs):
                continue
            if other.root.is_relative_to(task.root) or task.root.is_relative_to(other.root):
                with contextlib.suppress(Fault):  # its lines have been changed since
                    if is_applied(diffs[other.id], other.root):
                        yield other
