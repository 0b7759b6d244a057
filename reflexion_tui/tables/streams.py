"""A table's file as a stream, gzipped or not."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import MAX_FILE_MB, decode, replacement

_SAMPLE_BYTES = 2**20
_READS_ITS_MARK = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextlib.contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def refuse_if_too_large(path: Path) -> None:
    with reading(path) as file:
        file.seek(MAX_FILE_MB * 2**20)
        if file.read(1):
            raise BadInput(f"{path} is over the limit of {MAX_FILE_MB} MB; split it")


def encoding_of(path: Path) -> str:
    """What `decode` makes of the first lines that are not plain ASCII."""
    from bs4.dammit import EncodingDetector

    with reading(path) as file:
        while sample := b"".join(file.readlines(_SAMPLE_BYTES)):
            if marked := EncodingDetector.strip_byte_order_mark(sample)[1]:
                return _READS_ITS_MARK.get(marked, "utf-32")
            if not sample.isascii() or b"\0" in sample:
                return decode(sample, path)[1]
    return "utf-8"


@contextlib.contextmanager
def reading_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        with reading(path) as file, io.TextIOWrapper(file, encoding, newline="") as text:
            yield text
    except UnicodeError:
        raise BadInput(f"{path} is not all in one encoding; save it as UTF-8") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is whole, so that any failure leaves the old one."""
    with replacement(path) as file:
        if _is_gzipped(path):
            with gzip.GzipFile(path.name, "wb", fileobj=file) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file
