"""When a lesson that has passed may leave its task, and where it goes."""

from collections.abc import Sequence
from typing import NamedTuple

from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.learning.leaks import memorises
from reflexion_tui.notebook import edits
from reflexion_tui.notebook.document import Document


class Widening(NamedTuple):
    scope: Scope
    copies: Sequence[Lesson]  # the items that move there, and become one

    def applied(self, document: Document) -> Document:
        for copy in self.copies:
            is_there = any(other.scope == self.scope for other in document.by_id.get(copy.id, ()))
            document = edits.discard(document, copy) if is_there else edits.move(document, copy, self.scope)
        return document


def is_movable(lesson: Lesson) -> bool:
    """Whether it is a draft in the notebook that the operator has left alone."""
    is_saved_draft = lesson.learned and lesson.scope.kind == "task" and not lesson.unsaved
    return is_saved_draft and not lesson.pinned and not lesson.muted


def may_widen(lesson: Lesson, trials: Sequence[Trial]) -> bool:
    """`trials` are those of the task that it has just cured. Some tests show only when they fail."""
    return is_movable(lesson) and not any(memorises(lesson.text, trial) for trial in trials)


def widening(lesson: Lesson, task: Task, proven_in_file: Sequence[Lesson]) -> Widening | None:
    """One pass takes a lesson to its task's tag. With no tag, it takes passes on two tasks of one file."""
    if task.tags:
        return Widening(Scope("tag", task.tags[0]), [lesson])
    if task.suite and len({copy.scope for copy in proven_in_file}) > 1:
        return Widening(Scope("tag", task.suite), proven_in_file)
    return None
