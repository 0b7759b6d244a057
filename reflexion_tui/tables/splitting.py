"""Splitting lines of text into rows of cells.

The `csv` module takes any quote at the start of a cell for quoting, and reads on to the next quote however
many rows away that is. Here a cell is quoted only if it also ends as a quoted cell does.
"""

import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

NO_SEPARATOR = "\n"  # for a single column: no line holds it before its end
_OPENING = re.compile(r' *"')
_QUOTED_TEXT = re.compile(r'(?:[^"]++|"")*+')


@dataclass
class SplitRow:
    line: int
    lines: list[str]  # the lines of text that it takes up
    cells: list[str] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # of the cells, in its text, if it has any quote
    quotes: int = 0  # how many quotes were taken for quoting, and not for text
    unclosed: bool = False  # a cell opens a quote and never closes it

    @property
    def written(self) -> list[str]:
        """The cells as the file spells them, quotes and all."""
        if not self.ends:
            return self.cells
        text = "".join(self.lines)
        return [text[before + 1 : end] for before, end in itertools.pairwise([-1, *self.ends])]

    @property
    def line_end(self) -> str:
        return self.lines[-1][len(self.lines[-1].rstrip("\r\n")) :]


class Splitter:
    def __init__(self, lines: Iterable[str], separator: str) -> None:
        self._lines, self._separator = iter(lines), separator
        self._put_back: deque[str] = deque()
        self._plain = re.compile(rf"[^{re.escape(separator)}\r\n]*")
        self._closing = re.compile(rf'" *(?={re.escape(separator)}|[\r\n]|\Z)')

    def __iter__(self) -> Iterator[SplitRow]:
        number = 1
        while line := self._next_line():
            row = SplitRow(number, [line])
            if '"' in line:
                self._split(row)
            else:
                row.cells = line.rstrip("\r\n").split(self._separator)
            number += len(row.lines)
            yield row

    def _next_line(self) -> str:
        return self._put_back.popleft() if self._put_back else next(self._lines, "")

    def _split(self, row: SplitRow) -> None:
        start = 0
        while True:
            opening = _OPENING.match(row.lines[-1], start)
            end = self._take_quoted(row, opening.end()) if opening else None
            if end is None:
                end = _end_of(self._plain, row.lines[-1], start)
                row.cells.append(row.lines[-1][start:end])
                row.unclosed |= bool(opening) and row.cells[-1].count('"') == 1
            row.ends.append(sum(map(len, row.lines[:-1])) + end)
            if row.lines[-1][end : end + 1] in "\r\n":
                return
            start = end + 1

    def _take_quoted(self, row: SplitRow, start: int) -> int | None:
        """Adds the cell to the row and says where it ends, unless it turns out not to be quoted."""
        line, further_lines, parts = row.lines[-1], [], []
        while (end := _end_of(_QUOTED_TEXT, line, start)) == len(line):
            parts.append(line[start:])
            line, start = self._next_line(), 0
            if not line:
                break
            further_lines.append(line)
        closing = self._closing.match(line, end)
        if not closing:
            self._put_back.extendleft(reversed(further_lines))
            return None
        text = "".join(parts) + line[start:end]
        row.lines += further_lines
        row.cells.append(text.replace('""', '"'))
        row.quotes += 2 + text.count('"')
        return closing.end()


def _end_of(pattern: re.Pattern[str], line: str, start: int) -> int:
    found = pattern.match(line, start)
    return found.end() if found else start
