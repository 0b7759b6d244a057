"""How a command names one item of a notebook, though several may have the same words."""

import hashlib
from collections import Counter

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.wording import SHORT_ID, lesson_id, wording
from reflexion_tui.memory.notebook.document import Document

_SHORTEST_START = 4  # of an id
_CHOICES_SHOWN = 5


class References:
    def __init__(self, document: Document) -> None:
        self._lessons = document.lessons
        self._namesakes = Counter(lesson.id[:SHORT_ID] for lesson in self._lessons)

    def of(self, lesson: Lesson) -> str:
        """Its id, with a mark of its own where the id could lead to another item too."""
        return _marked(lesson) if self._namesakes[lesson.id[:SHORT_ID]] > 1 else lesson.id

    def all(self, reference: str) -> list[Lesson]:
        """By text, else by the start of an id, else by text in any letter case."""
        exact, start = lesson_id(reference), reference.strip().lower()
        tests = (
            lambda lesson: lesson.id == exact,
            lambda lesson: len(start) >= _SHORTEST_START and _marked(lesson).startswith(start),
            lambda lesson: lesson.id.startswith(exact[:SHORT_ID]),
            lambda lesson: lesson.label and _names_label(reference, lesson.label),
        )
        for test in tests:
            if found := list(filter(test, self._lessons)):
                return found
        raise BadInput(f"no lessons match '{reference}'; see `reflexion notebook list`")

    def one(self, reference: str) -> Lesson:
        first, *others = found = self.all(reference)
        if others:
            choices = ", ".join(f"{self.of(each)} ({_told_apart(each)})" for each in found[:_CHOICES_SHOWN])
            raise BadInput(f"{len(found)} lessons match '{reference}'; name one by its id: {choices}")
        return first


def _marked(lesson: Lesson) -> str:
    """The mark outlasts pinning, muting, and changes to other lessons."""
    place = ascii((lesson.scope.kind, lesson.scope.key, lesson.notes, lesson.twin))
    return f"{lesson.id}-{hashlib.sha256(place.encode()).hexdigest()[:4]}"


def _names_label(reference: str, label: str) -> bool:
    return wording(reference) == wording(label) or lesson_id(label)[:SHORT_ID] == reference


def _told_apart(lesson: Lesson) -> str:
    marks = {"pinned": lesson.pinned, "muted": lesson.muted, "learned": lesson.learned}
    return ", ".join([str(lesson.scope), *(mark for mark, has_it in marks.items() if has_it)])
