"""Running untrusted SQL on the operator's SQLite file: reading only, and within limits."""

import contextlib
import functools
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs.shapes.sql_text import with_strict_names, without_ending, without_values

QUERY_SECONDS = 5
MAX_ROWS = 100_000
_MAX_RESULT_BYTES = 2**26
_MOST_VALUES = 5000  # of one column, for recognising in a question
_LONGEST_VALUE = 60
Rows = list[tuple[object, ...]]


class Column(NamedTuple):
    table: str
    name: str  # in lower case


class QueryFailed(Exception):
    pass


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class ReadOnlyDatabase:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        if not path.is_file():
            raise BadInput(f"the database {path} does not exist")
        try:
            with self._connection() as connection:
                self.columns = _columns(connection)
                self.references = {table: _references(connection, table) for table in self.columns}
        except sqlite3.Error as error:
            raise BadInput(f"{path} cannot be read as a SQLite database ({error})") from None
        if not self.columns:
            raise BadInput(f"the database {path} has no table")

    def rows(self, query: str) -> Rows:
        with self._checked(query) as connection:
            return _fetch(connection.execute(query))

    def compile(self, query: str) -> None:
        """Raises as `rows` would for a query that is faulty, without the time that running it takes."""
        with self._checked(query):
            pass

    @contextlib.contextmanager
    def _checked(self, query: str) -> Iterator[sqlite3.Connection]:
        """An authorizer would refuse JSON and full-text tables too, so the grammar says what only reads."""
        if not re.match(r"(select|with|values) ", without_values(query)):
            raise QueryFailed("it is not a SELECT, and it may only read")
        try:
            with self._connection() as connection:
                connection.execute(f"EXPLAIN {with_strict_names(query)}")
                connection.execute(f"EXPLAIN SELECT * FROM ({without_ending(query)})")
                yield connection
        except (sqlite3.Error, ValueError, OverflowError, MemoryError) as error:
            raise QueryFailed(
                str(error).replace("interrupted", f"it ran for over {QUERY_SECONDS} s")
            ) from None

    @functools.cached_property
    def values(self) -> dict[str, set[Column]]:
        """The short texts in the database, each with the columns that hold it."""
        found = defaultdict(set)
        for table, columns in self.columns.items():
            # A view can be broken or slow.
            with contextlib.suppress(sqlite3.Error), self._connection() as connection:
                for column in columns:
                    name = quoted(column)
                    rows = connection.execute(
                        f"SELECT DISTINCT {name} FROM (SELECT {name} FROM {quoted(table)} LIMIT {MAX_ROWS}) "
                        f"WHERE typeof({name}) = 'text' AND length({name}) "
                        f"<= {_LONGEST_VALUE} LIMIT {_MOST_VALUES}"
                    ).fetchall()
                    for (value,) in rows if len(rows) > 1 else ():  # a constant selects nothing
                        found[value].add(Column(table, column.lower()))
        return dict(found)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + QUERY_SECONDS
        with contextlib.closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_RESULT_BYTES)
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            connection.execute("PRAGMA query_only = ON")
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            yield connection


def _columns(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """With generated columns, and without the tables and columns that a virtual table keeps for itself."""
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    shadows = {name for _, name, kind, *_ in connection.execute("PRAGMA table_list") if kind == "shadow"}
    found = {}
    for (table,) in connection.execute(query).fetchall():
        with contextlib.suppress(sqlite3.OperationalError):  # it needs an extension, or a table that is gone
            if table not in shadows:
                columns = connection.execute(
                    "SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 1", [table]
                )
                found[table] = [name for (name,) in columns]
    return found


def _references(connection: sqlite3.Connection, table: str) -> list[str]:
    """The tables that its foreign keys point to, in lower case."""
    keys = connection.execute("SELECT lower([table]) FROM pragma_foreign_key_list(?)", [table])
    return [name for (name,) in keys]


def _fetch(cursor: sqlite3.Cursor) -> Rows:
    rows, size = [], 0
    for row in cursor:
        rows.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(rows) > MAX_ROWS or size > _MAX_RESULT_BYTES:
            raise QueryFailed(f"it gives over {MAX_ROWS:,} rows or {_MAX_RESULT_BYTES // 2**20} MB")
    return rows
