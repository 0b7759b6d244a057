"""Where a run's tasks come from."""

import os
from pathlib import Path
from typing import Any, Self

from reflexion_tui.core.schema import Value
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading.load import load_tasks


class Sources(Value):
    """It is stored with the run, so that the run can be resumed."""

    files: tuple[str, ...] = ()
    typed: tuple[dict[str, Any], ...] = ()  # tasks that have no file
    limit: int | None = None
    only: tuple[str, ...] = ()

    @classmethod
    def of_plan(cls, plan: dict[str, Any]) -> Self:
        """Those of a stored run."""
        return cls(**plan.get("sources", {}))

    def load(self) -> list[JudgedTask]:
        tasks = [*load_tasks(self.files, self.limit), *(parse_task(each, "the task") for each in self.typed)]
        only = set(self.only)
        return [task for task in tasks if not only or task.id in only]

    @property
    def label(self) -> str:
        return ", ".join(
            [*(Path(file).name for file in self.files), *(str(each["id"]) for each in self.typed)]
        )

    def anchored(self) -> Self:
        """With paths that lead to the same files from any folder."""
        return self.but(
            files=tuple(os.path.abspath(each) if os.path.exists(each) else each for each in self.files)
        )
