"""Where a run's tasks come from."""

import os
from collections.abc import Collection, Container
from pathlib import Path
from typing import Any, Self

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import Value
from reflexion_tui.runner.identity import KnownTask, identified, known_tasks
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading.load import load_tasks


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
