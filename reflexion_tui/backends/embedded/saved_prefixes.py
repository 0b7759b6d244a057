"""What the model has made of long instructions, kept on disk so that the next command need not read them."""

import contextlib
import os
import zlib
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from reflexion_tui.backends.embedded.native import Context
from reflexion_tui.core.example import digest

SHORTEST = 200  # tokens; fewer are soon read
_MOST_BYTES = 10**9
_CHECKSUM_BYTES = 4  # at a file's end


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


class SavedPrefixes:
    """A file that cannot be read or written costs only time."""

    def __init__(self, folder: Path, model: Path, context: Context) -> None:
        self._folder, self._context = folder, context
        file = model.stat()
        engine = metadata.version("llama-cpp-python")
        self._maker = str(model.resolve()), file.st_size, file.st_mtime_ns, engine

    def has(self, tokens: Sequence[int]) -> bool:
        return os.path.exists(self._path(tokens))

    def load(self, tokens: Sequence[int], sequence: int) -> bool:
        path = self._path(tokens)
        with contextlib.suppress(OSError):
            content = path.read_bytes()
            # llama.cpp crashes on a damaged file.
            if content[-_CHECKSUM_BYTES:] != _checksum(content[:-_CHECKSUM_BYTES]):
                path.unlink()
                return False
            os.utime(path)
            return self._context.load(sequence, path, len(tokens)) == list(tokens)
        return False

    def save(self, tokens: Sequence[int], sequence: int) -> None:
        path = self._path(tokens)
        unfinished = path.with_suffix(f".{os.getpid()}")
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._context.save(sequence, unfinished, tokens):
                with unfinished.open("r+b") as file:
                    file.write(_checksum(file.read()))
                unfinished.replace(path)
            unfinished.unlink(missing_ok=True)
            self._drop_the_oldest()

    def _path(self, tokens: Sequence[int]) -> Path:
        return self._folder / digest(self._maker, list(tokens))

    def _drop_the_oldest(self) -> None:
        room = _MOST_BYTES
        for path in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
