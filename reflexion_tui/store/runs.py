"""Runs and their events."""

import contextlib
import functools
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.events import (
    Event,
    Judged,
    LessonWritten,
    Replied,
    Summary,
    TaskFinished,
    Token,
    TrialStarted,
)
from reflexion_tui.core.model import ModelInfo
from reflexion_tui.core.text import one_line
from reflexion_tui.core.wording import SHORT_ID, lesson_id
from reflexion_tui.store.database import Database
from reflexion_tui.store.moving import relocated, spellings

_PAGE = 1000


@functools.cache
def _reader() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def as_json(event: Event) -> str:
    return json.dumps({"event": event.event, **event.model_dump()})


@dataclass(frozen=True)
class Run:
    id: int
    started: str
    parent: int | None  # the comparison that this run is an arm of
    label: str
    plan: dict[str, Any]  # the tasks' sources and every setting: enough to resume
    model: str
    digest: str
    notebook_version: str


class Unfinished(NamedTuple):
    """What a run has spent, by task, on tasks that it must begin again."""

    tokens: Counter[str]
    trials: Counter[str]


class Runs:
    def __init__(self, database: Database) -> None:
        self._database, self._rows, self.close = database, database.rows, database.close

    def start(
        self,
        label: str,
        plan: dict[str, Any],
        model: ModelInfo,
        notebook_version: str,
        parent: int | None = None,
    ) -> int:
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        if root := self._database.workspace:
            plan = {**plan, "workspace": spellings(root)}
        values = (now, parent, label, json.dumps(plan), model.name, model.digest, notebook_version)
        return int(
            self._rows("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id", *values)[0][0]
        )

    def know_tasks(self, run: int, known: object) -> None:
        """Note in the plan's sources, if it has any, which tasks they gave."""
        query = "UPDATE runs SET plan = json_set(plan, '$.sources.known', json(?)) WHERE id = ? AND "
        self._rows(query + "json_array_length(plan, '$.sources.files')", json.dumps(known), run)

    @contextlib.contextmanager
    def claim(self, run: int) -> Iterator[None]:
        """Held while a run is live. The system lets go of it when the process ends, however that is."""
        with self._database.lock(f"run-{run}") as held:
            if not held:
                raise BadInput(f"run {run} is still running; let it finish, or stop it before resuming")
            yield

    def add(self, run: int, event: Event) -> None:
        if not isinstance(event, Token):
            task = getattr(event, "task", "")
            self._rows("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", run, event.event, task, as_json(event))

    def recent(self, count: int = -1) -> list[Run]:
        return self._select("parent IS NULL ORDER BY id DESC LIMIT ?", count)

    def arms(self, parent: int) -> list[Run]:
        return self._select("parent = ? ORDER BY id", parent)

    def get(self, run: int | None) -> Run:
        """With no number, the latest."""
        found = self.recent(1) if run is None else self._select("id = ?", str(run))
        if not found:
            raise BadInput(f"there is no run {run or 'yet'}; see `reflexion runs list`")
        return found[0]

    def events(self, run: int) -> Iterator[Event]:
        query = "SELECT id, json FROM events WHERE +run = ? AND id > ? AND id <= ? ORDER BY id LIMIT ?"
        first, end = self._rows("SELECT min(id), max(id) FROM events WHERE run = ?", run)[0]
        last = (first or 1) - 1
        while page := self._rows(query, run, last, end, _PAGE):
            yield from (_reader().validate_python(json.loads(text)) for _, text in page)
            last = page[-1][0]

    def finished(self, run: int) -> dict[str, TaskFinished]:
        """Each task's last outcome."""
        rows = self._rows("SELECT json FROM events WHERE run = ? AND kind = 'task_finished' ORDER BY id", run)
        return {task.task: task for task in (TaskFinished.model_validate(json.loads(row[0])) for row in rows)}

    def trials_started(self, run: int) -> list[TrialStarted]:
        rows = self._rows("SELECT json FROM events WHERE run = ? AND kind = 'trial_started' ORDER BY id", run)
        return [TrialStarted.model_validate(json.loads(row[0])) for row in rows]

    def verdicts(self, run: int) -> list[Judged]:
        rows = self._rows("SELECT json FROM events WHERE run = ? AND kind = 'verdict' ORDER BY id", run)
        return [Judged.model_validate(json.loads(row[0])) for row in rows]

    def completed(self, run: int) -> dict[str, TaskFinished]:
        """The outcomes that stand when the run is resumed: a task that ended in an error runs again."""
        return {name: task for name, task in self.finished(run).items() if task.ended_by != "error"}

    def unfinished(self, run: int) -> Unfinished:
        spent, done = Unfinished(Counter(), Counter()), self.completed(run)
        query = "SELECT task, json FROM events WHERE run = ? AND kind IN ('reply', 'verdict')"
        for task, text in self._rows(query, run):
            event = None if task in done else _reader().validate_python(json.loads(text))
            if isinstance(event, Replied):
                spent.tokens[event.task] += event.prompt_tokens + event.reply_tokens
            elif isinstance(event, Judged):
                spent.trials[event.task] += event.status != "error"
        return spent

    def finished_in_arms(self, parent: int) -> list[TaskFinished]:
        return [task for arm in self.arms(parent) for task in self.finished(arm.id).values()]

    def summary(self, run: int) -> Summary | None:
        rows = self._rows(
            "SELECT json FROM events WHERE run = ? AND kind = 'summary' ORDER BY id DESC LIMIT 1", run
        )
        return Summary.model_validate_json(rows[0][0]) if rows else None

    def state(self, run: int) -> str:
        summary = self.summary(run)
        return f"{summary.solved}/{summary.tasks} solved" if summary and not summary.halted else "unfinished"

    def describe(self, run: Run) -> str:
        when = run.started[:16].replace("T", " ")
        return one_line(f"{run.id}. {when} · {self.state(run.id)} · {run.model} · {run.label}")

    def origin(self, lesson: str) -> tuple[int, LessonWritten] | None:
        """The run and the failure that a lesson was written for."""
        query = "SELECT run, json FROM events WHERE kind = 'lesson' AND json_extract(json, '$.id') IN (?, ?)"
        for run, text in self._rows(f"{query} ORDER BY id", lesson, lesson[:SHORT_ID]):  # older ids are short
            if lesson_id((written := LessonWritten.model_validate(json.loads(text))).text) == lesson:
                return run, written
        return None

    def _select(self, condition: str, *values: object) -> list[Run]:
        rows = self._rows(f"SELECT * FROM runs WHERE {condition}", *values)
        return [Run(row[0], row[1], row[2], row[3], self._plan(row[4]), *row[5:]) for row in rows]

    def _plan(self, text: str) -> dict[str, Any]:
        root, plan = self._database.workspace, dict(json.loads(text))
        return relocated(plan, root) if root else plan


class FirstTry(NamedTuple):
    task: str
    passed: bool
    had_notebook: bool  # a lesson or an example was in its prompt


def first_tries(database: Database, run: int) -> list[FirstTry]:
    """In the order of their verdicts. A trial that ended in an error is left out."""
    helped = dict(
        database.rows(
            "SELECT task, json_array_length(json, '$.lessons') OR json_array_length(json, '$.examples')"
            " OR json_extract(json, '$.worked_examples')"
            " FROM events WHERE run = ? AND kind = 'trial_started' AND json_extract(json, '$.trial') = 1",
            run,
        )
    )
    verdicts = database.rows(
        "SELECT task, json_extract(json, '$.status') FROM events"
        " WHERE run = ? AND kind = 'verdict' AND json_extract(json, '$.trial') = 1 ORDER BY id",
        run,
    )
    graded = database.rows(
        "SELECT task FROM events"
        " WHERE run = ? AND kind = 'task_finished' AND json_extract(json, '$.hidden_passed') = 0",
        run,
    )
    refuted = {task for [task] in graded}
    return [
        FirstTry(task, status == "pass" and task not in refuted, bool(helped.get(task)))
        for task, status in verdicts
        if status != "error"
    ]
