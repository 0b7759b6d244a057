"""Reading and writing tables as people have them: CSV, TSV, JSON, JSONL and Excel."""

from reflexion_tui.tables.formats import check_destination, open_table, write_table
from reflexion_tui.tables.table import NoSuchColumn, Row, Table

__all__ = ["NoSuchColumn", "Row", "Table", "check_destination", "open_table", "write_table"]
