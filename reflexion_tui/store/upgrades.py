"""Bringing what an earlier release stored up to date, in ways that leave the store's format as it is."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable

from reflexion_tui.core.wording import SHORT_ID, lesson_id
from reflexion_tui.store.database import Database

_EXACT_IDS = "exact lesson ids"
_EVIDENCE_COLUMNS = {
    "uses": "model, run, task, trial, passed, learning",
    "measurements": "model, task, sample, passed_with, passed_without",
}


def lengthen_lesson_ids(database: Database, ids_in: Callable[[bytes], Iterable[str]]) -> None:
    """Ids were once all short. What is stored under one passes to the lessons that had it at the time."""
    database.rows("CREATE TABLE IF NOT EXISTS upgrades (name TEXT PRIMARY KEY)")
    if database.rows("SELECT 1 FROM upgrades WHERE name = ?", _EXACT_IDS):
        return
    with database.transaction():
        if not database.rows("INSERT OR IGNORE INTO upgrades VALUES (?) RETURNING 1", _EXACT_IDS):
            return  # another process was quicker
        ids = {
            each for [content] in database.rows("SELECT content FROM notebooks") for each in ids_in(content)
        }
        for row, fields in database.rows("SELECT rowid, json FROM graves"):
            ids.add(buried := lesson_id(json.loads(fields)[0]))
            database.rows("UPDATE OR REPLACE graves SET lesson = ? WHERE rowid = ?", buried, row)
        _hand_on_evidence(database, ids)


def _hand_on_evidence(database: Database, ids: set[str]) -> None:
    heirs = defaultdict(list)
    for each in ids:
        if len(each) > SHORT_ID:
            heirs[each[:SHORT_ID]].append(each)
    for table, columns in _EVIDENCE_COLUMNS.items():
        for short, longer in heirs.items():
            for heir in longer:
                copy = f"INSERT OR IGNORE INTO {table} SELECT ?, {columns} FROM {table} WHERE lesson = ?"
                database.rows(copy, heir, short)
            if short not in ids:
                database.rows(f"DELETE FROM {table} WHERE lesson = ?", short)
