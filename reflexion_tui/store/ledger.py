"""What lessons have done, for one model."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from reflexion_tui.core.evidence import Evidence, Pair
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.trial import Trial
from reflexion_tui.store.database import Database

_FIRST_DAY = 10**7  # above the number of any stored run


def todays_run() -> int:
    """Jobs have no runs, so all the answers of one day count as one. Its number spells the date."""
    return int(date.today().strftime("%Y%m%d"))


class Use(NamedTuple):
    run: int
    task: str  # or the name of a job, and the id of its answer
    trial: int
    passed: bool
    model: str

    @property
    def is_answer(self) -> bool:
        return not 0 < self.run < _FIRST_DAY

    @property
    def place(self) -> str:
        if self.is_answer:
            return f"an answer of {self.task}"
        return f"run {self.run}, {self.task}, trial {self.trial}"


class Ledger:
    def __init__(self, database: Database, model: str) -> None:
        self._database, self._rows, self.model = database, database.rows, model

    def learning_evidence(self) -> dict[str, Evidence]:
        """Adding up all uses is dear, so the sums are kept until this process or another changes them."""
        kept, version = self._database.kept, self._rows("PRAGMA data_version")
        if self.model not in kept or kept[self.model][0] != version:
            kept[self.model] = version, self.evidence(learning_only=True)
        return dict(kept[self.model][1])

    def _change(self, query: str, *values: object) -> None:
        """For a write that may change the learning evidence."""
        self._rows(query, *values)
        self._database.kept = {}  # not cleared, since another thread may be about to store the old sums

    def evidence(self, lesson: str | None = None, learning_only: bool = False) -> dict[str, Evidence]:
        """By lesson id. Runs that do not learn can be left out, so that they never sway a later choice."""
        which = "lesson = ?2" if lesson else "?2 IS NULL"
        fields: dict[str, dict[str, int]] = defaultdict(dict)
        for name, uses, passes, tasks, first, last in self._rows(
            "SELECT lesson, count(*), sum(passed), count(DISTINCT CASE WHEN passed THEN task END),"
            " ifnull(min(nullif(run, 0)), 0), max(passed * run)"
            f" FROM uses WHERE model = ?1 AND {which} AND learning >= ?3 GROUP BY lesson",
            *(self.model, lesson, learning_only),
        ):
            fields[name].update(
                uses=uses, passes=passes, tasks_passed=tasks, first_run=first, last_passing_run=last
            )
        for name, *counts in self._rows(
            "SELECT lesson, count(*), sum(passed_with), sum(passed_without),"
            " sum(passed_with * passed_without)"
            f" FROM measurements WHERE model = ?1 AND {which} GROUP BY lesson",
            *(self.model, lesson),
        ):
            fields[name].update(
                zip(("pairs", "passes_with", "passes_without", "passes_either_way"), counts, strict=True)
            )
        return {name: Evidence(**values) for name, values in fields.items()}

    def add_uses(self, run: int, task: str, trial: Trial, learning: bool) -> None:
        for lesson in trial.lessons:
            values = (lesson.id, self.model, run, task, trial.number, trial.verdict.passed, learning)
            write = self._change if learning else self._rows
            write("INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def judge_uses(self, answer: str, trial: Trial) -> None:
        """It takes the place of whatever was on record for that answer. Other lessons keep their sums."""
        with self._database.transaction():
            version, sums = self._database.kept.get(self.model, (None, {}))
            for lesson in trial.lessons:
                self._change("DELETE FROM uses WHERE lesson = ? AND task = ?", lesson.id, answer)
            self.add_uses(todays_run(), answer, trial, learning=True)
            for lesson in trial.lessons:
                sums = sums | self.evidence(lesson.id, learning_only=True)
            self._database.kept[self.model] = version, sums

    def fail_uses(self, task: str, lessons: Iterable[str]) -> None:
        for lesson in lessons:
            self._change("UPDATE uses SET passed = 0 WHERE lesson = ? AND task = ?", lesson, task)

    def tasks_passed(self, lesson: str) -> set[str]:
        """In runs that learn."""
        query = "SELECT DISTINCT task FROM uses WHERE lesson = ? AND model = ? AND passed AND learning"
        return {row[0] for row in self._rows(query, lesson, self.model)}

    def forget_uses(self, run: int, tasks: Iterable[str], lessons: Iterable[str] | None = None) -> None:
        """Of these lessons, or of all."""
        query = "DELETE FROM uses WHERE run = ? AND task IN (SELECT value FROM json_each(?))"
        if lessons is None:
            self._change(query, run, json.dumps(list(tasks)))
        for lesson in lessons or ():
            self._change(f"{query} AND lesson = ?", run, json.dumps(list(tasks)), lesson)

    def uses(self, lesson: str) -> list[Use]:
        """By any model, latest first."""
        query = (
            "SELECT run, task, trial, passed, model FROM uses WHERE lesson = ? ORDER BY rowid DESC LIMIT 200"
        )
        return [Use(*row) for row in self._rows(query, lesson)]

    def add_pair(self, lesson: str, pair: Pair) -> None:
        """The same sample measured again replaces itself: a repeat is no new evidence."""
        query = "INSERT OR REPLACE INTO measurements VALUES (?, ?, ?, ?, ?, ?)"
        self._change(query, lesson, self.model, *pair)

    def add_untagged_cure(self, lesson: str) -> None:
        self._rows("INSERT OR IGNORE INTO untagged_cures VALUES (?)", lesson)

    def untagged_cures(self) -> set[str]:
        """The lessons that stand under a tag only because it is the name of a task file."""
        return {row[0] for row in self._rows("SELECT lesson FROM untagged_cures")}

    def add_visit(self, run: int, scopes: Iterable[Scope]) -> None:
        for scope in scopes:
            self._rows("INSERT OR IGNORE INTO visits VALUES (?, ?)", self._place(scope), run)

    def idle_runs(self, scope: Scope, evidence: Evidence) -> int:
        """Runs that reached a lesson's scope since it last helped. One that no run has tried is not idle."""
        if not evidence.first_run or evidence.effect == "helps":
            return 0
        since = evidence.last_passing_run or evidence.first_run - 1
        # A job's days and the runs of tasks have no order between them.
        query = "SELECT count(*) FROM visits WHERE scope = ?1 AND run > ?2 AND (run < ?3) = (?2 < ?3)"
        return int(self._rows(query, self._place(scope), since, _FIRST_DAY)[0][0])

    def latest_model(self) -> str:
        query = "SELECT model FROM {} ORDER BY rowid DESC LIMIT 1"
        rows = self._rows(query.format("measurements")) or self._rows(query.format("uses"))
        return str(rows[0][0]) if rows else ""

    def _place(self, scope: Scope) -> str:
        return f"{self.model}\n{scope.kind}\n{scope.key}"
