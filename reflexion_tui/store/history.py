"""A notebook's past: its changes, and the lessons that have left it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.store.database import Database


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

    def head(self) -> bytes | None:
        """The content last seen."""
        rows = self._rows("SELECT content FROM notebooks WHERE path = ?", self._path)
        return bytes(rows[0][0]) if rows else None

    def unseen(self) -> list[str]:
        """The ids that we have added since an editor last saved the file."""
        rows = self._rows("SELECT unseen FROM notebooks WHERE path = ?", self._path)
        return list(json.loads(rows[0][0])) if rows else []

    def set_head(self, content: bytes, unseen: Sequence[str]) -> None:
        self._rows(
            "INSERT OR REPLACE INTO notebooks VALUES (?, ?, ?)", self._path, content, json.dumps(unseen)
        )

    def add_change(self, label: str, before: bytes, after: bytes) -> None:
        start = Prefix.similarity(before, after)
        end = Postfix.similarity(before[start:], after[start:])
        removed, inserted = before[start : len(before) - end], after[start : len(after) - end]
        self._rows("DELETE FROM changes WHERE path = ? AND undone", self._path)
        self._rows(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, 0)", self._path, label, start, removed, inserted
        )

    def next_change(self, backwards: bool) -> Change | None:
        which = "NOT undone ORDER BY id DESC" if backwards else "undone ORDER BY id"
        query = f"SELECT id, label, start, removed, inserted FROM changes WHERE path = ? AND {which} LIMIT 1"
        return next((Change(*row) for row in self._rows(query, self._path)), None)

    def original(self, content: bytes) -> bytes:
        """The content before the first change that is known."""
        query = "SELECT id, label, start, removed, inserted FROM changes WHERE path = ? AND NOT undone"
        for row in self._rows(f"{query} ORDER BY id DESC", self._path):
            content = Change(*row).applied(content, backwards=True)
        return content

    def mark(self, change: Change, undone: bool) -> None:
        self._rows("UPDATE changes SET undone = ? WHERE id = ?", undone, change.id)

    def bury(self, lessons: Iterable[Lesson], offered: bool = False) -> None:
        for lesson in lessons:
            fields = [lesson.words, str(lesson.scope), lesson.pinned, lesson.muted, lesson.notes]
            values = (self._path, lesson.id, offered, json.dumps(fields))
            self._rows("INSERT OR REPLACE INTO graves VALUES (?, ?, ?, ?)", *values)

    def unbury(self, ids: Iterable[str]) -> None:
        query = "DELETE FROM graves WHERE path = ? AND lesson IN (SELECT value FROM json_each(?))"
        self._rows(query, self._path, json.dumps(list(ids)))

    def is_buried(self, lesson: str) -> bool:
        return bool(self._rows("SELECT 1 FROM graves WHERE path = ? AND lesson = ?", self._path, lesson))

    def offered(self) -> list[Lesson]:
        rows = self._rows("SELECT json FROM graves WHERE path = ? AND offered ORDER BY rowid", self._path)
        return [
            Lesson(text, Scope.of_heading(heading), pinned, muted, tuple(notes))
            for text, heading, pinned, muted, notes in (json.loads(row[0]) for row in rows)
        ]
