"""The drafts of one run: each goes in under its task, is promoted if it passes, and leaves if it fails."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import WENT_WRONG, Lesson, Pick, Scope, first_tag, scopes_of
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trial, Verdict
from reflexion_tui.core.wording import lesson_id
from reflexion_tui.memory.failures import has_gained, learned_from, likeness, symptom
from reflexion_tui.memory.memory import Memory
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.promotion import is_movable, may_be_promoted, promotion
from reflexion_tui.memory.recall.catalogue import failure_text
from reflexion_tui.memory.recall.selection import Query
from reflexion_tui.memory.rules import is_vague

_ALIKE = 0.6


@dataclasses.dataclass
class _OfTask:
    suite: str | None = None  # known once a trial is on record
    written: list[Lesson] = dataclasses.field(default_factory=list)
    on_probation: set[str] = dataclasses.field(default_factory=set)  # ids: tried, and not yet passed
    failed: set[str] = dataclasses.field(default_factory=set)  # ids: dropped


class Drafts:
    def __init__(self, memory: Memory, run: int | None) -> None:
        """With no run, the caller counts the outcomes."""
        self._memory, self._run = memory, run
        self._notebook, self._ledger = memory.notebook, memory.ledger
        self._of: dict[str, _OfTask] = defaultdict(_OfTask)
        self._cures: set[str] = set()  # the ids of this run's drafts that passed
        self._untagged_cures = self._ledger.untagged_cures()  # those that moved to the tag of a task file
        by_id = self._notebook.read().by_id
        self._earlier_cures = {
            lesson.id
            for id, record in memory.evidence.items()
            for lesson in by_id.get(id, ())
            if self._is_open_to_all(lesson) and record.passes and record.effect != "hurts"
        }

    def recall(self, task: Task, trials: Sequence[Trial]) -> list[Pick]:
        """The lessons for the next trial, given those so far."""
        own = self._of[task.id]
        # The operator may have deleted or muted a draft since it was written.
        drafts = [each for each in own.written if each.unsaved or self._is_in_notebook(each)]
        query = Query(" ".join([task.prompt, *task.tags]), scopes_of(task), trials)
        picks = self._memory.recall(query, drafts)
        return [pick for pick in picks if pick.lesson.pinned or pick.lesson.id not in own.failed]

    def borrow(self, task: Task, failure: Trial) -> str:
        """A lesson that cured a like failure on another task, as a draft for this one."""
        own, feedback = self._of[task.id], failure_text(failure)
        # A bare "wrong" is like every other, so it would draw in all that was ever learned.
        earlier = () if is_vague(feedback) else self._earlier_cures
        tried = {lesson.id for lesson in (*failure.lessons, *own.written)} | own.failed
        with self._memory.catalogue.of(self._notebook.read().lessons) as catalogue:
            cures = {
                place: lesson
                for place in catalogue.sharing_a_word(feedback)
                if (lesson := catalogue.lessons[place]).id not in tried
                and (lesson.id in self._cures or lesson.id in earlier)
            }
            fits = catalogue.fit(failure, sorted(cures))
        alike = [(fit, cures[place].text) for place, fit in fits.items() if fit >= _ALIKE]
        if not (alike or own.written):  # a symptom alone is worth one of the task's few trials
            ours = symptom(failure.verdict.feedback)
            alike = [
                (fit, lesson.text)
                for lesson in filter(self._is_open_to_all, cures.values())
                if (fit := likeness(ours, symptom(lesson.note(WENT_WRONG))))
            ]
        return max(alike)[1] if alike else ""

    def has_failed(self, task: Task, text: str) -> bool:
        """Whether these words were a draft for this task, in this run or an earlier one, and did not help."""
        lesson = lesson_id(text)
        uses = self._ledger.uses(lesson) if lesson in self._memory.evidence else ()
        passes = [use.passed for use in uses if (use.task, use.model) == (task.id, self._ledger.model)]
        return lesson in self._of[task.id].failed or (bool(passes) and not any(passes))

    def learn(self, task: Task, text: str, failure: Trial) -> str:
        """Keep a draft under its task. Returns why it is not in the notebook, if it is not."""
        return self._keep(task, learned_from(failure, text, Scope("task", task.id)))[1]

    def hold(self, task: Task, text: str, failure: Trial) -> None:
        """Keep a draft out of the notebook, for its task's next trial alone."""
        draft = learned_from(failure, text, Scope("task", task.id))
        self._of[task.id].written.append(dataclasses.replace(draft, unsaved=True))

    def take_from_operator(self, task: Task, text: str) -> tuple[Lesson, str]:
        """Keep the operator's words under the task's tag. Also returns why they are not saved, if so."""
        return self._keep(task, edits.typed(text, first_tag(task) or Scope("task", task.id)))

    def record(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        """Note the last trial's outcome, and return the lessons that it promoted."""
        trial, promoted = trials[-1], []
        if self._run is not None:
            self._memory.record(self._run, task, trial)
        self._of[task.id].suite = task.suite
        for lesson in map(self._as_saved, trial.lessons) if trial.verdict.passed else ():
            if self._memory.learning and may_be_promoted(lesson, task, trials):
                self._cures.add(lesson.id)
                with contextlib.suppress(ReflexionError):  # deleted meanwhile, or a read-only notebook
                    promoted += self._promote(task, lesson)
        return promoted

    def refute(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        """Note that the last trial's pass was false, and drop its drafts. Returns the saved ones."""
        *earlier, trial = trials
        drafted = {each.id for each in self._of[task.id].written if each.is_draft}
        drafts = [
            each
            for each in trial.lessons
            if each.id in drafted or (is_movable(each) and not self._evidence(each).passes)
        ]
        others = tuple(each for each in trial.lessons if each not in drafts)
        self.record(task, [*earlier, dataclasses.replace(trial, lessons=others, verdict=Verdict.of(False))])
        # A draft on record as failed would be set aside in a later run, which hidden tests would then steer.
        self._ledger.forget_uses(self._run or 0, [task.id], [each.id for each in drafts])
        return self._retract(drafts)

    def drop_failed(self, task: Task, trials: Sequence[Trial]) -> list[Lesson]:
        """Drop the drafts whose first trial was the last one and gained nothing. Returns the saved ones."""
        own = self._of[task.id]
        sent = {each.id for each in own.written if each.is_draft} & {each.id for each in trials[-1].lessons}
        if trials[-1].verdict.passed:
            own.on_probation -= sent
        elif has_gained(trials):
            own.on_probation |= sent  # it may be one of two rules that the task needs
        else:
            return self._drop(own, sent - own.on_probation)
        return []

    def drop_unproven(self, task: Task) -> list[Lesson]:
        """As a task ends, drop the drafts that were tried and never passed. Returns the saved ones."""
        own = self._of[task.id]
        unproven, own.on_probation = own.on_probation, set()
        return self._drop(own, unproven)

    def _evidence(self, lesson: Lesson) -> Evidence:
        return self._memory.evidence.get(lesson.id, Evidence())

    def _is_in_notebook(self, lesson: Lesson) -> bool:
        """Just as it is here: the operator may have pinned, moved or muted it, and so made it their own."""
        return lesson in self._notebook.read().by_id.get(lesson.id, ())

    def _as_saved(self, lesson: Lesson) -> Lesson:
        """Another run of the same task may have been the first to save a draft."""
        return next(iter(self._notebook.read().like(lesson)), lesson) if lesson.unsaved else lesson

    def _is_open_to_all(self, lesson: Lesson) -> bool:
        """Whether no tag of the operator's says which tasks it is for."""
        return is_movable(lesson) or (lesson.learned and lesson.id in self._untagged_cures)

    def _keep(self, task: Task, lesson: Lesson) -> tuple[Lesson, str]:
        obstacle = "" if self._memory.learning else "learning is off"
        if any(copy.scope in scopes_of(task) for copy in self._notebook.read().by_id.get(lesson.id, ())):
            obstacle = "the notebook has it already"
        try:
            lesson = lesson if obstacle else self._memory.keep(lesson, task.id)
        except ReflexionError as error:
            obstacle = str(error)
        self._of[task.id].written.append(dataclasses.replace(lesson, unsaved=bool(obstacle)))
        return lesson, obstacle

    def _drop(self, own: _OfTask, ids: set[str]) -> list[Lesson]:
        own.failed |= ids
        return self._retract([each for each in own.written if each.id in ids])

    def _retract(self, drafts: Sequence[Lesson]) -> list[Lesson]:
        """They are not deleted as by the operator, so another task may still learn them."""
        untouched = [each for each in drafts if is_movable(each) and self._is_in_notebook(each)]
        try:
            if untouched:
                self._notebook.retract(untouched)
        except ReflexionError:  # the notebook has become read-only
            return []
        return untouched

    def _promote(self, task: Task, lesson: Lesson) -> list[Lesson]:
        passed_on = self._memory.passed_on(lesson)
        proven_in_file = [
            copy
            for copy in self._notebook.read().by_id.get(lesson.id, ())
            if copy.scope.name in passed_on
            and self._of[copy.scope.name].suite == task.suite
            and is_movable(copy)
        ]
        if not (found := promotion(lesson, task, proven_in_file, len(passed_on))):
            return []
        if not first_tag(task):
            self._ledger.add_untagged_cure(lesson.id)
            self._untagged_cures.add(lesson.id)
        self._notebook.edit(f"widen to {found.scope}", found.applied)
        return [dataclasses.replace(lesson, scope=found.scope)]
