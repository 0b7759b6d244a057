"""The notebook as one run's long-term memory: drafts go in, widen if they pass, and leave if they fail."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from reflexion_tui.config import Settings
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import FROM, WENT_WRONG, Lesson, Pick, Scope, first_tag, scopes_of
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Trial, Verdict
from reflexion_tui.core.wording import lesson_id
from reflexion_tui.memory.failures import has_gained, likeness, symptom
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.memory.promotion import is_movable, may_be_promoted, promotion
from reflexion_tui.memory.recall.catalogue import Catalogue, failure_text
from reflexion_tui.memory.recall.selection import Selection, is_proven
from reflexion_tui.memory.rules import is_vague
from reflexion_tui.store.ledger import Ledger

_ALIKE = 0.6


class NotebookMemory:
    def __init__(self, notebook: Notebook, ledger: Ledger, settings: Settings, run: int) -> None:
        self._notebook, self._ledger, self._limits = notebook, ledger, settings.lessons
        self._run, self._learning = run, settings.learn
        self._evidence = ledger.evidence(learning_only=True)
        self._proven = {each for each, record in self._evidence.items() if is_proven(record)}
        self._untagged_cures = ledger.untagged_cures()  # ids of those that moved to the tag of a task file
        self._earlier_cures = {
            lesson.id
            for lesson in notebook.read().lessons
            if self._is_open_to_all(lesson) and _has_helped(self._evidence.get(lesson.id, Evidence()))
        }
        self._drafts: dict[str, list[Lesson]] = defaultdict(list)
        self._on_probation: dict[str, set[str]] = defaultdict(set)  # ids, by task: tried, and not yet passed
        self._failed: dict[str, set[str]] = defaultdict(set)  # the ids of dropped drafts, by task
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
        picks = Selection(catalogue, self._evidence, task, trials, self._proven).picks(drafts, self._limits)
        failed = self._failed[task.id]
        return [pick for pick in picks if pick.lesson.pinned or pick.lesson.id not in failed]

    def borrow(self, task: Task, failure: Trial) -> str:
        catalogue, feedback = self._catalogue()[1], failure_text(failure)
        # A bare "wrong" is like every other, so it would draw in all that was ever learned.
        earlier = () if is_vague(feedback) else self._earlier_cures
        tried = {lesson.id for lesson in (*failure.lessons, *self._drafts[task.id])} | self._failed[task.id]
        cures = {
            place: lesson
            for place in catalogue.sharing_a_word(feedback)
            if (lesson := catalogue.lessons[place]).id not in tried
            and (lesson.id in self._cures or lesson.id in earlier)
        }
        fits = catalogue.fit(failure, sorted(cures))
        alike = [(fit, cures[place].text) for place, fit in fits.items() if fit >= _ALIKE]
        if not (alike or self._drafts[task.id]):  # a symptom alone is worth one of the task's few trials
            ours = symptom(failure.verdict.feedback)
            alike = [
                (fit, lesson.text)
                for lesson in filter(self._is_open_to_all, cures.values())
                if (fit := likeness(ours, symptom(lesson.note(WENT_WRONG))))
            ]
        return max(alike)[1] if alike else ""

    def refuses(self, text: str) -> bool:
        copies = self._notebook.read().by_id.get(lesson_id(text), ())
        return any(copy.muted for copy in copies) or self._notebook.was_deleted(lesson_id(text))

    def has_failed(self, task: Task, text: str) -> bool:
        lesson = lesson_id(text)
        uses = self._ledger.uses(lesson) if lesson in self._evidence else ()
        passes = [use.passed for use in uses if (use.task, use.model) == (task.id, self._ledger.model)]
        return lesson in self._failed[task.id] or (bool(passes) and not any(passes))

    def learn(self, task: Task, text: str, failure: Trial) -> str:
        return self._keep(task, _draft(task, text, failure))[1]

    def hold(self, task: Task, text: str, failure: Trial) -> None:
        self._drafts[task.id].append(dataclasses.replace(_draft(task, text, failure), unsaved=True))

    def take_from_operator(self, task: Task, text: str) -> tuple[Lesson, str]:
        return self._keep(task, edits.typed(text, first_tag(task) or Scope("task", task.id)))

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
        for lesson in map(self._as_saved, trial.lessons) if trial.verdict.passed else ():
            if may_be_promoted(lesson, task, trials):
                self._cures.add(lesson.id)
                with contextlib.suppress(ReflexionError):  # deleted meanwhile, or a read-only notebook
                    moved += self._promote(task, lesson)
        return moved

    def refute(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        *earlier, trial = trials
        drafted = {each.id for each in self._drafts[task.id] if each.is_draft}
        drafts = [
            each
            for each in trial.lessons
            if each.id in drafted or (is_movable(each) and not self._evidence.get(each.id, Evidence()).passes)
        ]
        others = tuple(each for each in trial.lessons if each not in drafts)
        self.record(task, [*earlier, dataclasses.replace(trial, lessons=others, verdict=Verdict.of(False))])
        # A draft on record as failed would be set aside in a later run, which hidden tests would then steer.
        self._ledger.forget_uses(self._run, [task.id], [each.id for each in drafts])
        return self._retract(drafts)

    def drop_failed(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        drafts = {each.id for each in self._drafts[task.id] if each.is_draft}
        sent, on_probation = drafts & {each.id for each in trials[-1].lessons}, self._on_probation[task.id]
        if trials[-1].verdict.passed:
            on_probation -= sent
        elif has_gained(trials):
            on_probation |= sent  # it may be one of two rules that the task needs
        else:
            return self._drop(task, sent - on_probation)
        return []

    def drop_unproven(self, task: Task) -> list[Lesson]:
        return self._drop(task, self._on_probation.pop(task.id, set()))

    def _as_saved(self, lesson: Lesson) -> Lesson:
        """Another run of the same task may have been the first to save a draft."""
        return next(iter(self._notebook.read().like(lesson)), lesson) if lesson.unsaved else lesson

    def _is_open_to_all(self, lesson: Lesson) -> bool:
        """Whether no tag of the operator's says which tasks it is for."""
        return is_movable(lesson) or (lesson.learned and lesson.id in self._untagged_cures)

    def _keep(self, task: Task, lesson: Lesson) -> tuple[Lesson, str]:
        obstacle = "" if self._learning else "learning is off"
        if any(copy.scope in scopes_of(task) for copy in self._notebook.read().by_id.get(lesson.id, ())):
            obstacle = "the notebook has it already"
        try:
            if not obstacle:
                document = self._notebook.edit(f"learn from {task.id}", lambda now: edits.add(now, lesson))
                lesson = document.like(lesson)[0]
        except ReflexionError as error:
            obstacle = str(error)
        self._drafts[task.id].append(dataclasses.replace(lesson, unsaved=bool(obstacle)))
        return lesson, obstacle

    def _drop(self, task: Task, ids: set[str]) -> list[Lesson]:
        self._failed[task.id] |= ids
        return self._retract([each for each in self._drafts[task.id] if each.id in ids])

    def _retract(self, drafts: Sequence[Lesson]) -> list[Lesson]:
        """They are not deleted as by the operator, so another task may still learn them."""
        # The operator may have pinned, moved or muted one since, and so made it their own.
        untouched = [
            each
            for each in drafts
            if is_movable(each) and each in self._notebook.read().by_id.get(each.id, ())
        ]
        try:
            if untouched:
                self._notebook.retract(untouched)
        except ReflexionError:  # the notebook has become read-only
            return []
        return untouched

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
        (self._proven.add if is_proven(self._evidence[lesson.id]) else self._proven.discard)(lesson.id)

    def _promote(self, task: Task, lesson: Lesson) -> list[Lesson]:
        proven_in_file = [
            copy
            for copy in self._notebook.read().by_id.get(lesson.id, ())
            if self._suites.get(copy.scope.name) == task.suite
            and copy.scope.name in self._passed_on[lesson.id]
            and is_movable(copy)
        ]
        if not (found := promotion(lesson, task, proven_in_file, len(self._passed_on[lesson.id]))):
            return []
        if not first_tag(task):
            self._ledger.add_untagged_cure(lesson.id)
            self._untagged_cures.add(lesson.id)
        self._notebook.edit(f"widen to {found.scope}", found.applied)
        return [dataclasses.replace(lesson, scope=found.scope)]

    def _catalogue(self) -> tuple[Document, Catalogue]:
        document = self._notebook.read()
        if not self._indexed:
            self._indexed = document, Catalogue(document.lessons)
        elif self._indexed[0] is not document:
            self._indexed = document, self._indexed[1].updated(document.lessons)
        return self._indexed


def _draft(task: Task, text: str, failure: Trial) -> Lesson:
    went_wrong = shorten(one_line(failure.verdict.feedback.partition("\n")[0]), 240) or "no feedback"
    notes = (WENT_WRONG + went_wrong, f"{FROM}{task.id}, trial {failure.number}")
    return Lesson(text, Scope("task", task.id), notes=notes)


def _has_helped(record: Evidence) -> bool:
    return record.passes > 0 and record.effect != "hurts"
