"""A task that the operator types, saved in the workspace."""

import tomllib
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import plain_keys
from reflexion_tui.core.text import file_name
from reflexion_tui.files import write_whole
from reflexion_tui.runner.runner import Runner
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading.load import load_tasks


class SavedTask(NamedTuple):
    task: JudgedTask
    path: Path


def save_task(runner: Runner, text: str, taken_ids: Container[str]) -> SavedTask:
    """Nothing is written unless the TOML holds a task that can run."""
    folder = runner.workspace.root / "tasks"
    try:
        record = {**plain_keys(tomllib.loads(text)), "folder": str(folder)}
    except ValueError as error:
        raise BadInput(f"the task is not valid TOML: {error}") from None
    task = parse_task(record, "the task")
    path = folder / f"{file_name(task.id)}.toml"
    if task.id in taken_ids or path.exists():
        raise BadInput(f"the id '{task.id}' is taken; choose another")
    runner.evaluators([task])
    write_whole(path, text.encode(errors="replace"))
    return SavedTask(load_tasks([str(path)])[0], path)  # as it will be when the app next opens
