"""CSV and TSV."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables import header
from reflexion_tui.tables.formulas import is_error, never_a_formula, unguarded
from reflexion_tui.tables.splitting import NO_SEPARATOR, SplitRow, Splitter
from reflexion_tui.tables.streams import Encoding, encoding_of, reading_text, write_text
from reflexion_tui.tables.table import AnsweredRows, NameKey, Row, Table
from reflexion_tui.text_encoding import BYTE_ORDER_MARK

_SEPARATORS = "\t;|,"  # where two fit equally well, the one that is rarer in text wins
_FIRST_LINES = 2000
_DECLARATION = re.compile(r'(?i)"?sep=([^\w"\r\n])"?[,;\t]*\s*')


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
        super().__init__(path, [*map(unguarded, layout.header.cells)], wanted, key)
        self._header_row = layout.header
        self.separator = layout.separator if len(self.header) > 1 else ""
        self._declared = _declared_separator(lines)
        self._gap = _gap_between_cells(self.separator or NO_SEPARATOR, layout.header.lines[0])

    def rows(self) -> Iterator[Row]:
        width = len(self.columns)
        for split in self._split_rows():
            if split.line <= self._header_row.line or _is_a_fence(split.lines[0]):
                continue
            self._check(split)
            stored = dict(zip(self.columns, _padded(split.cells, width), strict=True))
            cells = [unguarded(cell).replace("\r\n", "\n").replace("\r", "\n") for cell in stored.values()]
            if self._holds_data(cells, self.header):
                row = Row(split.line, dict(zip(self.columns, cells, strict=True)), stored)
                self._refuse_errors(row, (column for column, cell in stored.items() if is_error(cell)))
                yield row

    def write_back(self, file: IO[bytes], added: Sequence[str], rows: AnsweredRows) -> None:
        heading = (self._header_row.line, {name: name for name in added})
        changes = itertools.chain([heading], ((row.line, new) for row, new in rows))
        write_text(file, self._edited(changes, added), self.encoding, self.path)

    def _edited(
        self, changes: Iterator[tuple[int, Mapping[str, str]]], added: Sequence[str]
    ) -> Iterator[str]:
        """The file's text, in which only the new cells differ."""
        separator = self.separator or self._declared or separator_for(self.path)
        line, new = next(changes)
        for split in self._split_rows():
            if split.line != line:
                yield from split.lines
                continue
            # A single column needed no quotes around a separator, and now it does.
            old = split.written if self.separator else _spelled(split.cells, separator)
            cells = dict(zip(self.columns, _padded(old, len(self.columns)), strict=True))
            cells |= zip(new, _spelled(map(never_a_formula, new.values()), separator), strict=True)
            yield separator.join(cells[name] for name in (*self.columns, *added)) + split.line_end
            line, new = next(changes, (0, {}))

    def _split_rows(self) -> Iterator[SplitRow]:
        with reading_text(self.path, self.encoding) as file:
            yield from Splitter(file, self.separator or NO_SEPARATOR)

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


def _declared_separator(lines: Sequence[str]) -> str:
    return found[1] if lines and (found := _DECLARATION.fullmatch(lines[0])) else ""


def _find_layout(lines: list[str], wanted: Sequence[str], key: NameKey) -> _Layout | None:
    declared = _declared_separator(lines)
    if declared or (lines and _is_a_fence(lines[0])):
        lines = ["\n", *lines[1:]]
    readings = {
        separator: list(itertools.islice(Splitter(lines, separator), header.FIRST_ROWS))
        for separator in declared or _SEPARATORS + NO_SEPARATOR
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


def separator_for(path: Path) -> str:
    return "," if path.name.lower().endswith((".csv", ".csv.gz")) else "\t"


def write(file: IO[bytes], source: Table, added: Sequence[str], rows: AnsweredRows, separator: str) -> None:
    def cell(row: Row, column: str) -> str:
        """What was CSV already is left as its owner wrote it."""
        if isinstance(source, DelimitedTable) and row.stored:
            return str(row.stored[column])
        return never_a_formula(row.cells[column])

    def lines() -> Iterator[Iterable[str]]:
        yield map(never_a_formula, (*source.header, *added))
        for row, new in rows:
            yield (
                never_a_formula(new[column]) if column in new else cell(row, column)
                for column in (*source.columns, *added)
            )

    # Excel reads UTF-8 only behind a byte order mark, and a file in any other encoding probably came from it.
    is_for_excel = isinstance(source, DelimitedTable) and source.encoding != Encoding()
    text = (separator.join(_spelled(cells, separator)) + "\n" for cells in lines())
    write_text(file, text, Encoding(mark=BYTE_ORDER_MARK * is_for_excel), source.path)


def _spelled(cells: Iterable[str], separator: str) -> list[str]:
    """A line break has every cell quoted, so that the row cannot be taken for several."""
    cells = list(cells)
    has_line_break = any("\n" in cell or "\r" in cell for cell in cells)
    return [
        '"' + cell.replace('"', '""') + '"' if has_line_break or separator in cell or '"' in cell else cell
        for cell in cells
    ]


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))
