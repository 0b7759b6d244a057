"""The requests that were served. The app reads them from here, and feedback finds them by their ids."""

import os
from typing import Any, Literal

from reflexion_tui.config import Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.events import UsedLesson
from reflexion_tui.core.lesson import Scope, request_scope
from reflexion_tui.core.schema import Value
from reflexion_tui.store.key_values import KeyValueStore

REQUESTS_KEPT = 10_000
LONGEST_KEPT = 20_000  # characters of a request, and of a reply


class NotFound(BadInput):
    """No job, tag or served request has that name."""


class Served(Value):
    id: str  # it begins with the key of its request, as that of a job's answer does
    name: str  # of the job or the tag
    kind: Literal["job", "tag", "recall"]  # after a recall, the agent answers for itself
    time: float
    client: str
    model: str | None  # whose evidence it counts in
    request: str
    reply: str = ""
    lessons: tuple[UsedLesson, ...] = ()
    examples: tuple[tuple[str, str], ...] = ()  # each a request and its answer, in brief
    is_finished: bool = True
    doubt: str = ""  # why the reply may be wrong or incomplete
    proposal: str = ""  # the id of the changes that a job with tools would make
    outcome: Literal["", "passed", "failed", "corrected", "proposed"] = ""
    feedback: str = ""  # the reason for a failure, or the right answer

    @property
    def scope(self) -> Scope:
        """Where drafts about this very request stand."""
        return request_scope(self.name, self.id)

    @property
    def grounds(self) -> dict[str, Any]:
        """What a client is told beside the reply."""
        lessons = [lesson.text for lesson in self.lessons]
        return {
            "lessons": lessons,
            "doubtful": bool(self.doubt),
            "doubt": self.doubt,
            "proposal": self.proposal,
        }

    @property
    def best_answer(self) -> str:
        return self.feedback if self.outcome in ("corrected", "proposed") else self.reply


class ServedLog:
    def __init__(self, workspace: Workspace) -> None:
        path = workspace.state / "served.db"
        self._store = KeyValueStore(path if os.access(workspace.root, os.W_OK) else None)
        self._table = self._store.table("", "served")

    def add(self, served: Served) -> Served:
        self._table.put(served.id, served.model_dump())
        self._table.keep_about(REQUESTS_KEPT)
        return served

    def update(self, id: str, **changes: Any) -> None:
        self._table.put(id, self.get(id).but(**changes).model_dump())

    def get(self, id: str) -> Served:
        if not (stored := self._table.get(id.strip().lower())):
            raise NotFound(f"no request has the id '{id[:40]}' among the latest {REQUESTS_KEPT:,}")
        return Served.model_validate(stored)

    def last_in(self, name: str, key: str) -> Served:
        """The latest whose id begins with that key."""
        found = [stored for _, stored in self._table.items(key) if stored["name"] == name]
        if not found:
            raise NotFound(f"{name} has not had that request among the latest {REQUESTS_KEPT:,}")
        return Served.model_validate(max(found, key=lambda stored: stored["time"]))

    def latest(self, count: int) -> list[Served]:
        return sorted(map(Served.model_validate, self._table.latest(count)), key=lambda each: -each.time)

    def close(self) -> None:
        self._store.close()
