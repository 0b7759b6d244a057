"""Adding cells to a workbook's own XML.

Saving through openpyxl would drop charts, images and the results of formulas. Here every part that is not
edited is copied as it is.
"""

import copy
import io
import zipfile
from collections.abc import Mapping, Sequence

from lxml import etree
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.styles.numbers import BUILTIN_FORMATS_REVERSE
from openpyxl.utils import get_column_letter, range_boundaries

from reflexion_tui.tables.excel_cells import escaped, typed
from reflexion_tui.tables.excel_sheet import Element, Sheet, numbered_cells

_STYLES, _WORKBOOK = "xl/styles.xml", "xl/workbook.xml"
_KEEPS_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


class WorkbookEditor:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._parts = set(self._archive.namelist())
        self._edited: dict[str, Element] = {}
        self._number_styles: dict[tuple[int, int], int] = {}

    def answer(self, sheet: Sheet, cells: Mapping[int, Mapping[str, str]]) -> None:
        """Sets each line's cells, by column. Columns that the sheet lacks go to the right of all else."""
        names = list(next(iter(cells.values())))
        added = [name for name in names if name not in sheet.columns]
        edge = max([len(sheet.columns), *(area.max_col for area in sheet.merged)])
        numbers = {
            name: number for number, name in (*enumerate(sheet.columns, 1), *enumerate(added, edge + 1))
        }
        root = self._open(sheet.part)
        line = 0
        for row in root.iterfind("{*}sheetData/{*}row"):
            line = int(row.get("r", line + 1))
            if line == sheet.header_line:
                last = numbered_cells(row).get(len(sheet.columns))
                look = "0" if last is None else last.get("s", "0")
                for name in added:
                    heading = _emptied_cell(row, line, numbers[name])
                    heading.set("s", look)
                    _set_text(heading, name)
            for name, text in cells.get(line, {}).items():
                if text:
                    self._set(_emptied_cell(row, line, numbers[name]), text)
        for size in root.findall("{*}dimension"):
            root.remove(size)  # it is optional, and readers that trust it would miss the new columns
        if edge == len(sheet.columns):
            self._widen_filters(sheet, added)
        if added != names and _WORKBOOK in self._parts:
            for calculation in self._open(_WORKBOOK).iterfind("{*}calcPr"):
                calculation.set("fullCalcOnLoad", "1")  # a formula may rest on a column that was filled

    def packed(self) -> bytes:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for part in self._archive.infolist():
                if (root := self._edited.get(part.filename)) is None:
                    data = self._archive.read(part)
                else:
                    data = etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True)
                archive.writestr(copy.copy(part), data)
        return packed.getvalue()

    def _open(self, part: str) -> Element:
        if part not in self._edited:
            parser = etree.XMLParser(resolve_entities=False)
            self._edited[part] = etree.fromstring(self._archive.read(part), parser)
        return self._edited[part]

    def _set(self, cell: Element, text: str) -> None:
        value = typed(text)
        number_format = BUILTIN_FORMATS_REVERSE.get(value.number_format)
        if number_format and (style := self._number_style(int(cell.get("s", 0)), number_format)):
            cell.set("s", str(style))
            _add(cell, "v").text = text
        else:
            _set_text(cell, text)

    def _number_style(self, like: int, number_format: int) -> int | None:
        """A new style, which is the cell's own except for how it shows a number."""
        if (like, number_format) not in self._number_styles:
            styles = self._open(_STYLES).find("{*}cellXfs") if _STYLES in self._parts else None
            if styles is None or like >= len(styles):
                return None
            styles.append(style := copy.deepcopy(styles[like]))
            style.attrib.update({"numFmtId": str(number_format), "applyNumberFormat": "1"})
            styles.set("count", str(len(styles)))
            self._number_styles[like, number_format] = len(styles) - 1
        return self._number_styles[like, number_format]

    def _widen_filters(self, sheet: Sheet, added: Sequence[str]) -> None:
        """Or sorting by a filter's arrow would move the rows and leave their answers behind."""
        links = get_rels_path(sheet.part)  # type: ignore[no-untyped-call]
        linked = get_dependents(self._archive, links) if links in self._parts else []
        tables = [self._open(link.target) for link in linked if link.Type.endswith("/table")]
        for holder in (self._open(sheet.part), *tables):
            for filtered in holder.iterfind("{*}autoFilter"):
                _widen(filtered, sheet, len(added))
        for table in tables:
            if _widen(table, sheet, len(added)):
                columns = table.find("{*}tableColumns")
                last = max(int(column.get("id")) for column in columns)
                for number, name in enumerate(added, last + 1):
                    _add(columns, "tableColumn").attrib.update({"id": str(number), "name": escaped(name)})
                columns.set("count", str(len(columns)))


def _widen(area: Element, sheet: Sheet, by: int) -> bool:
    """Only an area that starts at the header and reaches the last column."""
    left, top, right, bottom = range_boundaries(area.get("ref", "A:A"))
    if not (left and right) or (top, right) != (sheet.header_line, len(sheet.columns)):
        return False
    area.set("ref", f"{get_column_letter(left)}{top}:{get_column_letter(right + by)}{bottom}")
    return True


def _emptied_cell(row: Element, line: int, number: int) -> Element:
    """The cell at that place, with its style if it was there already."""
    cells = numbered_cells(row)
    if number not in cells:
        row.attrib.pop("spans", None)
        cells[number] = _add(row, "c")
        row.insert(sum(other < number for other in cells), cells[number])
    for place, cell in cells.items():
        cell.set("r", f"{get_column_letter(place)}{line}")  # their order no longer tells their addresses
    del cells[number][:]
    cells[number].attrib.pop("t", None)
    return cells[number]


def _set_text(cell: Element, text: str) -> None:
    cell.set("t", "inlineStr")
    holder = _add(_add(cell, "is"), "t")
    holder.attrib.update(_KEEPS_SPACES)
    holder.text = escaped(text)


def _add(parent: Element, name: str) -> Element:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))
