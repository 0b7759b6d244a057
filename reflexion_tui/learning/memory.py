"""The notebook as one run's long-term memory: drafts go in, and widen as they prove themselves."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from reflexion_tui.config import Settings
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import FROM, WENT_WRONG, Lesson, Pick, Scope, lesson_id, scopes_of
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.learning.drafting import is_vague
from reflexion_tui.learning.widening import is_movable, may_widen, widening
from reflexion_tui.notebook import edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.file import Notebook
from reflexion_tui.retrieval.catalogue import Catalogue, failure_text
from reflexion_tui.retrieval.selection import Selection
from reflexion_tui.store.ledger import Ledger

_ALIKE = 0.6


class NotebookMemory:
    def __init__(self, notebook: Notebook, ledger: Ledger, settings: Settings, run: int) -> None:
        self._notebook, self._ledger, self._limits = notebook, ledger, settings.lessons
        self._run, self._learning = run, settings.learn
        self._evidence = ledger.evidence(learning_only=True)
        self._earlier_cures = {
            lesson.id
            for lesson in notebook.read().lessons
            if is_movable(lesson) and (record := self._evidence.get(lesson.id)) and _has_helped(record)
        }
        self._drafts: dict[str, list[Lesson]] = defaultdict(list)
        self._cures: set[str] = set()  # the ids of this run's drafts that passed
        self._suites: dict[str, str] = {}  # of this run's tasks, by id
        self._passed_on: dict[str, set[str]] = {}  # the ids of tasks, by lesson id
        self._indexed: tuple[Document, Catalogue] | None = None

    def recall(self, task: Task, trials: Sequence[Trial]) -> list[Pick]:
        document, catalogue = self._catalogue()
        # The operator may have deleted or muted a draft since it was written.
        drafts = [
            each for each in self._drafts[task.id] if each.unsaved or each in document.by_id.get(each.id, ())
        ]
        return Selection(catalogue, self._evidence, task, trials).picks(drafts, self._limits)

    def borrow(self, task: Task, failure: Trial) -> str:
        catalogue = self._catalogue()[1]
        # A bare "wrong" is like every other, so it would draw in all that was ever learned.
        cures = self._cures if is_vague(failure_text(failure)) else self._cures | self._earlier_cures
        own = {lesson.id for lesson in (*failure.lessons, *self._drafts[task.id])}
        places = [place for each in cures - own for place in catalogue.by_id.get(each, ())]
        fits = catalogue.fit(failure, places)
        alike = [(fit, catalogue.lessons[place].text) for place, fit in fits.items() if fit >= _ALIKE]
        return max(alike)[1] if alike else ""

    def refuses(self, text: str) -> bool:
        copies = self._notebook.read().by_id.get(lesson_id(text), ())
        return any(copy.muted for copy in copies) or self._notebook.was_deleted(lesson_id(text))

    def learn(self, task: Task, text: str, failure: Trial) -> str:
        went_wrong = shorten(one_line(failure.verdict.feedback.partition("\n")[0]), 240) or "no feedback"
        notes = (WENT_WRONG + went_wrong, f"{FROM}{task.id}, trial {failure.number}")
        draft = Lesson(text, Scope("task", task.id), notes=notes)
        obstacle = "" if self._learning else "learning is off"
        if any(copy.scope in scopes_of(task) for copy in self._notebook.read().by_id.get(draft.id, ())):
            obstacle = "the notebook has it already"
        try:
            if not obstacle:
                document = self._notebook.edit(f"learn from {task.id}", lambda now: edits.add(now, draft))
                draft = document.like(draft)[0]
        except ReflexionError as error:
            obstacle = str(error)
        self._drafts[task.id].append(dataclasses.replace(draft, unsaved=bool(obstacle)))
        return obstacle

    def record(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        trial = trials[-1]
        self._ledger.add_uses(self._run, task.id, trial, self._learning)
        if not self._learning:
            return []
        self._suites[task.id] = task.suite
        if trial.number == 1:
            self._ledger.add_visit(self._run, scopes_of(task))
        for lesson in trial.lessons:
            self._count_use(lesson, task, trial.verdict.passed)
        moved = []
        for lesson in trial.lessons if trial.verdict.passed else ():
            if may_widen(lesson, trials):
                self._cures.add(lesson.id)
                with contextlib.suppress(ReflexionError):  # deleted meanwhile, or a read-only notebook
                    moved += self._widen(task, lesson)
        return moved

    def _count_use(self, lesson: Lesson, task: Task, passed: bool) -> None:
        """As the ledger would count it, without going through all the lesson's uses again."""
        if lesson.id not in self._passed_on:
            self._passed_on[lesson.id] = self._ledger.tasks_passed(lesson.id)
        if passed:
            self._passed_on[lesson.id].add(task.id)
        before = self._evidence.get(lesson.id, Evidence())
        self._evidence[lesson.id] = dataclasses.replace(
            before,
            uses=before.uses + 1,
            passes=before.passes + passed,
            tasks_passed=len(self._passed_on[lesson.id]),
        )

    def _widen(self, task: Task, lesson: Lesson) -> list[Lesson]:
        proven_in_file = [
            copy
            for copy in self._notebook.read().by_id.get(lesson.id, ())
            if self._suites.get(copy.scope.name) == task.suite
            and copy.scope.name in self._passed_on[lesson.id]
            and is_movable(copy)
        ]
        if not (found := widening(lesson, task, proven_in_file)):
            return []
        self._notebook.edit(f"widen to {found.scope}", found.applied)
        return [dataclasses.replace(lesson, scope=found.scope)]

    def _catalogue(self) -> tuple[Document, Catalogue]:
        document = self._notebook.read()
        if not self._indexed:
            self._indexed = document, Catalogue(document.lessons)
        elif self._indexed[0] is not document:
            self._indexed = document, self._indexed[1].updated(document.lessons)
        return self._indexed


def _has_helped(record: Evidence) -> bool:
    return record.passes > 0 and record.effect != "hurts"
