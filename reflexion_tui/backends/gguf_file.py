"""A model on disk: one GGUF file, or several numbered parts."""

import hashlib
import re
from pathlib import Path

from reflexion_tui.core.errors import BadInput

_NUMBERED = re.compile(r"-\d{5}-of-(\d{5})(?=(\.gguf)?$)", re.IGNORECASE)
_END_SIZE = 2**22


def part_names(name: str) -> list[str]:
    """The names of all the parts of the model that this file belongs to, in order."""
    if not (numbered := _NUMBERED.search(name)):
        return [name]
    count = max(int(numbered[1]), 1)
    return [_NUMBERED.sub(f"-{number:05}-of-{count:05}", name) for number in range(1, count + 1)]


def parts(path: Path) -> list[Path]:
    return [path.with_name(name) for name in part_names(path.name)]


def unnumbered(name: str) -> str:
    return _NUMBERED.sub("", name)


def renamed(part: Path, stem: str) -> str:
    """llama.cpp finds the other parts by their numbers, so those stay."""
    numbered = _NUMBERED.search(part.name)
    return f"{stem}{numbered[0] if numbered else ''}.gguf"


def total_size(path: Path) -> int:
    return sum(part.stat().st_size for part in parts(path) if part.is_file())


def check_parts(path: Path) -> None:
    """The checks that take no time, made at every start."""
    for part in parts(path):
        if not part.is_file():
            raise BadInput(f"{part} is missing; put all the parts of the model in one folder")
        with part.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise BadInput(f"{part} is not a GGUF file; download it again")


def fingerprint(path: Path) -> str:
    """A digest of the size and both ends: hashing gigabytes would delay every start."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_END_SIZE)
        file.seek(max(size - _END_SIZE, 0))
        tail = file.read()
    return hashlib.sha256(str(size).encode() + head + tail).hexdigest()[:16]
