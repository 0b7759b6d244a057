"""Reading and writing the files that users own."""

import contextlib
import gzip
import os
import shutil
import tomllib
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from reflexion_tui.core.errors import BadInput, Fault

MAX_FILE_MB = 256
TOML = ".[tT][oO][mM][lL]"  # for a glob
_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """A top-level file of the checkout, which a wheel carries inside the package."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / name


def decode(data: bytes, where: object) -> tuple[str, str]:
    """The text, and the encoding that it was saved in."""
    from bs4.dammit import UnicodeDammit

    if not data:
        return "", "utf-8"
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise BadInput(f"{where} is not a text file; save it as UTF-8")
    return text, decoded.original_encoding or "utf-8"


def read_bytes(path: Path, max_mb: int = MAX_FILE_MB) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(max_mb * 2**20 + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > max_mb * 2**20:
        raise BadInput(f"{path} is over the limit of {max_mb} MB; split it")
    return data


def read_text(path: Path) -> str:
    """The file's text, with `\\n` for every line end."""
    return decode(read_bytes(path), path)[0].replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply") from None


class _Overtaken(Exception):
    pass


def write_whole(path: Path, data: bytes, only_if: Callable[[], bool] = lambda: True) -> bool:
    """Replace a file in one step. `only_if` is asked at the last moment."""

    def last_look() -> None:
        if not only_if():
            raise _Overtaken

    try:
        with replacement(path, last_look) as file:
            file.write(data)
    except _Overtaken:
        return False
    return True


@contextlib.contextmanager
def replacement(path: Path, last_look: Callable[[], None] = lambda: None) -> Iterator[IO[bytes]]:
    """It takes the path's place once it is whole, so a kill or a full disk leaves the old file."""
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        last_look()
        draft.replace(target)
    except OSError as error:
        raise Fault(f"cannot write {path}: {error.strerror or error}; the file is unchanged") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
