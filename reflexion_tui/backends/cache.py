"""The folder that holds downloaded and imported models."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from reflexion_tui.core.errors import Fault, ModelFault
from reflexion_tui.core.text import file_name

# The endings of the notes that may lie beside a model.
ORIGIN_NOTE = ".origin"  # its place on the hub
QUANTISATION_NOTE = ".to-quantise"  # what it is to become once the engine is installed
_ELSEWHERE = "set REFLEXION_CACHE to another folder"


class Refused(ModelFault):
    """The hub will not serve this, though it may serve something else."""


def cache_folder() -> Path:
    return Path(os.environ.get("REFLEXION_CACHE") or platformdirs.user_cache_dir("reflexion")) / "models"


def download_folder(repo: str) -> Path:
    return cache_folder() / "downloads" / file_name(repo)


def require_space(size: int, purpose: str) -> None:
    """Refuse before the work, since llama.cpp and a long download are poor at saying that a disk is full."""
    free = shutil.disk_usage(cache_folder()).free
    if free < size:
        raise Fault(
            f"the disk is too full: {purpose} needs {size / 1e9:.1f} GB in {cache_folder()}, and "
            f"{free / 1e9:.1f} GB is free; free some space, or {_ELSEWHERE}"
        )


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Create a folder of the cache, and explain whatever keeps us from writing in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        fix = "free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "correct that"
        raise Fault(f"cannot write to {folder}: {error.strerror or error}; {fix}, or {_ELSEWHERE}") from None


@contextlib.contextmanager
def claimed(name: str) -> Iterator[None]:
    """Keep other processes from making a model of this name."""
    from filelock import FileLock, Timeout  # slow to import

    folder = cache_folder()
    with writing(folder):
        try:
            with FileLock(folder / f"{file_name(name)}.lock", timeout=0, is_singleton=True):
                yield
        except Timeout:
            raise Fault(f"another reflexion is getting {name}; wait for it") from None
