"""Excel workbooks. Importing this module loads openpyxl, which is slow."""

import contextlib
import io
import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import Cell, WriteOnlyCell

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import MAX_FILE_MB, read_bytes
from reflexion_tui.tables import header
from reflexion_tui.tables.excel_cells import MOST_ROWS, Stored, escaped, refuse_if_too_long, typed
from reflexion_tui.tables.excel_editing import WorkbookEditor
from reflexion_tui.tables.excel_sheet import Sheet
from reflexion_tui.tables.table import AnsweredRows, NameKey, Row, Table


class ExcelTable(Table):
    """Every visible sheet that has the wanted columns, or with none wanted, those of the first."""

    def __init__(self, path: Path, wanted: Sequence[str], key: NameKey) -> None:
        self.path, self._key = path, key
        with self._workbook() as (book, archive):
            visible = [Sheet(each) for each in book.worksheets if each.sheet_state == "visible"]
            self._sheets = self._choose(visible, wanted)
            for sheet in self._sheets:
                sheet.survey(archive)
        super().__init__(path, self._joint_header(), wanted, key)
        self.sheets = [sheet.title for sheet in self._sheets]
        self.reserved = {sheet.columns[place] for sheet in self._sheets for place in sheet.reserved}
        self.require_values(self._needed)

    def require_values(self, columns: Collection[str]) -> None:
        for sheet in self._sheets:
            for place, line in sheet.uncalculated.items():
                if sheet.columns[place] in columns:
                    raise BadInput(
                        f"{self.path}, sheet {sheet.title}, line {line}: a formula has never been "
                        "calculated; open the file in a spreadsheet program and save it"
                    )

    def rows(self) -> Iterator[Row]:
        with self._workbook() as (book, _):
            for sheet in self._sheets:
                for line, cells in sheet.rows(book[sheet.title]):
                    texts = [cell.text.replace("\r\n", "\n") for cell in cells]
                    if not self._holds_data(texts, sheet.header):
                        continue
                    stored = dict(zip(sheet.columns, cells, strict=True))
                    shown = dict.fromkeys(self.columns, "") | dict(zip(sheet.columns, texts, strict=True))
                    row = Row(line, shown, stored, sheet.title if len(self._sheets) > 1 else "")
                    self._refuse_errors(row, (name for name, cell in stored.items() if cell.data_type == "e"))
                    yield row

    def with_answers(self, added: Sequence[str], rows: AnsweredRows) -> Iterable[bytes]:
        editor = WorkbookEditor(read_bytes(self.path))
        sheets = {sheet.title: sheet for sheet in self._sheets}
        for title, sheet_rows in itertools.groupby(rows, lambda pair: pair[0].sheet or self.sheets[0]):
            cells = {}
            for row, new in sheet_rows:
                refuse_if_too_long(new.values(), self.path, row)
                cells[row.line] = new
            editor.answer(sheets[title], cells)
        yield editor.packed()

    def _choose(self, sheets: Sequence[Sheet], wanted: Sequence[str]) -> list[Sheet]:
        if wanted and (chosen := [sheet for sheet in sheets if sheet.find_header(wanted, self._key)]):
            return chosen
        # A sheet of notes may stand before the table, and is narrower or has only a line or two.
        filled = [sheet for sheet in sheets if sheet.find_header((), self._key)]
        if not filled:
            raise BadInput(f"{self.path} is empty; it needs a header row")
        first = max(filled, key=lambda sheet: (header.filled_width(sheet.header) > 1, not sheet.is_short))
        names = [name for name in first.header if name.strip()]
        return [sheet for sheet in filled if sheet is first or sheet.find_header(names, self._key)]

    def _joint_header(self) -> list[str]:
        """The first sheet's, and what the others add. Each sheet's columns take the joint spelling."""
        first, *others = self._sheets
        joint = dict(zip(first.columns, first.header, strict=True))
        for sheet in others:
            spellings = {self._key(column): column for column in joint}
            sheet.columns = [
                column if column in joint else spellings.pop(self._key(column), column)
                for column in sheet.columns
            ]
            joint |= {column: column for column in sheet.columns if column not in joint}
        return list(joint.values())

    @contextlib.contextmanager
    def _workbook(self) -> Iterator[tuple[openpyxl.Workbook, zipfile.ZipFile]]:
        data = read_bytes(self.path)
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
            if sum(part.file_size for part in archive.infolist()) > MAX_FILE_MB * 2**20:
                raise BadInput(f"{self.path} is over the limit of {MAX_FILE_MB} MB once unpacked; split it")
            # It warns of features that it does not read, and a warning would land on the app's screen.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            yield book, archive
        except BadInput:
            raise
        except Exception as error:  # openpyxl has no error of its own for a damaged file
            raise BadInput(
                f"{self.path} is not a whole Excel workbook, or has a password ({error}); "
                "save it as .xlsx again"
            ) from None


def converted(source: Table, added: Sequence[str], rows: AnsweredRows) -> Iterator[bytes]:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(source.sheets[0] if len(source.sheets) == 1 else None)
    try:
        sheet.append([_cell(sheet, Stored(name)) for name in (*source.header, *added)])
        for line, (row, new) in enumerate(rows, 2):
            values = [
                typed(new[column]) if column in new else _kept(row, column)
                for column in (*source.columns, *added)
            ]
            if line > MOST_ROWS:
                raise BadInput(
                    f"{source.path}: Excel holds {MOST_ROWS:,} rows; write to a .csv or .jsonl file"
                )
            refuse_if_too_long((str(each.value) for each in values), source.path, row)
            sheet.append([_cell(sheet, each) for each in values])
    except BaseException:
        sheet.close()  # left open, it prints a traceback when it is collected
        raise
    book.save(packed := io.BytesIO())
    yield packed.getvalue()


def _kept(row: Row, column: str) -> Stored:
    stored = row.stored.get(column)
    return stored if isinstance(stored, Stored) else typed(row.cells[column])


def _cell(sheet: Any, stored: Stored) -> Cell | None:
    if stored.value is None or stored.value == "":
        return None
    if isinstance(stored.value, str):
        cell = WriteOnlyCell(sheet, escaped(stored.value))
        cell.data_type = "e" if stored.data_type == "e" else "s"  # left alone, "=1+1" would be a formula
    else:
        cell = WriteOnlyCell(sheet, stored.value)
    if stored.number_format != "General":
        cell.number_format = stored.number_format
    return cell
