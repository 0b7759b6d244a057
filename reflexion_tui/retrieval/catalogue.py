"""The notebook's lessons, indexed by scope and by their words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from reflexion_tui.core.lesson import WENT_WRONG, Lesson, Scope
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.search import Index


def failure_text(trial: Trial) -> str:
    return " ".join([trial.verdict.feedback, *trial.verdict.rules])


class Catalogue:
    """One version of the notebook, indexed."""

    def __init__(self, lessons: Iterable[Lesson]) -> None:
        self.lessons = [lesson for lesson in lessons if not lesson.muted]
        self._words = Index([lesson.text for lesson in self.lessons])
        self._notes = Index(
            [
                lesson.note(WENT_WRONG) or ("" if lesson.learned else " ".join(lesson.notes))
                for lesson in self.lessons
            ]
        )
        self.pinned: dict[Scope, list[int]] = defaultdict(list)
        self.written: dict[Scope, list[int]] = defaultdict(list)
        self.learned: dict[Scope, list[int]] = defaultdict(list)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        for place, lesson in enumerate(self.lessons):
            self._by_id[lesson.id].append(place)
            group = self.pinned if lesson.pinned else self.learned if lesson.learned else self.written
            group[lesson.scope].append(place)

    def find(self, ids: Iterable[str], scope: Scope) -> list[int]:
        places = sorted(place for each in ids for place in self._by_id.get(each, ()))
        return [
            place for place in places if self.lessons[place].scope == scope and not self.lessons[place].pinned
        ]

    def relevance(self, task: Task) -> Sequence[float]:
        return [
            words if words > notes / 2 else notes / 2
            for words, notes in self._shares(" ".join([task.prompt, *task.tags]))
        ]

    def fit(self, failure: Trial) -> Sequence[float]:
        """How far each lesson speaks of this failure, or was taught by one like it."""
        return [
            words if words >= notes else (words + 2 * notes) / 3
            for words, notes in self._shares(failure_text(failure))
        ]

    def _shares(self, query: str) -> Iterator[tuple[float, float]]:
        return zip(
            self._words.scores(query, as_shares=True), self._notes.scores(query, as_shares=True), strict=True
        )
