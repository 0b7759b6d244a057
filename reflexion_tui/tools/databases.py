"""SQLite files, which are copied and compared by what they hold. Another program may have them open."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from reflexion_tui.core.errors import Fault
from reflexion_tui.sandbox.tree import copy_as_it_is

_SIDE_FILES = ("-wal", "-shm", "-journal")
_LONGEST_WAIT = 5  # seconds for which another program may hold a lock


def is_database(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def is_in_use(path: Path) -> bool:
    return any(Path(f"{path}{ending}").exists() for ending in _SIDE_FILES) and is_database(path)


def is_side_file(path: Path) -> bool:
    return path.name.endswith(_SIDE_FILES) and is_database(
        path.with_name(path.name.rpartition("-")[0] or "-")
    )


def copy_file(source: Path, copy: Path) -> None:
    """Any file. A database's side files go into its copy, which may be written to."""
    if is_side_file(source):
        return
    if is_in_use(source):
        transfer(source, copy)
    else:
        copy_as_it_is(source, copy)
    if not copy.is_symlink():
        copy.chmod(copy.stat().st_mode | 0o600)


def transfer(source: Path, target: Path) -> None:
    """In one transaction, so that those who have the target open see the old content or the new."""

    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("another program has locked the database")

    try:
        with _opened(source) as reading, _opened(target) as writing:
            reading.backup(writing, progress=give_up_if_locked)
    except sqlite3.Error as error:
        raise Fault(f"cannot copy {source} to {target}: {error}") from None


def content(path: Path) -> list[str]:
    """A line for each table, index and row. Raises `sqlite3.Error` if the file is damaged."""
    with _opened(path) as connection:
        lines = [f"user_version: {connection.execute('PRAGMA user_version').fetchone()[0]}"]
        for kind, name, definition in _definitions(connection):
            lines.append(definition)
            if kind == "table" and not definition.upper().startswith("CREATE VIRTUAL"):
                quoted = name.replace('"', '""')
                lines += (f"{name}: {row}" for row in connection.execute(f'SELECT * FROM "{quoted}"'))
        return lines


def schema(path: Path) -> list[str]:
    with _opened(path) as connection:
        found = _definitions(connection)
    shown = (
        each for kind, name, each in found if kind in ("table", "view") and not name.startswith("sqlite_")
    )
    return [" ".join(each.split()) for each in shown]


def _definitions(connection: sqlite3.Connection) -> list[tuple[str, str, str]]:
    return connection.execute("SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall()


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect(path, _LONGEST_WAIT)) as connection:
        connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        yield connection
