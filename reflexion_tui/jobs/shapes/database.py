"""Running untrusted SQL on the operator's SQLite file: reading only, and within limits."""

import contextlib
import functools
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from reflexion_tui.core.errors import BadInput

QUERY_SECONDS = 5
MAX_ROWS = 100_000
_MAX_RESULT_BYTES = 2**26
_MAX_VALUE_BYTES = 2**20
_MOST_VALUES = 5000  # of one column, for recognising in a question
_LONGEST_VALUE = 60
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
Rows = list[tuple[object, ...]]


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
        except sqlite3.Error as error:
            raise BadInput(f"{path} cannot be read as a SQLite database ({error})") from None
        if not self.columns:
            raise BadInput(f"the database {path} has no table")

    def rows(self, query: str) -> Rows:
        try:
            with self._connection() as connection:
                connection.set_authorizer(_only_reading)
                cursor = connection.execute(query)
                if not cursor.description:
                    raise QueryFailed("it is not a SELECT")
                return _fetch(cursor)
        except (sqlite3.Error, ValueError, OverflowError, MemoryError) as error:
            reasons = {
                "interrupted": f"it ran for over {QUERY_SECONDS} s",
                "not authorized": "it may only read",
            }
            raise QueryFailed(reasons.get(str(error), str(error))) from None

    def compile(self, query: str) -> None:
        """Raises as `rows` would for a query that is faulty, without the time that running it takes."""
        self.rows(f"EXPLAIN {query}")

    @functools.cached_property
    def values(self) -> dict[str, set[str]]:
        """The short texts in the database, each with the names of the columns that hold it."""
        found = defaultdict(set)
        for table, columns in self.columns.items():
            for column in columns:
                name = quoted(column)
                query = (
                    f"SELECT DISTINCT {name} FROM (SELECT {name} FROM {quoted(table)} LIMIT {MAX_ROWS}) "
                    f"WHERE typeof({name}) = 'text' AND length({name}) "
                    f"<= {_LONGEST_VALUE} LIMIT {_MOST_VALUES}"
                )
                with contextlib.suppress(QueryFailed):  # a view can be broken or slow
                    rows = self.rows(query)
                    for (value,) in rows if len(rows) > 1 else ():  # a constant selects nothing
                        found[str(value)].add(column.lower())
        return dict(found)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + QUERY_SECONDS
        with contextlib.closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            yield connection


def _only_reading(action: int, *_: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


def _columns(connection: sqlite3.Connection) -> dict[str, list[str]]:
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    found = {}
    for (table,) in connection.execute(query).fetchall():
        with contextlib.suppress(sqlite3.OperationalError):  # it needs an extension, or a table that is gone
            found[table] = [row[1] for row in connection.execute(f"PRAGMA table_info({quoted(table)})")]
    return found


def _fetch(cursor: sqlite3.Cursor) -> Rows:
    rows, size = [], 0
    for row in cursor:
        rows.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(rows) > MAX_ROWS or size > _MAX_RESULT_BYTES:
            raise QueryFailed(f"it gives over {MAX_ROWS:,} rows or {_MAX_RESULT_BYTES // 2**20} MB")
    return rows
