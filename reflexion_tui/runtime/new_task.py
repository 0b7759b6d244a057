"""A task that the operator types: what its form can offer, and saving it in the workspace."""

import os
import shutil
import tomllib
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import plain_keys
from reflexion_tui.core.text import file_name
from reflexion_tui.files import write_whole
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading.load import load_tasks

_COMMANDS = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "package.json": "npm test"}
_SIGNS = (".git", "pyproject.toml", "setup.py", "tests", "test", *_COMMANDS)
_PYTEST_FILES = ("pytest.ini", "conftest.py", "tests/conftest.py")
_MOST_OFFERED = 10


class SavedTask(NamedTuple):
    task: JudgedTask
    path: Path


def save_task(runtime: Runtime, text: str, taken_ids: Container[str]) -> SavedTask:
    """Nothing is written unless the TOML holds a task that can run."""
    folder = runtime.workspace.root / "tasks"
    try:
        record = {**plain_keys(tomllib.loads(text)), "home": str(folder)}
    except ValueError as error:
        raise BadInput(f"the task is not valid TOML: {error}") from None
    task = parse_task(record, "the task")
    path = folder / f"{file_name(task.id)}.toml"
    if task.id in taken_ids or path.exists():
        raise BadInput(f"the id '{task.id}' is taken; choose another")
    runtime.evaluators([task])
    write_whole(path, text.encode(errors="replace"))
    return SavedTask(load_tasks([str(path)])[0], path)  # as it will be when the app next opens


def repositories_near(workspace: Path) -> list[Path]:
    """The workspace itself, and the folders in it."""
    folders = [workspace, *sorted(path for path in workspace.glob("[!.]*") if os.path.isdir(path))]
    return [folder for folder in folders if _is_repository(folder)][:_MOST_OFFERED]


def likely_test_command(root: Path) -> str:
    """Empty where nothing tells."""
    for name, command in _COMMANDS.items():
        if (root / name).exists():
            return command
    tests = [*root.glob("test*.py"), *root.glob("test*/**/test*.py")]
    if not tests:
        return ""
    python = next(
        (f"{name}/bin/python" for name in (".venv", "venv") if (root / name / "bin/python").exists()), ""
    )
    uses_unittest = all(b"unittest" in file.read_bytes() for file in tests[:20])
    if not uses_unittest or any((root / name).exists() for name in _PYTEST_FILES):
        return "pytest -q" if not python and shutil.which("pytest") else f"{python or 'python3'} -m pytest -q"
    # Discovery goes into a folder of tests only if that is a package.
    folder = tests[0].relative_to(root).parts[0]
    is_found = tests[0].parent == root or (root / folder / "__init__.py").exists()
    return f"{python or 'python3'} -m unittest" + ("" if is_found else f" discover -s {folder}")


def _is_repository(folder: Path) -> bool:
    has_tests = folder.name not in ("test", "tests") and any(folder.glob("test_*.py"))
    return has_tests or any(os.path.exists(folder / name) for name in _SIGNS)
