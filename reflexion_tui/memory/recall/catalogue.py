"""The notebook's lessons, indexed by scope and by their words."""

import contextlib
import itertools
import operator
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from reflexion_tui.core.lesson import WENT_WRONG, Lesson, Scope
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.recall.word_index import WordIndex
from reflexion_tui.search import terms

Scores = dict[int, float]  # by place
_HOLDERS = 200  # the latest learned lessons that are found by any one word


def failure_text(trial: Trial) -> str:
    return " ".join([trial.verdict.feedback, *trial.verdict.rules])


def _differing(*versions: Sequence[Lesson]) -> list[dict[int, Lesson]]:
    """Each version's lessons by identity, from the first place at which the versions differ."""
    differences = itertools.compress(itertools.count(), map(operator.is_not, *versions))
    start = next(differences, min(map(len, versions)))
    return [{id(lesson): lesson for lesson in version[start:]} for version in versions]


class Catalogue:
    """A lesson is known by its place in `lessons`, where a later one is a more recent one."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        self.lessons: list[Lesson] = []  # those that have left the notebook stay here, and nowhere else
        self.pinned: dict[Scope, list[int]] = defaultdict(list)
        self.written: dict[Scope, list[int]] = defaultdict(list)
        self.learned: dict[Scope, list[int]] = defaultdict(list)
        self.by_id: dict[str, list[int]] = defaultdict(list)
        self._words, self._notes = WordIndex(), WordIndex()
        # Learned lessons by scope and word. The scope None has them all.
        self._holders: dict[tuple[Scope | None, str], dict[int, None]] = defaultdict(dict)
        self._version = lessons
        self._places: dict[int, int] = {}  # by the identity of the lesson's object
        for lesson in lessons:
            self._add(lesson)

    def updated(self, lessons: Sequence[Lesson]) -> "Catalogue":
        """A change to the operator's lessons starts it afresh, since those must keep the file's order."""
        if lessons is self._version:
            return self
        before, now = _differing(self._version, lessons)
        gone = [before[each] for each in before.keys() - now.keys()]
        new = [lesson for each, lesson in now.items() if each not in before]
        if len(gone) > len(lessons) / 2 or any(lesson.pinned or not lesson.learned for lesson in gone + new):
            return Catalogue(lessons)
        for lesson in gone:
            self._drop(self._places.pop(id(lesson)))
        for lesson in new:
            self._add(lesson)
        self._version = lessons
        return self

    def find(self, ids: Iterable[str], scope: Scope) -> list[int]:
        places = sorted(place for each in ids for place in self.by_id.get(each, ()))
        return [
            place for place in places if self.lessons[place].scope == scope and not self.lessons[place].pinned
        ]

    def sharing_a_word(self, query: str, scope: Scope | None = None) -> set[int]:
        """Learned lessons. Only these are scored, so that a trial costs no more as a run fills a tag."""
        holders = (self._holders.get((scope, term), {}) for term in set(terms(query)))
        return {place for places in holders for place in itertools.islice(reversed(places), _HOLDERS)}

    def relevance(self, query: str, places: Sequence[int]) -> Scores:
        words, notes = self._words.shares(query, places), self._notes.shares(query, places)
        return dict(zip(places, words.clip(min=notes / 2).tolist(), strict=True))

    def fit(self, failure: Trial, places: Sequence[int]) -> Scores:
        """How far each lesson speaks of this failure, or was taught by one like it."""
        query = failure_text(failure)
        words, notes = self._words.shares(query, places), self._notes.shares(query, places)
        return dict(zip(places, words.clip(min=(words + 2 * notes) / 3).tolist(), strict=True))

    def _add(self, lesson: Lesson) -> None:
        self._places[id(lesson)] = place = len(self.lessons)
        self.lessons.append(lesson)
        self._words.add(lesson.text)
        self._notes.add(lesson.note(WENT_WRONG) or ("" if lesson.learned else " ".join(lesson.notes)))
        for group in self._groups(lesson):
            group.append(place)
        for holders in self._holders_of(lesson):
            holders[place] = None
        if lesson.muted:
            self._forget_words(place)

    def _drop(self, place: int) -> None:
        for group in self._groups(self.lessons[place]):
            group.remove(place)
        for holders in self._holders_of(self.lessons[place]):
            del holders[place]
        if not self.lessons[place].muted:
            self._forget_words(place)

    def _forget_words(self, place: int) -> None:
        self._words.drop(place)
        self._notes.drop(place)

    def _holders_of(self, lesson: Lesson) -> list[dict[int, None]]:
        if lesson.muted or lesson.pinned or not lesson.learned:
            return []
        words = set(terms(f"{lesson.text} {lesson.note(WENT_WRONG)}"))
        return [self._holders[scope, term] for scope in (lesson.scope, None) for term in words]

    def _groups(self, lesson: Lesson) -> list[list[int]]:
        by_scope = self.pinned if lesson.pinned else self.learned if lesson.learned else self.written
        return [] if lesson.muted else [by_scope[lesson.scope], self.by_id[lesson.id]]


class SharedCatalogue:
    """One notebook's catalogue. Indexing is slow, so all callers share it, one at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._catalogue = Catalogue([])

    @contextlib.contextmanager
    def of(self, lessons: Sequence[Lesson]) -> Iterator[Catalogue]:
        with self._lock:
            self._catalogue = self._catalogue.updated(lessons)
            yield self._catalogue
