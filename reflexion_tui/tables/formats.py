"""Choosing a table's reader and writer by the name of its file."""

from collections.abc import Sequence
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables import delimited, json_rows
from reflexion_tui.tables.streams import refuse_if_too_large, replacing
from reflexion_tui.tables.table import AddedRows, NameKey, Table, distinct, loose_name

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


def write_table(path: Path, source: Table, added_columns: Sequence[str], rows: AddedRows) -> list[str]:
    """Writes the source's columns and then the added ones, whose cells never become formulas.

    Returns the added columns' names as written: one that the source already has gains a number.
    """
    suffix = _suffix(path)
    added = distinct([*source.columns, *added_columns])[len(source.columns) :]
    with replacing(path) as file:
        if suffix == _EXCEL:
            from reflexion_tui.tables import excel

            excel.write(file, source, added, rows)
        elif suffix in _JSON:
            json_rows.write(file, source, added, rows, as_array=suffix == ".json")
        else:
            kept = source.separator if suffix == _suffix(source.path) else ""
            delimited.write(file, source, added, rows, kept or ("," if suffix == ".csv" else "\t"))
    return added


def _suffix(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*_DELIMITED, *_JSON, _EXCEL):
        raise BadInput(f"{path} is not a kind of table; use .csv, .tsv, .xlsx, .json or .jsonl")
    return suffix
