"""Choosing a table's reader and writer by the name of its file."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables import delimited, json_rows
from reflexion_tui.tables.streams import refuse_if_too_large, replacing
from reflexion_tui.tables.table import AddedRows, NameKey, Row, Table, distinct, loose_name

_DELIMITED = (".csv", ".tsv", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_EXCEL = ".xlsx"


def open_table(path: Path, wanted: Sequence[str] = (), key: NameKey = loose_name) -> Table:
    """The header must hold the `wanted` columns, which also help to find it. `key` says how names match."""
    suffix = _suffix(path)
    refuse_if_too_large(path)
    table: Table
    if suffix == _EXCEL:
        from reflexion_tui.tables.excel import ExcelTable

        table = ExcelTable(path, wanted, key)
    elif suffix in _JSON:
        table = json_rows.JsonTable(path, key)
    else:
        table = delimited.DelimitedTable(path, wanted, key)
    for name in wanted:
        table.column(name)
    return table


def check_destination(path: Path) -> None:
    """For a writer that has long work to do first."""
    _suffix(path)
    if path.is_dir():
        raise BadInput(f"{path} is a folder; name a file")


def write_table(
    path: Path, source: Table, added_columns: Sequence[str], rows: AddedRows, blank: Collection[str] = ()
) -> list[str]:
    """Writes the source's columns and then the added ones, whose cells never become formulas.

    An added column that is among the source's `blank` ones fills it. Returns the added columns' names as
    written: any other that the source already has gains a number.
    """
    suffix = _suffix(path)
    taken = {loose_name(column): column for column in source.columns}
    names = [taken.get(loose_name(name), name) for name in added_columns]
    added = distinct([*source.columns, *(name for name in names if name not in blank)])[len(source.columns) :]
    if blank:
        rows = (_filled(row, names, cells, blank, suffix) for row, cells in rows)
    with replacing(path) as file:
        _write(file, suffix, source, added, rows)
    appended = iter(added)
    return [name if name in blank else next(appended) for name in names]


def _filled(
    row: Row, names: Sequence[str], cells: Sequence[str], blank: Collection[str], suffix: str
) -> tuple[Row, list[str]]:
    """The row with its blank columns filled, and the cells that are left to add."""
    new = {name: cell for name, cell in zip(names, cells, strict=True) if name in blank}
    if suffix in _DELIMITED:
        new = {name: delimited.never_a_formula(cell) for name, cell in new.items()}
    rest = [cell for name, cell in zip(names, cells, strict=True) if name not in blank]
    return Row(row.line, row.cells | new, {**row.stored, **new} if row.stored else None), rest


def _write(file: IO[bytes], suffix: str, source: Table, added: Sequence[str], rows: AddedRows) -> None:
    if suffix == _EXCEL:
        from reflexion_tui.tables import excel

        excel.write(file, source, added, rows)
    elif suffix in _JSON:
        json_rows.write(file, source, added, rows, as_array=suffix == ".json")
    else:
        kept = source.separator if suffix == _suffix(source.path) else ""
        delimited.write(file, source, added, rows, kept or ("," if suffix == ".csv" else "\t"))


def _suffix(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*_DELIMITED, *_JSON, _EXCEL):
        raise BadInput(f"{path} is not a kind of table; use .csv, .tsv, .xlsx, .json or .jsonl")
    return suffix
