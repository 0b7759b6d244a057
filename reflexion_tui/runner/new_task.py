"""A task that the operator types, saved in the workspace."""

import tomllib
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import plain_keys
from reflexion_tui.core.text import file_name
from reflexion_tui.files import write_whole
from reflexion_tui.runner.runner import Runner
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task


class SavedTask(NamedTuple):
    task: JudgedTask
    record: dict[str, Any]  # for `Sources.typed`
    path: Path


def save_task(runner: Runner, text: str, taken_ids: Container[str]) -> SavedTask:
    """Nothing is written unless the TOML holds a task that can run."""
    root = runner.workspace.root
    try:
        record = {**plain_keys(tomllib.loads(text)), "folder": str(root)}
    except ValueError as error:
        raise BadInput(f"the task is not valid TOML: {error}") from None
    task = parse_task(record, "the task")
    path = root / "tasks" / f"{file_name(task.id)}.toml"
    if task.id in taken_ids or path.exists():
        raise BadInput(f"the id '{task.id}' is taken; choose another")
    runner.evaluators([task])
    write_whole(path, text.encode(errors="replace"))
    return SavedTask(task, record, path)
