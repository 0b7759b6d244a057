"""What every format of table has in common."""

import difflib
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line, shorten

NameKey = Callable[[str], str]  # gives two spellings of one column's name the same key


def loose_name(name: str) -> str:
    # Files that were joined end to end have a byte order mark before each header.
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


@dataclass(frozen=True)
class Row:
    line: int  # where it starts
    cells: dict[str, str]  # one for every column
    # The values as the file has them, for writing them back to the same format.
    stored: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    sheet: str = ""  # where several are read

    @property
    def place(self) -> str:
        return f"sheet {self.sheet}, line {self.line}" if self.sheet else f"line {self.line}"


AnsweredRows = Iterable[tuple[Row, Mapping[str, str]]]  # each row in order, with its new cells by column


class NoSuchColumn(BadInput):
    def __init__(self, path: Path, name: str, columns: Sequence[str], remark: str = "") -> None:
        self.columns = columns
        shown = {column.lower(): listed([column]) for column in columns}
        close = difflib.get_close_matches(name.lower(), shown, n=1)
        hint = f"did you mean '{shown[close[0]]}'? Its" if close else "its"
        advice = remark or f"{hint} columns are: {listed(columns)}"
        super().__init__(f"{path} has no column '{name}'; {advice}")


def listed(columns: Sequence[str]) -> str:
    return shorten(", ".join(shorten(one_line(column), 60) for column in columns), 600)


class Table(ABC):
    separator = ""  # between the cells, in the formats that have one
    sheets: Sequence[str] = ()  # that are read, in a workbook
    reserved: Collection[str] = ()  # columns that may look empty, yet hold formulas or merged cells

    def __init__(self, path: Path, header: Sequence[str], wanted: Sequence[str], key: NameKey) -> None:
        self.path, self.header, self._key = path, list(header), key
        self.columns = column_names(header)
        self._needed = {column for column in self.columns if any(key(column) == key(name) for name in wanted)}

    def column(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        key = self._key(name)
        matches = [
            column
            for column, written in zip(self.columns, self.header, strict=True)
            if key in (self._key(column), self._key(written))
        ]
        if not matches:
            raise NoSuchColumn(self.path, name, self.columns)
        if len(matches) > 1:
            raise BadInput(f"{self.path} has two '{name}' columns; rename one")
        return matches[0]

    def require_values(self, columns: Collection[str]) -> None:  # noqa: B027
        """Refuses a file that lacks some values of these columns, as only a workbook can."""

    def is_at(self, path: Path) -> bool:
        return path.exists() and path.samefile(self.path)

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Reads the file afresh, a row at a time. Empty rows and repeats of the header are left out."""

    @abstractmethod
    def with_answers(self, added: Sequence[str], rows: AnsweredRows) -> Iterable[bytes]:
        """The table's own file, in which only the new cells and the added columns differ."""

    def _refuse_errors(self, row: Row, errors: Iterable[str]) -> None:
        """`errors` are the columns in which a spreadsheet failed to calculate this row's value."""
        for column in errors:
            if column in self._needed:
                raise BadInput(
                    f"{self.path}, {row.place}: {column} holds the spreadsheet error {row.cells[column]}; "
                    "correct or empty that cell, or type ' before it if it is meant as text"
                )

    def _holds_data(self, cells: Sequence[str], header: Sequence[str]) -> bool:
        """False for an empty row, and for a repeat of the header, which lacks any columns added since."""
        filled = [(cell, name) for cell, name in zip(cells, header, strict=True) if cell.strip()]
        if len(filled) == 1:  # one word is weak evidence of a header, so it must be exact
            return filled[0][0] != filled[0][1]
        return any(self._key(cell) != self._key(name) for cell, name in filled)


def column_names(header: Sequence[str]) -> list[str]:
    """The names as written, except that a blank or repeated one is made distinct."""
    return distinct([name if name.strip() else f"column {number}" for number, name in enumerate(header, 1)])


def distinct(names: Sequence[str]) -> list[str]:
    """A repeated name gains a number: `note`, `note (2)`."""
    taken, uses = set(names), Counter[str]()
    result = []
    for name in names:
        uses[name] += 1
        if uses[name] == 1:
            result.append(name)
            continue
        while (numbered := f"{name} ({uses[name]})") in taken:
            uses[name] += 1
        result.append(numbered)
    return result
