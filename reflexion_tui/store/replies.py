"""Replies that models have given, kept so that a comparison need not wait for them again."""

import json
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.model import Chunk, Usage
from reflexion_tui.store.database import Database

_FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    request TEXT, max_tokens INTEGER, json TEXT, PRIMARY KEY (request, max_tokens));
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class StoredReply(NamedTuple):
    chunks: list[Chunk]
    usage: Usage | None  # none if its reader had heard enough before it ended


class Replies:
    """A cache: deleting its file loses only time. `request` is a digest of all but the limit on tokens."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, _SCHEMA, _FORMAT)

    def find(self, request: str, max_tokens: int) -> StoredReply | None:
        """A reply that ended by itself would have been the same under any limit that it fits."""
        query = "SELECT max_tokens, json FROM replies WHERE request = ? ORDER BY rowid"
        for limit, text in self._database.rows(query, request):
            chunks, usage = json.loads(text)
            reply = StoredReply([Chunk(*chunk) for chunk in chunks], usage and Usage(*usage))
            fits = reply.usage and not reply.usage.cut_short and reply.usage.reply_tokens < max_tokens
            if fits or limit == max_tokens:
                return reply
        return None

    def keep(self, request: str, max_tokens: int, reply: StoredReply) -> None:
        chunks = [(chunk.text, chunk.thinking) for chunk in reply.chunks]
        usage = reply.usage and (reply.usage.prompt_tokens, reply.usage.reply_tokens, reply.usage.cut_short)
        query = "INSERT OR IGNORE INTO replies VALUES (?, ?, ?)"
        self._database.rows(query, request, max_tokens, json.dumps([chunks, usage]))

    def forget(self, request: str, max_tokens: int) -> None:
        self._database.rows("DELETE FROM replies WHERE request = ? AND max_tokens = ?", request, max_tokens)

    def close(self) -> None:
        self._database.close()
