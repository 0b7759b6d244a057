"""Excel workbooks. Importing this module loads openpyxl, which is slow."""

import contextlib
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import openpyxl
from openpyxl.cell import Cell, WriteOnlyCell

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import MAX_FILE_MB, read_bytes
from reflexion_tui.tables import header
from reflexion_tui.tables.excel_display import shown
from reflexion_tui.tables.table import AddedRows, NameKey, Row, Table

_MOST_ROWS, _LONGEST_CELL = 1_048_576, 32_767  # Excel's own limits
_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"(?!-0\.?0*$)(?=.{,15}$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")


class _Stored(NamedTuple):
    value: Any
    number_format: str = "General"
    data_type: str = "n"

    @property
    def text(self) -> str:
        return shown(self.value, self.number_format)


class ExcelTable(Table):
    """The first visible sheet that has the wanted columns."""

    def __init__(self, path: Path, wanted: Sequence[str], key: NameKey) -> None:
        self.path = path
        self.sheet, self._header_line, names = self._find_header(wanted, key)
        width = max(header.filled_width(names), self._widest_row())
        super().__init__(path, (names + [""] * width)[:width], key)

    def rows(self) -> Iterator[Row]:
        width = len(self.columns)
        with self._workbook() as book:
            for line, cells in enumerate(self._rows_below_header(book), self._header_line + 1):
                stored = cells[:width] + [_Stored(None)] * (width - len(cells))
                texts = [cell.text.replace("\r\n", "\n") for cell in stored]
                if self._holds_data(texts):
                    yield Row(
                        line,
                        dict(zip(self.columns, texts, strict=True)),
                        dict(zip(self.columns, stored, strict=True)),
                    )

    def _find_header(self, wanted: Sequence[str], key: NameKey) -> tuple[str, int, list[str]]:
        """Its sheet, its line and its cells."""
        likeliest = None
        with self._workbook() as book:
            for sheet in book.worksheets:
                if sheet.sheet_state != "visible":
                    continue
                first_rows = itertools.islice(_rows(sheet), header.FIRST_ROWS)
                rows = [[cell.text for cell in cells] for cells in first_rows]
                shaped = header.by_shape(rows)
                for place in (shaped, header.by_names(rows, wanted, key)):
                    if place is not None and header.holds(rows[place], wanted, key):
                        return sheet.title, place + 1, rows[place]
                if shaped is not None and not likeliest:
                    likeliest = sheet.title, shaped + 1, rows[shaped]
        if not likeliest:
            raise BadInput(f"{self.path} is empty; it needs a header row")
        return likeliest

    def _widest_row(self) -> int:
        """A column may have data and no name."""
        widest, has_formulas = 0, False
        with self._workbook(formulas=True) as book:
            for cells in self._rows_below_header(book):
                filled = [number for number, cell in enumerate(cells, 1) if cell.value is not None]
                widest = max([widest, *filled])
                has_formulas |= any(cell.data_type == "f" for cell in cells)
        if has_formulas:
            self._refuse_formulas_without_values()
        return widest

    def _refuse_formulas_without_values(self) -> None:
        with self._workbook(formulas=True) as formulas, self._workbook() as values:
            pairs = zip(self._rows_below_header(formulas), self._rows_below_header(values), strict=True)
            for line, (written, calculated) in enumerate(pairs, self._header_line + 1):
                for formula, result in zip(written, calculated, strict=True):
                    if formula.data_type == "f" and result.value is None and result.data_type == "n":
                        raise BadInput(
                            f"{self.path}, line {line}: a formula has never been calculated; "
                            "open the file in a spreadsheet program and save it"
                        )

    def _rows_below_header(self, book: openpyxl.Workbook) -> Iterator[list[_Stored]]:
        return itertools.islice(_rows(book[self.sheet]), self._header_line, _MOST_ROWS)

    @contextlib.contextmanager
    def _workbook(self, formulas: bool = False) -> Iterator[openpyxl.Workbook]:
        packed = io.BytesIO(read_bytes(self.path))
        try:
            if sum(part.file_size for part in zipfile.ZipFile(packed).infolist()) > MAX_FILE_MB * 2**20:
                raise BadInput(f"{self.path} is over the limit of {MAX_FILE_MB} MB once unpacked; split it")
            # It warns of features that it does not read, and a warning would land on the app's screen.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield openpyxl.load_workbook(packed, read_only=True, data_only=not formulas, keep_links=False)
        except BadInput:
            raise
        except Exception as error:  # openpyxl has no error of its own for a damaged file
            raise BadInput(
                f"{self.path} is not a whole Excel workbook, or has a password ({error}); "
                "save it as .xlsx again"
            ) from None


def _rows(sheet: Any) -> Iterator[list[_Stored]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    for cells in sheet.iter_rows():
        yield [_Stored(cell.value, cell.number_format or "General", cell.data_type) for cell in cells]


def write(file: IO[bytes], source: Table, added: Sequence[str], rows: AddedRows) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(source.sheet if isinstance(source, ExcelTable) else None)
    try:
        sheet.append([_cell(sheet, _Stored(name)) for name in (*source.header, *added)])
        for line, (row, new_cells) in enumerate(rows, 2):
            values = [*(_kept(row, column) for column in source.columns), *map(_typed, new_cells)]
            if line > _MOST_ROWS or any(len(str(each.value)) > _LONGEST_CELL for each in values):
                raise BadInput(
                    f"{source.path}, line {row.line}: Excel holds {_MOST_ROWS:,} rows, and "
                    f"{_LONGEST_CELL:,} characters in a cell; write to a .csv or .jsonl file"
                )
            sheet.append([_cell(sheet, each) for each in values])
    except BaseException:
        sheet.close()  # left open, it prints a traceback when it is collected
        raise
    packed = io.BytesIO()  # a zip archive is written with seeks, which a gzipped file cannot do
    book.save(packed)
    file.write(packed.getbuffer())


def _kept(row: Row, column: str) -> _Stored:
    stored = (row.stored or {}).get(column)
    return stored if isinstance(stored, _Stored) else _typed(row.cells[column])


def _typed(text: str) -> _Stored:
    """A number where Excel would show the same text for it, and otherwise text."""
    number = _PLAIN_NUMBER.fullmatch(text)
    if not number:
        return _Stored(text)
    return _Stored(float(text), "0." + "0" * len(number[1])) if number[1] else _Stored(int(text), "0")


def _cell(sheet: Any, stored: _Stored) -> Cell | None:
    if stored.value is None or stored.value == "":
        return None
    if isinstance(stored.value, str):
        text = _FORBIDDEN_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", stored.value)
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "e" if stored.data_type == "e" else "s"  # left alone, "=1+1" would be a formula
    else:
        cell = WriteOnlyCell(sheet, stored.value)
    if stored.number_format != "General":
        cell.number_format = stored.number_format
    return cell
