"""A table's text, read and written a piece at a time in its own encoding."""

import contextlib
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import reading
from reflexion_tui.text_encoding import BYTE_ORDER_MARK, encoding_of, mixed_encodings

_TELLING_LINES = 10_000


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path) as file:
            first = file.readline()
            telling = (line for line in file if not line.isascii() or b"\0" in line)
            self.encoding = encoding_of(b"".join([first, *itertools.islice(telling, _TELLING_LINES)]), path)
        is_marked = first[:4].decode(self.encoding, "ignore").startswith(BYTE_ORDER_MARK)
        self.mark = BYTE_ORDER_MARK if is_marked else ""

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[str]]:
        try:
            with reading(self.path) as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
                text.read(len(self.mark))
                yield text
        except UnicodeDecodeError:
            raise mixed_encodings(self.path) from None

    def encoded(self, pieces: Iterable[str]) -> Iterator[bytes]:
        """A new version of the file."""
        # In Unicode only half a surrogate pair can fail, and nothing is lost by spelling that out.
        errors = "backslashreplace" if self.encoding.startswith("utf") else "strict"
        try:
            for piece in itertools.chain([self.mark], pieces):
                yield piece.encode(self.encoding, errors)
        except UnicodeEncodeError as error:
            raise BadInput(
                f"{self.path} is saved as {self.encoding}, which cannot hold an answer's "
                f"'{error.object[error.start]}'. It is unchanged; save it as UTF-8 and run this again"
            ) from None
