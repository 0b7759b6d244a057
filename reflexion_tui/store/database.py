"""The SQLite file under `.reflexion/`. Deleting it loses history and evidence, and no lesson."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reflexion_tui.core.errors import BadInput, Fault

STORE_FORMAT = 2
_PATIENCE = 30  # seconds that another process may hold the store
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, started TEXT, parent INTEGER, label TEXT, plan TEXT,
    model TEXT, digest TEXT, notebook_version TEXT);
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, run INTEGER, kind TEXT, task TEXT, json TEXT);
CREATE INDEX IF NOT EXISTS events_by_run ON events (run, kind);
CREATE INDEX IF NOT EXISTS lesson_events ON events (json_extract(json, '$.id')) WHERE kind = 'lesson';
CREATE TABLE IF NOT EXISTS uses (
    lesson TEXT, model TEXT, run INTEGER, task TEXT, trial INTEGER, passed INTEGER, learning INTEGER);
CREATE INDEX IF NOT EXISTS uses_by_lesson ON uses (lesson, model);
CREATE TABLE IF NOT EXISTS visits (scope TEXT, run INTEGER, PRIMARY KEY (scope, run));
CREATE TABLE IF NOT EXISTS measurements (
    lesson TEXT, model TEXT, task TEXT, sample TEXT, passed_with INTEGER, passed_without INTEGER,
    PRIMARY KEY (lesson, model, task, sample));
CREATE TABLE IF NOT EXISTS notebooks (path TEXT PRIMARY KEY, content BLOB, unseen TEXT);
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY, path TEXT, label TEXT, start INTEGER, removed BLOB, inserted BLOB,
    undone INTEGER);
CREATE INDEX IF NOT EXISTS undone_changes ON changes (path) WHERE undone;
CREATE TABLE IF NOT EXISTS graves (
    path TEXT, lesson TEXT, offered INTEGER, json TEXT, PRIMARY KEY (path, lesson));
CREATE TABLE IF NOT EXISTS changed_files (change INTEGER, path TEXT, before BLOB, after BLOB);
CREATE TABLE IF NOT EXISTS untagged_cures (lesson TEXT PRIMARY KEY);
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""


class Database:
    def __init__(self, path: Path | None, schema: str = _SCHEMA, format: int = STORE_FORMAT) -> None:
        """With no path, nothing outlives the process."""
        self._path = path
        self._turn = threading.RLock()  # any thread may use it, and a transaction belongs to one
        self.kept: dict[str, Any] = {}  # for the ledger's sums, which all who use this connection share
        with self._named_faults():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                if not (ignore := path.with_name(".gitignore")).exists():
                    ignore.write_text("*\n")
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
            version = self.rows("PRAGMA user_version")[0][0]
            if version > format:
                raise BadInput(f"{path} is from a newer reflexion; upgrade to open it")
            self._use_write_ahead_log()
            if version < format:  # a later format only adds to the schema
                self._connection.executescript(schema)

    def rows(self, query: str, *values: object) -> list[Any]:
        # A lone surrogate, from a file name or a model, has no UTF-8 form.
        safe = [each.encode(errors="replace").decode() if isinstance(each, str) else each for each in values]
        with self._turn, self._named_faults():
            return self._connection.execute(query, safe).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._turn, self._named_faults(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    @contextlib.contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        """Whether this process got the lock of that name. It never waits."""
        from filelock import FileLock, Timeout  # not before the app's first frame

        with contextlib.ExitStack() as stack:
            held = True
            with self._named_faults():
                try:
                    if self._path:
                        stack.enter_context(FileLock(self._path.parent / "locks" / name, blocking=False))
                except Timeout:
                    held = False
            yield held

    @property
    def workspace(self) -> Path | None:
        return self._path and self._path.parent.parent

    def name_for(self, file: Path) -> str:
        """Relative where it can be, so that a workspace that is moved keeps its history."""
        file, root = file.resolve(), self._path and self._path.resolve().parent.parent
        return str(file.relative_to(root) if root and file.is_relative_to(root) else file)

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    def _use_write_ahead_log(self) -> None:
        # This switch ignores the busy timeout; whichever process wins makes it for all.
        for _ in range(100):
            with contextlib.suppress(sqlite3.OperationalError):
                self._connection.execute("PRAGMA journal_mode = WAL")
                break
            time.sleep(0.02)
        self._connection.execute("PRAGMA synchronous = NORMAL")

    @contextlib.contextmanager
    def _named_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise Fault(f"cannot use {self._path}: {error}; check the disk's space and permissions") from None
        except sqlite3.DatabaseError as error:
            raise Fault(
                f"{self._path} is damaged ({error}); move it away: the notebook loses nothing"
            ) from None
