"""Quoting in CSV and TSV.

The `csv` module takes any quote at the start of a cell for quoting, and reads on to the next quote however
many rows away that is. Here a cell is quoted only if it also ends as a quoted cell does.
"""

import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

NO_SEPARATOR = "\n"  # for a single column: no line holds it before its end
_BLOCK = 2**16
_OPEN_QUOTE = re.compile(r' *"((?:[^"]++|"")*+)')
_QUOTED = re.compile(_OPEN_QUOTE.pattern + '" *')
_LINE_END = re.compile(r"\r\n?|\n")


class SplitRow(NamedTuple):
    line: int
    cells: list[str]
    written: list[str]  # the cells as the file spells them, quotes and all
    text: str
    line_end: str

    @property
    def lines(self) -> list[str]:
        return _LINE_END.split(self.text)

    @property
    def quotes(self) -> int:
        """How many were taken for quoting, and not for text."""
        return sum(cell.count('"') for cell in self.written if _QUOTED.fullmatch(cell))

    @property
    def has_unclosed_quote(self) -> bool:
        return any(cell.count('"') == 1 and _OPEN_QUOTE.match(cell) for cell in self.written)


def split_rows(file: IO[str], separator: str) -> Iterator[SplitRow]:
    gap = re.escape(separator)
    cell = re.compile(rf"({_QUOTED.pattern}|[^{gap}\r\n]*)(?:({_LINE_END.pattern}|\Z)|{gap})")
    text, place, line = "", 0, 1
    cells: list[str] = []
    written: list[str] = []
    while True:
        while (place == len(text) or _OPEN_QUOTE.fullmatch(text, place)) and (
            more := file.readlines(max(_BLOCK, len(text) - place))  # doubling keeps a long cell's time linear
        ):
            text, place = text[place:] + "".join(more), 0
        if (place == len(text) and not cells) or not (found := cell.match(text, place)):
            return
        (spelling, quoted, line_end), place = found.groups(), found.end()
        written.append(spelling)
        cells.append(spelling if quoted is None else quoted.replace('""', '"'))
        if line_end is not None:
            yield (row := SplitRow(line, cells, written, separator.join(written), line_end))
            line, cells, written = line + len(row.lines), [], []


def spelled(cells: Iterable[str], separator: str) -> list[str]:
    """A line break has every cell quoted, so that the row cannot be taken for several."""
    cells = list(cells)
    has_line_break = any(map(_LINE_END.search, cells))
    return [
        '"' + cell.replace('"', '""') + '"' if has_line_break or separator in cell or '"' in cell else cell
        for cell in cells
    ]
