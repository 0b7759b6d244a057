"""Examples: an input with its right answer."""

import difflib
import hashlib
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from reflexion_tui.core.text import words

Values = tuple[str, ...]  # one text for each of a job's inputs, or for each of its outputs
Mark = Literal["corrected", "pinned", "muted"]
MARKS: tuple[Mark, ...] = ("corrected", "pinned", "muted")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def tidy_value(text: str) -> str:
    """A value as the notebook stores it: with plain line ends, and no blank space around it."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
    return lines.encode(errors="replace").decode().strip()


def request_key(inputs: Sequence[str]) -> str:
    """The same only for the very same request: letter case and spacing can carry meaning."""
    return digest(*(unicodedata.normalize("NFC", tidy_value(text)) for text in inputs))[:16]


def likeness(request: str, other: str) -> float:
    """From 0 to 1, by the words that they share in order."""
    return difflib.SequenceMatcher(None, words(request), words(other)).ratio()


@dataclass(frozen=True)
class Example:
    inputs: Values
    outputs: Values
    marks: frozenset[Mark] = frozenset()

    @classmethod
    def of(cls, inputs: Sequence[str], outputs: Sequence[str]) -> Self:
        return cls(tuple(inputs), tuple(outputs))

    @property
    def id(self) -> str:
        return digest(self.inputs, self.outputs)[:10]

    @property
    def text(self) -> str:
        """What is compared with a new request."""
        return "\n".join(self.inputs)

    @property
    def corrected(self) -> bool:
        return "corrected" in self.marks
