"""What every format of table has in common."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest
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
    stored: Mapping[str, object] | None = field(default=None, compare=False, repr=False)


AddedRows = Iterable[tuple[Row, Sequence[str]]]  # each row, with the cells to add to it


class NoSuchColumn(BadInput):
    def __init__(self, path: Path, name: str, columns: Sequence[str]) -> None:
        self.columns = columns
        shown = {shorten(one_line(column), 60).lower(): shorten(one_line(column), 60) for column in columns}
        guess = nearest(name, shown).removeprefix("did you mean '").removesuffix("'?")
        hint = f"did you mean '{shown[guess]}'? Its" if guess in shown else "its"
        listed = shorten(", ".join(shown.values()), 600)
        super().__init__(f"{path} has no column '{name}'; {hint} columns are: {listed}")


class Table(ABC):
    separator = ""  # between the cells, in the formats that have one

    def __init__(self, path: Path, header: Sequence[str], key: NameKey) -> None:
        self.path, self.header, self._key = path, list(header), key
        # The names as written, except that a blank or repeated one is made distinct.
        self.columns = distinct(
            [name if name.strip() else f"column {number}" for number, name in enumerate(header, 1)]
        )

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

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Reads the file afresh, a row at a time. Empty rows and repeats of the header are left out."""

    def _holds_data(self, cells: Sequence[str]) -> bool:
        if not any(cell.strip() for cell in cells):
            return False
        if len(self.header) == 1:  # one word is weak evidence of a header, so it must be exact
            return list(cells) != self.header
        return any(self._key(cell) != self._key(name) for cell, name in zip(cells, self.header, strict=True))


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
