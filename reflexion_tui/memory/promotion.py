"""When a lesson that has passed may leave its task, and where it goes."""

from collections.abc import Sequence
from typing import NamedTuple

from reflexion_tui.core.lesson import Lesson, Scope, chosen_tag, first_tag
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.leaks import memorises
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.rules import is_vague
from reflexion_tui.search import terms


class Promotion(NamedTuple):
    scope: Scope
    copies: Sequence[Lesson]  # the items that move there, and become one

    def applied(self, document: Document) -> Document:
        for copy in self.copies:
            is_there = any(other.scope == self.scope for other in document.by_id.get(copy.id, ()))
            document = edits.discard(document, copy) if is_there else edits.move(document, copy, self.scope)
        return document


def is_movable(lesson: Lesson) -> bool:
    """Whether it is a draft in the notebook that the operator has left alone."""
    return lesson.is_draft and not (lesson.unsaved or lesson.pinned or lesson.muted)


def may_be_promoted(lesson: Lesson, task: Task, trials: Sequence[Trial]) -> bool:
    """`trials` are those of the task that it has just cured. Some tests show only when they fail."""
    # A lesson that only says the task again has mended the model's reading of it, and no more.
    restates_task = bool(terms(lesson.text)) and is_vague(lesson.text, beyond=task.prompt)
    return (
        is_movable(lesson) and not restates_task and not any(memorises(lesson.text, each) for each in trials)
    )


def promotion(
    lesson: Lesson, task: Task, proven_in_file: Sequence[Lesson], tasks_passed: int
) -> Promotion | None:
    """One pass takes a lesson to a tag that the operator chose. Any other tag takes passes on two tasks."""
    if chosen := chosen_tag(task):
        return Promotion(chosen, [lesson])
    if added := first_tag(task):
        # A goal that is typed is a run of its own, so the other pass may be from an earlier run.
        return Promotion(added, proven_in_file) if tasks_passed > 1 else None
    if task.suite and len({copy.scope for copy in proven_in_file}) > 1:
        return Promotion(Scope("tag", task.suite), proven_in_file)
    return None
