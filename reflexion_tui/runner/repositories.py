"""What a form can offer for a repository task: the repositories at hand, and how their tests may be run."""

import os
import shutil
from pathlib import Path

_COMMANDS = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "package.json": "npm test"}
_SIGNS = (".git", "pyproject.toml", "setup.py", "tests", "test", *_COMMANDS)
_PYTEST_FILES = ("pytest.ini", "conftest.py", "tests/conftest.py")
_MOST_OFFERED = 10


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
