"""A notebook's past: its changes, and the lessons and examples that have left it."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from reflexion_tui.store.database import Database

OUTSIDE = "an edit made outside"
_CHANGES = "SELECT id, label, start, removed, inserted FROM changes WHERE path = ?"


class FileChange(NamedTuple):
    """Of a file that changes together with the notebook. None stands for no file."""

    path: Path
    before: bytes | None
    after: bytes | None


class Change(NamedTuple):
    id: int
    label: str
    start: int
    removed: bytes
    inserted: bytes

    def applied(self, content: bytes, backwards: bool) -> bytes:
        old, new = (self.inserted, self.removed) if backwards else (self.removed, self.inserted)
        return content[: self.start] + new + content[self.start + len(old) :]


class History:
    def __init__(self, database: Database, notebook: Path) -> None:
        self._rows, self.transaction = database.rows, database.transaction
        self._path = database.name_for(notebook)
        self._workspace = Path(os.path.abspath(database.workspace or ""))

    def head(self) -> bytes | None:
        """The content last seen."""
        rows = self._rows("SELECT content FROM notebooks WHERE path = ?", self._path)
        return bytes(rows[0][0]) if rows else None

    def set_head(self, content: bytes) -> None:
        self._rows("INSERT OR REPLACE INTO notebooks VALUES (?, ?, '[]')", self._path, content)

    def add_change(self, label: str, before: bytes, after: bytes, files: Iterable[FileChange] = ()) -> None:
        start = Prefix.similarity(before, after)
        end = Postfix.similarity(before[start:], after[start:])
        removed, inserted = before[start : len(before) - end], after[start : len(after) - end]
        for [undone] in self._rows("DELETE FROM changes WHERE path = ? AND undone RETURNING id", self._path):
            self._rows("DELETE FROM changed_files WHERE change = ?", undone)
        values = (self._path, label, start, removed, inserted)
        [[change]] = self._rows("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, 0) RETURNING id", *values)
        for path, *contents in files:
            name = os.path.relpath(path, self._workspace)
            self._rows("INSERT INTO changed_files VALUES (?, ?, ?, ?)", change, name, *contents)

    def files_of(self, change: Change) -> list[FileChange]:
        """Only within the workspace, since a store may have come with someone else's folder."""
        rows = self._rows("SELECT path, before, after FROM changed_files WHERE change = ?", change.id)
        files = (FileChange(Path(os.path.abspath(self._workspace / name)), *rest) for name, *rest in rows)
        return [file for file in files if file.path.is_relative_to(self._workspace)]

    def next_to_redo(self) -> list[Change]:
        return [Change(*row) for row in self._rows(f"{_CHANGES} AND undone ORDER BY id LIMIT 1", self._path)]

    def latest(self, count: int = -1) -> list[Change]:
        """The changes that stand, the latest first."""
        rows = self._rows(f"{_CHANGES} AND NOT undone ORDER BY id DESC LIMIT ?", self._path, count)
        return [Change(*row) for row in rows]

    def mark(self, change: Change, undone: bool) -> None:
        self._rows("UPDATE changes SET undone = ? WHERE id = ?", undone, change.id)

    def bury(self, ids: Iterable[str]) -> None:
        query = "INSERT OR REPLACE INTO graves SELECT ?, value, 0, NULL FROM json_each(?)"
        self._rows(query, self._path, json.dumps(list(ids)))

    def unbury(self, ids: Iterable[str]) -> None:
        query = "DELETE FROM graves WHERE path = ? AND lesson IN (SELECT value FROM json_each(?))"
        self._rows(query, self._path, json.dumps(list(ids)))

    def is_buried(self, id: str) -> bool:
        return bool(self._rows("SELECT 1 FROM graves WHERE path = ? AND lesson = ?", self._path, id))

    def offer(self, fields_by_id: Mapping[str, object]) -> None:
        """Bury them with all that it takes to bring them back."""
        for id, fields in fields_by_id.items():
            self._rows(
                "INSERT OR REPLACE INTO graves VALUES (?, ?, 1, ?)", self._path, id, json.dumps(fields)
            )

    def offered(self) -> list[Any]:
        rows = self._rows("SELECT json FROM graves WHERE path = ? AND offered ORDER BY rowid", self._path)
        return [json.loads(row[0]) for row in rows]
