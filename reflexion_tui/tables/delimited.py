"""CSV and TSV."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import format_of
from reflexion_tui.tables import header
from reflexion_tui.tables.csv_syntax import NO_SEPARATOR, SplitRow, spelled, split_rows
from reflexion_tui.tables.formulas import is_error, never_a_formula, unguarded
from reflexion_tui.tables.table import AnsweredRows, NameKey, Row, Table
from reflexion_tui.tables.text_file import TextFile
from reflexion_tui.text_encoding import BYTE_ORDER_MARK

_SEPARATORS = "\t;|,"  # where two fit equally well, the one that is rarer in text wins
_FIRST_LINES = 2000
_DECLARATION = re.compile(r'(?i)"?sep=([^\w"\r\n])"?[,;\t]*\s*')
# A table that was copied from a chat may still have Markdown's fence around it, or its rule below the header.
_MARKDOWN = re.compile(r"\s*(?:```(?:[ct]sv)?|\|?(?: *:?--+:? *\|)+[ :-]*)\s*")


class _Layout(NamedTuple):
    separator: str
    rows: list[SplitRow]  # the first few, from the header on

    @property
    def header(self) -> SplitRow:
        return self.rows[0]


class DelimitedTable(Table):
    def __init__(self, path: Path, wanted: Sequence[str], key: NameKey) -> None:
        self.file = TextFile(path)
        with self.file.open() as text:
            first, rest = text.readline(), "".join(itertools.islice(text, _FIRST_LINES))
        self._declared = found[1] if (found := _DECLARATION.fullmatch(first)) else ""
        first = "\n" if self._declared or _MARKDOWN.fullmatch(first) else first
        if not (layout := _find_layout(first + rest, self._declared, wanted, key)):
            raise BadInput(f"{path} is empty; it needs a header row")
        super().__init__(path, [*map(unguarded, layout.header.cells)], wanted, key)
        self._header_row = layout.header
        self.separator = layout.separator if len(self.header) > 1 else ""

    def rows(self) -> Iterator[Row]:
        for split in self._split_rows():
            if split.line <= self._header_row.line or _MARKDOWN.fullmatch(split.text):
                continue
            self._check(split)
            stored = self._by_column(split.cells)
            cells = [unguarded(cell).replace("\r\n", "\n").replace("\r", "\n") for cell in stored.values()]
            if self._holds_data(cells, self.header):
                row = Row(split.line, self._by_column(cells), stored)
                self._refuse_errors(row, (column for column, cell in stored.items() if is_error(cell)))
                yield row

    def with_answers(self, added: Sequence[str], rows: AnsweredRows) -> Iterable[bytes]:
        return self.file.encoded(self._edited(added, rows))

    def _edited(self, added: Sequence[str], rows: AnsweredRows) -> Iterator[str]:
        separator = self.separator or self._declared or separator_for(self.path)
        changes = ((row.line, dict(new)) for row, new in rows)
        line, new = self._header_row.line, {name: name for name in added}
        for split in self._split_rows():
            if split.line != line:
                yield split.text + split.line_end
                continue
            # A single column needed no quotes around a separator, and now it does.
            cells = self._by_column(split.written if self.separator else spelled(split.cells, separator))
            cells |= zip(new, spelled(map(never_a_formula, new.values()), separator), strict=True)
            yield separator.join(cells[name] for name in (*self.columns, *added)) + split.line_end
            line, new = next(changes, (0, {}))

    def _split_rows(self) -> Iterator[SplitRow]:
        with self.file.open() as text:
            yield from split_rows(text, self.separator or NO_SEPARATOR)

    def _by_column(self, cells: list[str]) -> dict[str, str]:
        return dict.fromkeys(self.columns, "") | dict(zip(self.columns, cells, strict=False))

    def _check(self, row: SplitRow) -> None:
        where = f"{self.path}, line {row.line}"
        to_keep_it = 'to keep a quote as text, write it twice and put the cell in quotes, as in """Hello"'
        # Many programs write a TSV with no quoting at all, so there a lone quote is text.
        if row.has_unclosed_quote and self.separator not in ("\t", ""):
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
        if not self.separator or len(row.lines) == 1 or row.quotes > 2:
            return False
        fewest = max(2, min(header.filled_width(row.cells), len(self.columns)))
        most = max(len(self.columns), len(row.cells))
        is_a_row = [
            fewest <= self._width_of(line) <= most for line in row.lines if line.strip(f"{self.separator} ")
        ]
        return is_a_row[0] and is_a_row[-1] and sum(is_a_row) > len(is_a_row) * 2 / 3

    def _width_of(self, line: str) -> int:
        """In cells. A separator does not count in indented code, in prose or among thousands."""
        if line.startswith("  ") or (line.startswith("\t") and self.separator != "\t"):
            return 0
        if self.separator == "\t":
            return line[1:].count("\t") + 1
        before_a_cell = "(?=.)" if f"{self.separator} " in self._header_row.text else r"(?=\S)"
        not_in_thousands = r"(?!(?<=\d,)\d{3}\b)"
        return len(re.split(re.escape(self.separator) + before_a_cell + not_in_thousands, line))


def _find_layout(text: str, declared: str, wanted: Sequence[str], key: NameKey) -> _Layout | None:
    shaped, named = [], []
    for separator in declared or _SEPARATORS + NO_SEPARATOR:
        rows = list(itertools.islice(split_rows(io.StringIO(text, newline=""), separator), header.FIRST_ROWS))
        cells = [row.cells for row in rows]
        place = header.by_shape(cells)
        if place is not None and (declared or _is_a_table(rows, place, separator)):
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
    reads_as_names = f"{separator} " not in first.text and any(map(str.isalpha, first.text))
    return reads_as_names and sum(len(row.cells) > 1 for row in others) > len(others) / 2


def _fit(layout: _Layout) -> tuple[bool, int, int]:
    width = len(layout.header.cells)
    return width > 1, sum(len(row.cells) == width for row in layout.rows), width


def separator_for(path: Path) -> str:
    return "," if format_of(path) == ".csv" else "\t"


def converted(source: Table, added: Sequence[str], rows: AnsweredRows, separator: str) -> Iterator[bytes]:
    def line(cells: Iterable[str]) -> bytes:
        return (separator.join(spelled(cells, separator)) + "\n").encode(errors="backslashreplace")

    # Excel reads UTF-8 only behind a byte order mark, and a file in any other encoding probably came from it.
    if isinstance(source, DelimitedTable) and (source.file.mark or source.file.encoding != "utf-8"):
        yield BYTE_ORDER_MARK.encode()
    yield line(map(never_a_formula, (*source.header, *added)))
    for row, new in rows:
        # What was CSV already is left as its owner wrote it.
        kept = row.stored if isinstance(source, DelimitedTable) else _guarded(row.cells)
        cells = {**kept, **_guarded(new)}
        yield line(cells[column] for column in (*source.columns, *added))


def _guarded(cells: Mapping[str, str]) -> dict[str, str]:
    return {column: never_a_formula(cell) for column, cell in cells.items()}
