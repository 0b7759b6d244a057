"""Reading and writing tables as people have them: CSV, TSV, JSON, JSONL and Excel."""

from reflexion_tui.tables.formats import missing_header, open_table, table_destination, write_table
from reflexion_tui.tables.table import NoSuchColumn, Row, Table

__all__ = ["NoSuchColumn", "Row", "Table", "missing_header", "open_table", "table_destination", "write_table"]
