"""CSV and TSV."""

import codecs
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables import header
from reflexion_tui.tables.splitting import NO_SEPARATOR, SplitRow, Splitter
from reflexion_tui.tables.streams import encoding_of, reading_text
from reflexion_tui.tables.table import AddedRows, NameKey, Row, Table

_SEPARATORS = "\t;|,"  # where two fit equally well, the one that is rarer in text wins
_FIRST_LINES = 2000
_DECLARATION = re.compile(r'(?i)"?sep=([^\w"\r\n])"?[,;\t]*\s*')
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-(?:\d[\d,]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?%?")


class _Layout(NamedTuple):
    separator: str
    rows: list[SplitRow]  # the first few, from the header on

    @property
    def header(self) -> SplitRow:
        return self.rows[0]


class DelimitedTable(Table):
    def __init__(self, path: Path, wanted: Sequence[str], key: NameKey) -> None:
        self.encoding = encoding_of(path)
        with reading_text(path, self.encoding) as file:
            lines = list(itertools.islice(file, _FIRST_LINES))
        layout = _find_layout(lines, wanted, key)
        if not layout:
            raise BadInput(f"{path} is empty; it needs a header row")
        super().__init__(path, layout.header.cells, key)
        self._header_row = layout.header
        self.separator = layout.separator if len(self.header) > 1 else ""
        self._gap = _gap_between_cells(self.separator or NO_SEPARATOR, layout.header.lines[0])

    def rows(self) -> Iterator[Row]:
        width = len(self.columns)
        with reading_text(self.path, self.encoding) as file:
            for row in Splitter(file, self.separator or NO_SEPARATOR):
                if row.line <= self._header_row.line or _is_a_fence(row.lines[0]):
                    continue
                self._check(row)
                stored = row.cells[:width] + [""] * (width - len(row.cells))
                if self._holds_data(stored):
                    cells = [cell.replace("\r\n", "\n").replace("\r", "\n") for cell in stored]
                    yield Row(
                        row.line,
                        dict(zip(self.columns, cells, strict=True)),
                        dict(zip(self.columns, stored, strict=True)),
                    )

    def _check(self, row: SplitRow) -> None:
        where = f"{self.path}, line {row.line}"
        to_keep_it = 'to keep a quote as text, write it twice and put the cell in quotes, as in """Hello"'
        # Many programs write a TSV with no quoting at all, so there a lone quote is text.
        if row.unclosed and self.separator not in ("\t", ""):
            raise BadInput(f"{where}: a quote is never closed; {to_keep_it}")
        if self._may_be_several_rows(row):
            raise BadInput(
                f"{where}: a quote that opens here closes on line {row.line + len(row.lines) - 1}, and these "
                "lines could be one row or several. If they are one, put all its cells in quotes. "
                f"Otherwise, {to_keep_it}"
            )
        if any(cell.strip() for cell in row.cells[len(self.columns) :]):
            raise BadInput(
                f"{where} has more cells than the header; "
                f"put quotes around text that holds {self.separator!r}"
            )

    def _may_be_several_rows(self, row: SplitRow) -> bool:
        """Whether one pair of quotes joins lines that would each make a row without it."""
        if len(row.lines) == 1 or row.quotes > 2:
            return False
        fewest = max(2, min(header.filled_width(row.cells), len(self.columns)))
        most = max(len(self.columns), len(row.cells))
        lines = [line.rstrip("\r\n") for line in row.lines if line.strip(f"{self.separator} \r\n")]
        is_a_row = [
            fewest <= len(self._gap.split(line)) <= most and not self._is_indented(line) for line in lines
        ]
        return is_a_row[0] and is_a_row[-1] and sum(is_a_row) > len(is_a_row) * 2 / 3

    def _is_indented(self, line: str) -> bool:
        return line.startswith("  ") or (line.startswith("\t") and self.separator != "\t")


def _is_a_fence(line: str) -> bool:
    """A table that was copied from a chat may still have Markdown's fence around it."""
    return line.strip() in ("```", "```csv", "```tsv")


def _gap_between_cells(separator: str, header_line: str) -> re.Pattern[str]:
    """Matches the separator where it is unlikely to be a part of the text."""
    if separator == "\t":
        return re.compile(r"(?<!^)\t")  # at the start of a line, it indents
    before_a_cell = "(?=.)" if f"{separator} " in header_line else r"(?=\S)"
    not_in_thousands = r"(?!(?<=\d,)\d{3}\b)"
    return re.compile(re.escape(separator) + before_a_cell + not_in_thousands)


def _find_layout(lines: list[str], wanted: Sequence[str], key: NameKey) -> _Layout | None:
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    if declared or (lines and _is_a_fence(lines[0])):
        lines = ["\n", *lines[1:]]
    readings = {
        separator: list(itertools.islice(Splitter(lines, separator), header.FIRST_ROWS))
        for separator in (declared[1] if declared else _SEPARATORS + NO_SEPARATOR)
    }
    shaped, named = [], []
    for separator, rows in readings.items():
        cells = [row.cells for row in rows]
        if (place := header.by_shape(cells)) is not None and (
            declared or _is_a_table(rows, place, separator)
        ):
            shaped.append(_Layout(separator, rows[place:]))
        if (place := header.by_names(cells, wanted, key)) is not None:
            named.append(_Layout(separator, rows[place:]))
    likeliest = max(shaped, key=_fit, default=None)
    if likeliest and header.holds(likeliest.header.cells, wanted, key):
        return likeliest
    return min(named, key=lambda each: (each.header.line, -len(each.header.cells)), default=likeliest)


def _is_a_table(rows: list[SplitRow], place: int, separator: str) -> bool:
    """False where the separator is only punctuation, in a single column or in another separator's table."""
    if separator == NO_SEPARATOR:
        return True
    first, *others = [row for row in rows[place:] if header.filled_width(row.cells)]
    if len(first.cells) == 1:
        return False
    if not any(header.filled_width(row.cells) for row in rows[:place]):
        return True
    reads_as_names = f"{separator} " not in first.lines[0] and any(map(str.isalpha, first.lines[0]))
    return reads_as_names and sum(len(row.cells) > 1 for row in others) > len(others) / 2


def _fit(layout: _Layout) -> tuple[bool, int, int]:
    width = len(layout.header.cells)
    return width > 1, sum(len(row.cells) == width for row in layout.rows), width


def write(file: IO[bytes], source: Table, added: Sequence[str], rows: AddedRows, separator: str) -> None:
    delimited = isinstance(source, DelimitedTable)
    # Excel reads UTF-8 only behind a byte order mark, and a file in any other encoding probably came from it.
    marked = isinstance(source, DelimitedTable) and source.encoding != "utf-8"
    text = codecs.getwriter("utf-8-sig" if marked else "utf-8")(file, "backslashreplace")
    lightly_quoted = csv.writer(text, delimiter=separator, lineterminator="\n")
    fully_quoted = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    lightly_quoted.writerow([*source.header, *map(never_a_formula, added)])
    for row, new_cells in rows:
        values = row.stored if delimited and row.stored else row.cells
        cells = [*(str(values[column]) for column in source.columns), *map(never_a_formula, new_cells)]
        has_line_break = any("\n" in cell or "\r" in cell for cell in cells)
        (fully_quoted if has_line_break else lightly_quoted).writerow(cells)


def never_a_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell
