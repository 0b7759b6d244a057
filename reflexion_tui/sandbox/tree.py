"""The user's repository or other folder, and scratch copies of it."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from reflexion_tui.core.errors import BadInput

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
_LARGEST_TEXT = 2**20


def copy_as_it_is(source: Path, copy: Path) -> None:
    shutil.copy2(source, copy, follow_symlinks=False)


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[str] = []
        self.folders: list[str] = []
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
                elif path.is_dir():
                    self.folders.append(path.relative_to(root).as_posix())
            if size > MAX_REPO_MB * 2**20 or len(self.files) > MAX_REPO_FILES:
                raise BadInput(
                    f"{root} is over the limit of {MAX_REPO_MB} MB or {MAX_REPO_FILES:,} files; "
                    "name a folder in it"
                )

    @functools.cached_property
    def import_folders(self) -> list[str]:
        """Where Python finds the repository's packages, with those that are installed as editable."""
        listings = (file for each in self.environments for file in each.glob("lib/*/site-packages/*.pth"))
        paths = (Path(line) for file in listings for line in file.read_text(errors="replace").splitlines())
        inside = (path.relative_to(self.root).as_posix() for path in paths if path.is_relative_to(self.root))
        return list(dict.fromkeys([".", "src", *inside]))

    def copy_to(self, target: Path, copy_file: Callable[[Path, Path], object] = copy_as_it_is) -> None:
        for name in self.folders:
            (target / name).mkdir(parents=True, exist_ok=True)
        for source in (*(self.root / name for name in self.files), *self.environments):
            copy = target / source.relative_to(self.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source not in self.environments:
                copy_file(source, copy)
            elif (source / "pyvenv.cfg").exists():
                copy.symlink_to(source)
            else:
                self._link_packages(source, copy, target)

    def _link_packages(self, source: Path, copy: Path, target: Path) -> None:
        """Into a real folder, where tools keep their caches. A workspace's package must lead to the copy."""
        copy.mkdir()
        for entry in source.iterdir():
            if entry.is_dir() and (entry.name == ".bin" or entry.name.startswith("@")):
                self._link_packages(entry, copy / entry.name, target)
            elif not (entry.is_dir() and entry.name.startswith(".")):
                real = Path(os.path.realpath(entry))
                is_own = (
                    real.is_relative_to(self.root) and "node_modules" not in real.relative_to(self.root).parts
                )
                (copy / entry.name).symlink_to(target / real.relative_to(self.root) if is_own else entry)

    def read(self, name: str) -> str:
        """With its own line ends. A file that is yet to be written is empty."""
        path = self.root / name
        if not path.resolve().is_relative_to(self.root) or path.is_symlink():
            raise BadInput(f"{name} is a link, or lies outside {self.root}; name a file in it")
        try:
            return path.read_bytes().decode() if path.exists() else ""
        except (OSError, UnicodeError):
            raise BadInput(f"{path} cannot be read as UTF-8 text; name another file") from None

    def peek(self, name: str) -> str:
        """For searching: empty where `read` would refuse, and for a very large file."""
        with contextlib.suppress(BadInput, OSError):
            if (self.root / name).stat().st_size < _LARGEST_TEXT:
                return self.read(name)
        return ""
