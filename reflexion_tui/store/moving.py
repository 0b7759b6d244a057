"""Finding a run's files again after its workspace has been moved or copied."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The keys of a plan, at any depth, whose values are paths, or commands that may hold paths.
_PATHS = {"files", "folder", "repo", "notebook", "python", "model", "reflector_model", "judge_model"}
_COMMANDS = {"test", "command"}


def spellings(root: Path) -> list[str]:
    """A path within the workspace may be given through a link, or not."""
    return list(dict.fromkeys([str(root.absolute()), os.path.abspath(root), os.path.realpath(root)]))


def relocated(plan: dict[str, Any], root: Path) -> dict[str, Any]:
    """The plan, with the paths that lay in its workspace leading into `root`."""
    here = os.path.abspath(root)
    if "workspace" not in plan:
        return dict(_with_paths(plan, lambda path: _sought_in(root, path)))
    if plan["workspace"] == spellings(root):
        return plan
    old_roots = "|".join(map(re.escape, sorted(plan["workspace"], key=len, reverse=True)))

    def moved(path: str) -> str:
        return re.sub(rf"^(?:{old_roots})(?=/|$)", lambda _: here, path)

    def moved_within(command: str) -> str:
        return re.sub(rf"(?<![\w./-])(?:{old_roots})(?![\w.-])", lambda _: here, command)

    return dict(_with_paths(_with_paths(plan, moved), moved_within, _COMMANDS))


def _sought_in(root: Path, path: str) -> str:
    """An older plan does not name its workspace, so a lost path is sought by its longest ending."""
    if not os.path.isabs(path) or os.path.exists(path):
        return path
    parts = Path(path).parts
    endings = (os.path.abspath(root.joinpath(*parts[start:])) for start in range(1, len(parts)))
    return next(filter(os.path.exists, endings), path)


def _with_paths(value: Any, change: Callable[[str], str], keys: set[str] = _PATHS, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_paths(item, change, keys, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, change, keys, key) for item in value]
    return change(value) if isinstance(value, str) and key in keys else value
