"""Reading and writing the files that users own."""

import contextlib
import fcntl
import gzip
import os
import shutil
import tomllib
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.text_encoding import BYTE_ORDER_MARK, encoding_of, mixed_encodings

MAX_FILE_MB = 256
TOML = ".[tT][oO][mM][lL]"  # for a glob
_PACKAGE = Path(__file__).parent
EXAMPLES = _PACKAGE / "examples"
_DRAFT = ".reflexion.tmp"


def bundled(name: str) -> Path:
    """A top-level file of the checkout, which a wheel carries inside the package."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / name


def decode(data: bytes, where: object) -> tuple[str, str]:
    """The text, less any byte order mark, and the encoding that it was saved in."""
    encoding = encoding_of(data, where)
    try:
        return data.decode(encoding).removeprefix(BYTE_ORDER_MARK), encoding
    except UnicodeError:
        raise mixed_encodings(where) from None


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_of(path: Path) -> str:
    """Such as `.csv`, for `rows.CSV.gz` too."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_bytes(path: Path, max_mb: int = MAX_FILE_MB) -> bytes:
    with reading(path) as file:
        data = file.read(max_mb * 2**20 + 1)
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


class Destination:
    """A file that the operator has named for a result. Make it before the work, which it may refuse."""

    def __init__(self, path: Path) -> None:
        self.path, self.existed = path, path.exists()
        if self.existed and not path.is_file():
            raise BadInput(f"{path} is {'a folder' if path.is_dir() else 'not a plain file'}; name a file")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise BadInput(f"cannot write {path}: {folder} is not a folder that you may write in")

    def refuse_if_taken(self) -> None:
        """Nobody has agreed to replace a file that came during the work."""
        if not self.existed and self.path.exists():
            raise BadInput(f"{self.path} was created meanwhile, and is unchanged; name another file")

    def write(self, text: str) -> None:
        with replacement(self.path, self.refuse_if_taken) as file:
            file.write(text.encode(errors="replace"))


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
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        with _draft_of(target) as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, file.name)
            yield file
            file.flush()
            os.fsync(file.fileno())
            last_look()
            Path(file.name).replace(target)
    except OSError as error:
        raise Fault(f"cannot write {path}: {error.strerror or error}; the file is unchanged") from None


@contextlib.contextmanager
def _draft_of(target: Path) -> Iterator[IO[bytes]]:
    """A temporary file, which is locked for as long as its writer lives."""
    while True:
        draft = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}{_DRAFT}")
        try:
            with draft.open("xb") as file:
                with contextlib.suppress(OSError):  # some network file systems have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                if draft.exists():  # until it was locked, another writer could take it for abandoned
                    yield file
                    return
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f".*{_DRAFT}"):
        with contextlib.suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()
