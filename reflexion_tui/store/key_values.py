"""Values by key, for caches and unfinished work such as those in `jobs.db`. Nothing learned is here."""

import json
import random
import sys
from pathlib import Path
from typing import Any

from reflexion_tui.store.database import Database

_FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    job TEXT, shelf TEXT, key TEXT, value BLOB, PRIMARY KEY (job, shelf, key));
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class KeyValueTable:
    """Values of one kind for one job, by key."""

    def __init__(self, database: Database, job: str, name: str) -> None:
        self._rows, self._place = database.rows, (job, name)

    def get_bytes(self, key: str) -> bytes | None:
        rows = self._rows(
            "SELECT value FROM entries WHERE job = ? AND shelf = ? AND key = ?", *self._place, key
        )
        return bytes(rows[0][0]) if rows else None

    def put_bytes(self, key: str, value: bytes) -> None:
        self._rows("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", *self._place, key, value)

    def get(self, key: str, default: Any = None) -> Any:
        data = self.get_bytes(key)
        return default if data is None else json.loads(data)

    def put(self, key: str, value: object) -> None:
        self.put_bytes(key, json.dumps(value).encode())

    def items(self, prefix: str = "") -> list[tuple[str, Any]]:
        """Those whose keys begin so, the oldest first."""
        rows = self._rows(
            "SELECT key, value FROM entries WHERE job = ? AND shelf = ? AND key BETWEEN ? AND ?"
            " ORDER BY rowid",
            *(*self._place, prefix, prefix + chr(sys.maxunicode)),
        )
        return [(key, json.loads(value)) for key, value in rows]

    def latest(self, count: int) -> list[Any]:
        """The values last put, the latest first."""
        rows = self._rows(
            "SELECT value FROM entries NOT INDEXED WHERE job = ? AND shelf = ? ORDER BY rowid DESC LIMIT ?",
            *(*self._place, count),
        )
        return [json.loads(value) for [value] in rows]

    def values(self) -> list[Any]:
        return [value for _, value in self.items()]

    def remove(self, key: str) -> None:
        self._rows("DELETE FROM entries WHERE job = ? AND shelf = ? AND key = ?", *self._place, key)

    def keep_about(self, count: int) -> None:
        """For after each `put`. Trimming reads every key, so the table may outgrow `count` by a hundredth."""
        if random.randrange(count) < 100:
            self.keep_latest(count)

    def keep_latest(self, count: int) -> None:
        self._rows(
            "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE job = ? AND shelf = ?"
            " ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            *(*self._place, count),
        )


class KeyValueStore:
    def __init__(self, path: Path | None) -> None:
        """With no path, nothing outlives the process."""
        self._database = Database(path, _SCHEMA, _FORMAT)
        self._database.rows("PRAGMA secure_delete = ON")  # a deleted row leaves no text in the file

    def table(self, job: str, name: str) -> KeyValueTable:
        return KeyValueTable(self._database, job, name)

    def forget(self, job: str) -> None:
        self._database.rows("DELETE FROM entries WHERE job = ?", job)

    def close(self) -> None:
        self._database.close()
