"""The notebook as one run's long-term memory: drafts go in, and widen as they prove themselves."""

import contextlib
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Sequence

from reflexion_tui.config import Settings
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.lesson import FROM, WENT_WRONG, Lesson, Pick, Scope, lesson_id, scopes_of
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.learning.widening import may_widen, widening
from reflexion_tui.notebook import edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.file import Notebook
from reflexion_tui.retrieval.catalogue import Catalogue
from reflexion_tui.retrieval.selection import Selection
from reflexion_tui.store.ledger import Ledger

_ALIKE = 0.6


class NotebookMemory:
    def __init__(self, notebook: Notebook, ledger: Ledger, settings: Settings, run: int) -> None:
        self._notebook, self._ledger, self._limits = notebook, ledger, settings.lessons
        self._run, self._learning = run, settings.learn
        self._evidence = ledger.evidence(learning_only=True)
        self._drafts: dict[str, list[Lesson]] = defaultdict(list)
        self._cures: dict[str, set[str]] = defaultdict(set)  # by suite: the ids of drafts that passed
        self._indexed: tuple[Document, Catalogue] | None = None

    def recall(self, task: Task, trials: Sequence[Trial]) -> list[Pick]:
        document, catalogue = self._catalogue()
        # The operator may have deleted or muted a draft since it was written.
        drafts = [
            each for each in self._drafts[task.id] if each.unsaved or each in document.by_id.get(each.id, ())
        ]
        return Selection(catalogue, self._evidence, task, trials).picks(drafts, self._limits)

    def borrow(self, task: Task, failure: Trial) -> str:
        own = {lesson.id for lesson in (*failure.lessons, *self._drafts[task.id])}
        catalogue, cures = self._catalogue()[1], self._cures[task.suite] - own
        fits = zip(catalogue.fit(failure), catalogue.lessons, strict=True) if cures else ()
        alike = [(fit, lesson.text) for fit, lesson in fits if fit >= _ALIKE and lesson.id in cures]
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
                draft = document.entry(draft).lesson
        except ReflexionError as error:
            obstacle = str(error)
        self._drafts[task.id].append(dataclasses.replace(draft, unsaved=bool(obstacle)))
        return obstacle

    def record(self, task: Task, trial: Trial) -> list[Lesson]:
        self._ledger.add_uses(self._run, task.id, trial, self._learning)
        if not self._learning:
            return []
        if trial.number == 1:
            self._ledger.add_visit(self._run, scopes_of(task))
        for lesson in trial.lessons:
            self._evidence |= self._ledger.evidence(lesson.id, learning_only=True)
        moved = []
        for lesson in trial.lessons if trial.verdict.passed else ():
            if may_widen(lesson, trial):
                with contextlib.suppress(ReflexionError):  # deleted meanwhile, or a read-only notebook
                    moved += self._widen(task, lesson)
        return moved

    def _widen(self, task: Task, lesson: Lesson) -> list[Lesson]:
        self._cures[task.suite].add(lesson.id)
        helped = {Scope("task", use.task) for use in self._ledger.uses(lesson.id) if use.passed}
        copies = [
            each
            for each in self._notebook.read().by_id.get(lesson.id, ())
            if each.scope in helped and each.learned
        ]
        if not (found := widening(lesson, task, copies)):
            return []
        scope = found.scope
        self._notebook.edit(
            f"widen to {scope}",
            lambda document: functools.reduce(
                lambda now, copy: edits.move(now, copy, scope), found.copies, document
            ),
        )
        return [dataclasses.replace(lesson, scope=scope)]

    def _catalogue(self) -> tuple[Document, Catalogue]:
        document = self._notebook.read()
        if not self._indexed or self._indexed[0] is not document:
            self._indexed = document, Catalogue(document.lessons)
        return self._indexed
