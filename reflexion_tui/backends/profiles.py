"""The models that we know of, and those already on this machine."""

import os
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
import psutil
from pydantic import Field

from reflexion_tui.config import Temperature, Workspace
from reflexion_tui.core.schema import Schema
from reflexion_tui.core.text import file_name
from reflexion_tui.files import TOML, bundled, read_toml

Quantisation = Literal["Q4_0", "Q4_K_M", "Q8_0", "F16"]
_SHARE_OF_MEMORY = 0.6  # the rest is for the user's other programs


class Profile(Schema):
    name: str
    about: str = ""
    repo: Annotated[str, Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")]
    file: Annotated[str, Field(pattern=r"^\w[\w./-]*$")] | None = None  # a GGUF; else we convert the repo
    quantisation: Quantisation = "Q4_0"  # the quickest on a CPU
    download_gb: float = 0
    memory_gb: float = 0
    wants_gpu: bool = False
    context: Annotated[int, Field(ge=256)] | None = None
    temperature: Temperature | None = None

    @property
    def path(self) -> Path:
        return cache_folder() / f"{file_name(self.name)}.gguf"


def cache_folder() -> Path:
    return Path(os.environ.get("REFLEXION_CACHE") or platformdirs.user_cache_dir("reflexion")) / "models"


def _folders(workspace: Workspace) -> list[Path]:
    return [bundled("models"), workspace.root / "models"]


def profiles(workspace: Workspace) -> dict[str, Profile]:
    found = {}
    for folder in _folders(workspace):
        for path in sorted(folder.glob(f"*{TOML}")):
            for name, table in read_toml(path).items():
                data = {"name": name, **table} if isinstance(table, dict) else table
                found[name.lower()] = Profile.parse(data, f"{path}, [{name}]")
    return found


def gguf_files(workspace: Workspace) -> dict[str, Path]:
    """By name: files that the user dropped in, then downloads and imports."""
    found: dict[str, Path] = {}
    for folder in [*reversed(_folders(workspace)), cache_folder()]:
        for path in sorted(folder.glob("*.[gG][gG][uU][fF]"), key=lambda path: -path.lstat().st_size):
            found.setdefault(path.stem.lower(), path)
    return found


def recommended(workspace: Workspace, has_gpu: bool) -> list[Profile]:
    """Those that fit this machine, best first."""
    room = psutil.virtual_memory().total / 1e9 * _SHARE_OF_MEMORY
    known = profiles(workspace).values()
    return [each for each in known if each.memory_gb <= room and (has_gpu or not each.wants_gpu)]
