"""A table's file as a stream, gzipped or not."""

import contextlib
import gzip
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

from reflexion_tui import text_encoding
from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import MAX_FILE_MB, is_gzipped, reading, replacement

_SAMPLE_BYTES = 2**20


def refuse_if_too_large(path: Path) -> None:
    with reading(path) as file:
        file.seek(MAX_FILE_MB * 2**20)
        if file.read(1):
            raise BadInput(f"{path} is over the limit of {MAX_FILE_MB} MB; split it")


class Encoding(NamedTuple):
    name: str = "utf-8"
    mark: str = ""  # the byte order mark, if the file starts with one


def encoding_of(path: Path) -> Encoding:
    """Told from the first lines that are not plain ASCII."""
    with reading(path) as file:
        while sample := b"".join(file.readlines(_SAMPLE_BYTES)):
            if not sample.isascii() or b"\0" in sample:
                name = text_encoding.encoding_of(sample, path)
                file.seek(0)
                is_marked = file.read(4).decode(name, "ignore").startswith(text_encoding.BYTE_ORDER_MARK)
                return Encoding(name, text_encoding.BYTE_ORDER_MARK * is_marked)
    return Encoding()


@contextlib.contextmanager
def reading_text(path: Path, encoding: Encoding) -> Iterator[IO[str]]:
    try:
        with reading(path) as file, io.TextIOWrapper(file, encoding.name, newline="") as text:
            text.read(len(encoding.mark))
            yield text
    except UnicodeDecodeError:
        raise text_encoding.mixed_encodings(path) from None


def write_text(file: IO[bytes], pieces: Iterable[str], encoding: Encoding, path: Path) -> None:
    # In Unicode only half a surrogate pair can fail, and nothing is lost by spelling that out.
    errors = "backslashreplace" if encoding.name.startswith("utf") else "strict"
    try:
        for piece in itertools.chain([encoding.mark], pieces):
            file.write(piece.encode(encoding.name, errors))
    except UnicodeEncodeError as error:
        raise BadInput(
            f"{path} is saved as {encoding.name}, which cannot hold the '{error.object[error.start]}' of an "
            "answer. It is unchanged; save it as UTF-8 and run this again"
        ) from None


@contextlib.contextmanager
def replacing(path: Path, last_look: Callable[[], None]) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is whole, so that any failure leaves the old one."""
    with replacement(path, last_look) as file:
        if is_gzipped(path):
            with gzip.GzipFile(path.name, "wb", fileobj=file) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file
