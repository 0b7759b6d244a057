"""Choosing a table's reader and writer by the name of its file."""

import gzip
import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.files import MAX_FILE_MB, Destination, format_of, is_gzipped, reading, replacement
from reflexion_tui.tables import delimited, header, json_rows
from reflexion_tui.tables.table import NameKey, NoSuchColumn, Row, Table, distinct, loose_name

_DELIMITED = (".csv", ".tsv", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_EXCEL = ".xlsx"


def open_table(path: Path, wanted: Sequence[str] = (), key: NameKey = loose_name) -> Table:
    """The header must hold the `wanted` columns, which also help to find it. `key` says how names match."""
    suffix = _suffix(path)
    with reading(path) as file:
        file.seek(MAX_FILE_MB * 2**20)
        if file.read(1):
            raise BadInput(f"{path} is over the limit of {MAX_FILE_MB} MB; split it")
    table: Table
    if suffix == _EXCEL:
        from reflexion_tui.tables.excel import ExcelTable

        table = ExcelTable(path, wanted, key)
    elif suffix in _JSON:
        table = json_rows.JsonTable(path, wanted, key)
    else:
        table = delimited.DelimitedTable(path, wanted, key)
    for name in wanted:
        try:
            table.column(name)
        except NoSuchColumn:
            raise NoSuchColumn(path, name, table.columns, missing_header(table)) from None
    return table


def missing_header(table: Table) -> str:
    """What to tell the operator if the table seems to start with a row of data, and otherwise nothing."""
    if isinstance(table, json_rows.JsonTable):
        return ""
    rows = [list(row.cells.values()) for row in itertools.islice(table.rows(), header.FIRST_ROWS)]
    if not header.is_missing(table.header, rows):
        return ""
    first = ", ".join(shorten(one_line(cell), 40) for cell in table.header[:4])
    return (
        f'it seems to have no header, since "{first}" reads as a row. Add a first row that names the columns'
    )


def table_destination(path: Path) -> Destination:
    _suffix(path)
    return Destination(path)


def write_table(
    path: Path,
    source: Table,
    added_columns: Sequence[str],
    rows: Iterable[tuple[Row, Sequence[str]]],
    blank: Collection[str] = (),
) -> list[str]:
    """Writes the source's columns and then the added ones, whose cells never become formulas.

    Written over the source, the file keeps all else that it holds. An added column that is among the
    source's `blank` ones fills it. Returns the added columns' names as written: any other that the source
    already has gains a number.
    """
    suffix, destination = _suffix(path), Destination(path)
    taken = {loose_name(column): column for column in source.columns}
    asked = [taken.get(loose_name(name), name) for name in added_columns]
    added = distinct([*source.columns, *(name for name in asked if name not in blank)])[len(source.columns) :]
    appended = iter(added)
    names = [name if name in blank else next(appended) for name in asked]
    answered = ((row, dict(zip(names, cells, strict=True))) for row, cells in rows)
    if source.is_at(path):
        pieces = source.with_answers(added, answered)
    elif suffix == _EXCEL:
        from reflexion_tui.tables import excel

        pieces = excel.converted(source, added, answered)
    elif suffix in _JSON:
        pieces = json_rows.converted(source, answered, as_array=suffix == ".json")
    else:
        kept = source.separator if suffix == _suffix(source.path) else ""
        pieces = delimited.converted(source, added, answered, kept or delimited.separator_for(path))
    with replacement(path, destination.refuse_if_taken) as file:
        if is_gzipped(path):
            with gzip.GzipFile(path.name, "wb", fileobj=file) as packed:
                packed.writelines(pieces)
        else:
            file.writelines(pieces)
    return names


def _suffix(path: Path) -> str:
    if (suffix := format_of(path)) not in (*_DELIMITED, *_JSON, _EXCEL):
        raise BadInput(f"{path} is not a kind of table; use .csv, .tsv, .xlsx, .json or .jsonl")
    return suffix
