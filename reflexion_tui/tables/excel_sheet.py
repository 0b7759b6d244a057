"""Where the table lies in one sheet of a workbook."""

import itertools
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree
from openpyxl.worksheet.cell_range import CellRange

from reflexion_tui.tables import header
from reflexion_tui.tables.excel_cells import MOST_ROWS, Stored
from reflexion_tui.tables.table import NameKey, column_names

_EMPTY = Stored(None)
_LINES_OF_A_NOTE = 2


class Sheet:
    def __init__(self, worksheet: Any, archive: zipfile.ZipFile) -> None:
        self.title: str = worksheet.title
        self.part: str = worksheet._worksheet_path  # its XML file in the archive
        self._archive = archive
        first_rows = itertools.islice(_cells(worksheet), header.FIRST_ROWS)
        self._first_rows = [[cell.text for cell in cells] for cells in first_rows]
        self.header_line = 0
        self.header: list[str] = []
        self.columns: list[str] = []
        self.merged: list[CellRange] = []
        self.reserved: set[int] = set()  # the places of the columns with formulas or merged cells
        self.uncalculated: dict[int, int] = {}  # by place: the first line whose formula has no result

    @property
    def is_short(self) -> bool:
        return sum(map(any, self._first_rows[self.header_line :])) <= _LINES_OF_A_NOTE

    def find_header(self, wanted: Sequence[str], key: NameKey) -> bool:
        rows = self._first_rows
        for place in (header.by_shape(rows), header.by_names(rows, wanted, key)):
            if place is not None and header.holds(rows[place], wanted, key):
                self.header_line, self.header = place + 1, rows[place]
                return True
        return False

    def survey(self, values: Any, formulas: Any) -> None:
        """Finds the table's extent, and its formulas."""
        self.merged = [area for area in self._merged_areas() if area.max_row >= self.header_line]
        self._take_in_subheadings()
        width = header.filled_width(self.header)
        for cells in self._below_header(formulas):
            # A column may have data and no name.
            width = max([width, *(number for number, cell in enumerate(cells, 1) if cell.value is not None)])
            self.reserved |= {place for place, cell in enumerate(cells) if cell.data_type == "f"}
        if self.reserved:
            self._find_uncalculated(values, formulas)
        for area in self.merged:
            if area.max_row > self.header_line:
                self.reserved |= set(range(area.min_col - 1, min(area.max_col, width)))
        self.header = (self.header + [""] * width)[:width]
        self.columns = column_names(self.header)

    def rows(self, worksheet: Any) -> Iterator[tuple[int, list[Stored]]]:
        """Each with its line. A cell that is merged down several rows is in each of them."""
        width, starting = len(self.header), defaultdict(list)
        for area in self.merged:
            if area.min_col <= width:
                starting[area.min_row].append(area)
        carried: dict[int, tuple[int, Stored]] = {}  # by place: the last line, and the value
        for line, cells in enumerate(self._below_header(worksheet), self.header_line + 1):
            cells = cells[:width] + [_EMPTY] * (width - len(cells))
            for area in starting.get(line, ()):
                carried[area.min_col - 1] = area.max_row, cells[area.min_col - 1]
            if any(cell.value is not None for cell in cells):
                for place, (last_line, value) in carried.items():
                    if line <= last_line:
                        cells[place] = value
                yield line, cells

    def _take_in_subheadings(self) -> None:
        """Where a heading is merged downwards, the header takes several rows, and the lowest names stand."""
        top = min([self.header_line, *(area.min_row for area in self.merged)])
        bottom = max([self.header_line, *(area.max_row for area in self.merged if area.min_row == top)])
        if bottom <= len(self._first_rows):
            stacks = itertools.zip_longest(*self._first_rows[top - 1 : bottom], fillvalue="")
            self.header = [next(filter(str.strip, reversed(stack)), "") for stack in stacks]
            self.header_line = bottom

    def _find_uncalculated(self, values: Any, formulas: Any) -> None:
        pairs = zip(self._below_header(formulas), self._below_header(values), strict=True)
        for line, (written, calculated) in enumerate(pairs, self.header_line + 1):
            for place, (formula, result) in enumerate(zip(written, calculated, strict=True)):
                if formula.data_type == "f" and result.value is None and result.data_type == "n":
                    self.uncalculated.setdefault(place, line)

    def _below_header(self, worksheet: Any) -> Iterator[list[Stored]]:
        return itertools.islice(_cells(worksheet), self.header_line, MOST_ROWS)

    def _merged_areas(self) -> Iterator[CellRange]:
        """openpyxl leaves them out when it streams a sheet."""
        with self._archive.open(self.part) as xml:
            for _, element in etree.iterparse(xml, tag=("{*}row", "{*}mergeCell"), resolve_entities=False):
                if area := element.get("ref"):
                    yield CellRange(area)
                element.clear()


def _cells(worksheet: Any) -> Iterator[list[Stored]]:
    worksheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    for cells in worksheet.iter_rows():
        yield [Stored(cell.value, cell.number_format or "General", cell.data_type) for cell in cells]
