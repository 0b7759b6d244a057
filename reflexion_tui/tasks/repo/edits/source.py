"""A file as lines. Every edit ends here, where whatever it does not touch keeps its bytes."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.syntax import Line, language_of, scan

_BOM = "\ufeff"


class Refusal(Exception):
    """Why a reply's edit is not applied, in words for the model that wrote it."""


class Change(NamedTuple):
    """These lines take the place of those from `start` up to `stop`."""

    start: int
    stop: int
    lines: Sequence[str]


def split_lines(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also split at form feeds and other characters."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def bare_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]


@dataclass(frozen=True)
class Source:
    name: str
    text: str  # as it is stored

    @functools.cached_property
    def texts(self) -> list[str]:
        return bare_lines(self.text.removeprefix(_BOM))

    @property
    def language(self) -> str:
        return language_of(self.name, self.texts[0] if self.texts else "")

    @functools.cached_property
    def lines(self) -> tuple[Line, ...]:
        return scan(self.language, self.texts)

    def changed(self, changes: Iterable[Change]) -> "Source":
        """The changes must not overlap. Those at one place keep their order."""
        stored = split_lines(self.text.removeprefix(_BOM))
        ends = [line[len(text) :] for line, text in zip(stored, self.texts, strict=True)]
        result: list[str] = []
        done = 0
        for start, stop, lines in self._narrowed(sorted(changes, key=lambda change: change[:2])):
            result += stored[done:start]
            nearest = ends[max(min(start, len(ends) - 2), 0)] if ends else ""
            line_end = (ends[start] if start < stop else "") or nearest or "\n"
            if lines and result and not result[-1].endswith(("\r", "\n")):
                result[-1] += line_end
            result += [line + line_end for line in lines]
            if lines and lines[-1] and stop == len(ends) and ends and not ends[-1]:
                result[-1] = lines[-1]
            done = stop
        mark = _BOM if self.text.startswith(_BOM) else ""
        return Source(self.name, mark + "".join(result + stored[done:]))

    def _narrowed(self, changes: Sequence[Change]) -> Iterable[Change]:
        """Without the lines that they only repeat."""
        for start, stop, lines in changes:
            for gap in unequal(self.texts[start:stop], lines):
                yield Change(start + gap.old.start, start + gap.old.stop, lines[gap.new.start : gap.new.stop])
