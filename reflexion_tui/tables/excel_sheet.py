"""Where the table lies in one sheet of a workbook."""

import itertools
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree
from openpyxl.utils import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

from reflexion_tui.tables import header
from reflexion_tui.tables.excel_cells import MOST_ROWS, Stored
from reflexion_tui.tables.table import NameKey, column_names

Element = Any
_EMPTY = Stored(None)
_LINES_OF_A_NOTE = 2


class Sheet:
    def __init__(self, worksheet: Any) -> None:
        self.title: str = worksheet.title
        self.part: str = worksheet._worksheet_path  # its XML file in the archive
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

    def survey(self, archive: zipfile.ZipFile) -> None:
        """Finds the table's extent, formulas and merged cells, which openpyxl does not tell as it streams."""
        width, line = 0, 0
        with archive.open(self.part) as xml:
            for _, element in etree.iterparse(xml, tag=("{*}row", "{*}mergeCell"), resolve_entities=False):
                if area := element.get("ref"):
                    self.merged.append(CellRange(area))
                elif (line := int(element.get("r", line + 1))) > self.header_line:
                    width = max(width, self._survey_row(element, line))  # a column may have data and no name
                element.clear()
        self.merged = [area for area in self.merged if area.max_row >= self.header_line]
        self._take_in_subheadings()
        width = max(width, header.filled_width(self.header))
        for area in self.merged:
            if area.max_row > self.header_line:
                self.reserved |= set(range(area.min_col - 1, min(area.max_col, width)))
        self.header = (self.header + [""] * width)[:width]
        self.columns = column_names(self.header)

    def _survey_row(self, row: Element, line: int) -> int:
        """Returns its width."""
        filled = {number: cell for number, cell in numbered_cells(row).items() if len(cell)}
        for number, cell in filled.items():
            if cell.find("{*}f") is not None:
                self.reserved.add(number - 1)
                if not cell.findtext("{*}v") and cell.get("t", "n") == "n":
                    self.uncalculated.setdefault(number - 1, line)
        return max(filled, default=0)

    def rows(self, worksheet: Any) -> Iterator[tuple[int, list[Stored]]]:
        """Each with its line. A merged cell holds for all that it covers, unless it is a heading."""
        width = len(self.header)
        waiting = sorted(
            (area for area in self.merged if area.min_col <= width), key=lambda area: -area.min_row
        )
        open_areas: list[tuple[CellRange, Stored]] = []
        for line, cells in itertools.islice(enumerate(_cells(worksheet), 1), self.header_line, MOST_ROWS):
            cells = cells[:width] + [_EMPTY] * (width - len(cells))
            while waiting and waiting[-1].min_row <= line:
                area = waiting.pop()
                open_areas.append((area, cells[area.min_col - 1]))
            open_areas = [(area, value) for area, value in open_areas if line <= area.max_row]
            filled = {place for place, cell in enumerate(cells) if cell.value is not None}
            for area, value in open_areas:
                first, *others = range(area.min_col - 1, min(area.max_col, width))
                if filled - {first}:
                    for place in (first, *(place for place in others if self.header[place])):
                        cells[place] = value
            if filled:
                yield line, cells

    def _take_in_subheadings(self) -> None:
        """Where a heading is merged downwards, the header takes several rows, and the lowest names stand."""
        top = min([self.header_line, *(area.min_row for area in self.merged)])
        bottom = max([self.header_line, *(area.max_row for area in self.merged if area.min_row == top)])
        if bottom <= len(self._first_rows):
            stacks = itertools.zip_longest(*self._first_rows[top - 1 : bottom], fillvalue="")
            self.header = [next(filter(str.strip, reversed(stack)), "") for stack in stacks]
            self.header_line = bottom


def numbered_cells(row: Element) -> dict[int, Element]:
    """By column. A cell may leave its address unsaid."""
    cells, number = {}, 0
    for cell in row.iterfind("{*}c"):
        number = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else number + 1
        cells[number] = cell
    return cells


def _cells(worksheet: Any) -> Iterator[list[Stored]]:
    worksheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    for cells in worksheet.iter_rows():
        yield [Stored(cell.value, cell.number_format or "General", cell.data_type) for cell in cells]
