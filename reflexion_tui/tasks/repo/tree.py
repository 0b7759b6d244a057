"""Scratch copies of the user's repository, and diffs against it."""

import difflib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from reflexion_tui.core.errors import BadInput, Fault

MAX_REPO_MB, MAX_REPO_FILES = 1024, 50_000
_LEFT_OUT = {
    ".git",
    ".hg",
    ".reflexion",
    "__pycache__",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
}
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$|[._](test|spec)\.\w+$"
)


def is_test(name: str) -> bool:
    return bool(_TEST.search(name))


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[str] = []
        self.environments: list[Path] = []  # too big to copy, so linked and read-only
        size = 0
        for folder, folders, files in os.walk(root):
            here = Path(folder)
            linked = [
                name
                for name in folders
                if (here / name).resolve().name == "node_modules" or (here / name / "pyvenv.cfg").exists()
            ]
            self.environments += [here / name for name in linked]
            folders[:] = sorted(
                name
                for name in folders
                if name not in {*_LEFT_OUT, *linked} and not (here / name / "CACHEDIR.TAG").exists()
            )
            for path in (here / name for name in sorted(files) + folders):
                if path.is_symlink() or path.is_file():
                    self.files.append(path.relative_to(root).as_posix())
                    size += path.lstat().st_size
            if size > MAX_REPO_MB * 2**20 or len(self.files) > MAX_REPO_FILES:
                raise BadInput(
                    f"{root} is over the limit of {MAX_REPO_MB} MB or {MAX_REPO_FILES:,} files; "
                    "name a folder in it"
                )

    def copy_to(self, target: Path) -> None:
        for source in (*(self.root / name for name in self.files), *self.environments):
            copy = target / source.relative_to(self.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source in self.environments:
                copy.symlink_to(source)
            else:
                shutil.copy2(source, copy, follow_symlinks=False)

    def read(self, name: str) -> str:
        """With its own line ends. A file that is yet to be written is empty."""
        path = self.root / name
        if not path.resolve().is_relative_to(self.root) or path.is_symlink():
            raise BadInput(f"{name} is a link, or lies outside {self.root}; name a file in it")
        try:
            return path.read_bytes().decode() if path.exists() else ""
        except (OSError, UnicodeError):
            raise BadInput(f"{path} cannot be read as UTF-8 text; name another file") from None

    def diff(self, changed: Mapping[str, str]) -> str:
        lines: list[str] = []
        for name, text in changed.items():
            before, after = (re.findall(r"[^\n]*\n|[^\n]+", each) for each in (self.read(name), text))
            old_name = f"a/{name}" if (self.root / name).exists() else "/dev/null"
            lines += difflib.unified_diff(before, after, old_name, f"b/{name}")
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
        )


def apply_diff(diff: str, root: Path) -> None:
    """All of it or none of it."""
    # With no repository in sight, git runs none of its hooks or filters.
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    try:
        done = subprocess.run(
            ["git", "apply", "--whitespace=nowarn"],
            input=diff.encode(errors="replace"),
            cwd=root,
            env=environment,
            capture_output=True,
        )
    except OSError as error:
        raise Fault(f"cannot run git in {root}: {error.strerror}") from None
    if done.returncode:
        raise Fault(f"the diff no longer fits {root}, which is unchanged; run the task again")
