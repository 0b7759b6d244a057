"""Where a run's tasks come from, and knowing them again later."""

import hashlib
import json
import os
from collections import defaultdict, deque
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import Value
from reflexion_tui.core.task import Task
from reflexion_tui.store.runs import Run, Runs
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task

_NOT_CONTENT = {"id", "tags", "suite", "home"}
_RUNS_READ = 200


class KnownTask(NamedTuple):
    """A task by its content, since an id such as a row's number can pass to another task."""

    id: str
    digest: str


class Sources(Value):
    """It is stored with the run, so that the run can be resumed."""

    files: tuple[str, ...] = ()
    typed: tuple[dict[str, Any], ...] = ()  # tasks that have no file
    limit: int | None = None
    only: tuple[str, ...] = ()
    known: tuple[KnownTask, ...] = ()  # the run's tasks as they were; the files may have changed since

    @classmethod
    def of_plan(cls, plan: dict[str, Any]) -> Self:
        """Those of a stored run."""
        return cls(**plan.get("sources", {}))

    def load(self, editable: Container[str] = ()) -> list[JudgedTask]:
        """A known id leads only to the task that had it, unless it is `editable`."""
        from reflexion_tui.tasks.loading.load import load_tasks  # slow to import, and jobs do without it

        tasks = identified(load_tasks(self.files, self.limit), self.known, editable)
        tasks += (parse_task(each, "the task") for each in self.typed)
        only = set(self.only)
        return [task for task in tasks if not only or task.id in only]

    def load_to_resume(self, finished: Collection[str]) -> list[JudgedTask]:
        """Tasks may have been added, reordered or mended, but the finished ones must be as they were."""
        tasks = self.load(editable={each.id for each in self.known}.difference(finished))
        present = {task.id for task in tasks}
        if lost := [name for name in finished if name not in present]:
            raise BadInput(
                f"the finished task '{lost[0]}' has changed or left {self.label or 'the run'}; "
                "put it back as it was, or start a new run"
            )
        return tasks

    def load_unchanged(self) -> list[JudgedTask]:
        """Exactly the known tasks, in the order that they had."""
        tasks = {task.id: task for task in self.load()}
        order = [each.id for each in self.known] or list(tasks)
        if differing := sorted(tasks.keys() ^ order):
            raise BadInput(
                f"{self.label} has changed at the task '{differing[0]}', and every arm must get the same "
                "tasks; put it back as it was, or start a new comparison"
            )
        return [tasks[name] for name in order]

    @property
    def label(self) -> str:
        return ", ".join(
            [*(Path(file).name for file in self.files), *(str(each["id"]) for each in self.typed)]
        )

    def pinned(self) -> Self:
        """Anchored, and knowing its tasks as they are now."""
        return self.anchored().but(known=known_tasks(self.load()))

    def anchored(self) -> Self:
        """With paths that lead to the same files from any folder."""
        return self.but(
            files=tuple(os.path.abspath(each) if os.path.exists(each) else each for each in self.files)
        )


def known_tasks(tasks: Iterable[Task]) -> tuple[KnownTask, ...]:
    return tuple(KnownTask(task.id, _digest(task)) for task in tasks)


def identified(
    tasks: Sequence[JudgedTask], known: Sequence[KnownTask], editable: Container[str] = ()
) -> list[JudgedTask]:
    """Each known task under the id that it had. No other task gets such an id, unless that is `editable`."""
    if not known:
        return list(tasks)
    present = known_tasks(tasks)
    in_place = set(present) & set(known)
    elsewhere: dict[str, deque[str]] = defaultdict(deque)
    for each in known:
        if each not in in_place:
            elsewhere[each.digest].append(each.id)
    recognised: dict[str, str] = {}  # from the id now to the id then
    for each in present:
        if each in in_place:
            recognised[each.id] = each.id
        elif elsewhere[each.digest]:
            recognised[each.id] = elsewhere[each.digest].popleft()
    taken = {each.id for each in known if each.id not in editable} | set(recognised.values())

    def id_of(task: JudgedTask) -> str:
        if task.id in recognised:
            return recognised[task.id]
        name = task.id
        while name in taken:
            name += " (new)"
        taken.add(name)
        return name

    return [task.but(id=id_of(task)) for task in tasks]


def _digest(task: Task) -> str:
    # Defaults are left out, so that a key added in a later release changes no digest.
    content = task.model_dump(exclude=_NOT_CONTENT, exclude_defaults=True)
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def runs_of(runs: Runs, tasks: Sequence[JudgedTask]) -> Iterator[tuple[Run, set[str]]]:
    """Earlier runs, latest first, each with the ids of those tasks that it had as they are now."""
    present = set(known_tasks(tasks))
    for run in runs.recent(_RUNS_READ):
        sources = Sources.of_plan(run.plan)
        # A run notes its tasks' content only if it read them from files.
        known = sources.known if sources.files else known_tasks(sources.load())
        if names := {task.id for task in known if task in present}:
            yield run, names
