"""Choosing the few lessons that a prompt gets."""

import functools
import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reflexion_tui.config import LessonSettings
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, Pick, Scope
from reflexion_tui.core.model import estimate_tokens
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.recall.catalogue import Catalogue, failure_text

# Shares of a lesson's words that the task, or the failure, must match.
RELEVANT = 0.25
_FITS = 0.4
_SHORTLIST = 20
_RECENT = 50  # of a scope's learned lessons, those that are considered whatever their words
_HANDFUL = 2  # in promptfuls; among more of a tag's lessons, one that fits nothing is mostly noise
_NO_EVIDENCE = Evidence()


class Fit(NamedTuple):
    """What the asker knows of a lesson beyond its words. It is called for, or at 0 held back."""

    score: float
    why: str = ""


@dataclass(frozen=True)
class Query:
    """What lessons are wanted for: a task, or the request of a job."""

    text: str
    scopes: Sequence[Scope]  # the narrowest first, and Everywhere last
    trials: Sequence[Trial] = ()  # so far
    fits: Callable[[Sequence[Lesson]], Mapping[Lesson, Fit]] = lambda _: {}
    is_only_trial: bool = False  # so a lesson that fits cannot wait for a later one


class Selection:
    """The choice for one trial: what always goes, what has been working, and one lesson not yet tried."""

    def __init__(
        self, catalogue: Catalogue, evidence: Mapping[str, Evidence], query: Query, proven: Collection[str]
    ) -> None:
        """`proven` are the ids for which `is_proven` holds."""
        self._catalogue, self._evidence = catalogue, evidence
        self._trials = trials = query.trials
        self._scopes, self._is_only_trial = query.scopes, query.is_only_trial
        self._tried = {lesson.id for trial in trials for lesson in trial.lessons}
        self._proven_in = {scope: catalogue.find(proven, scope) for scope in self._scopes}
        self._favoured = {scope: self._favoured_in(scope) for scope in self._scopes}
        words = " ".join([query.text, *map(failure_text, trials[-1:])])
        self._considered = {
            scope: sorted(
                {*catalogue.written.get(scope, ()), *favoured, *catalogue.sharing_a_word(words, scope)}
            )
            for scope, favoured in self._favoured.items()
        }
        places = [place for considered in self._considered.values() for place in considered]
        self._relevance = catalogue.relevance(query.text, places)
        self._fits = [catalogue.fit(trial, places) for trial in trials[-4:]]
        self._known_fits = query.fits([catalogue.lessons[place] for place in places])
        self._own = {scope: self._allowed(catalogue.written.get(scope, ())) for scope in self._scopes[:-1]}

    def picks(self, drafts: Sequence[Lesson], limits: LessonSettings) -> list[Pick]:
        lessons = self._catalogue.lessons
        chosen = {
            lessons[place].id: Pick(lessons[place], "pinned")
            for scope in self._scopes
            for place in self._catalogue.pinned.get(scope, ())
        }
        relevant = list(self._most_relevant(limits.max_count))
        standing = [
            *self._called_for(learned=False),
            *self._written(limits.max_count),
            *self._called_for(learned=True),
            *self._working(),
            *relevant,
            *self._proven(),
        ]
        fresh = [Pick(draft, "drafted for this failure") for draft in drafts if draft.id not in self._tried]
        if self._is_only_trial:
            others = self._contenders({pick.lesson.id for pick in standing})
            standing += [] if relevant and len(others) > limits.max_count * _HANDFUL else others
        elif not fresh and (self._trials or not standing):
            fresh = self._contenders({pick.lesson.id for pick in standing})[:1]
        count, room = len(chosen) + limits.max_count, limits.max_tokens
        for pick in [*fresh[-1:], *standing, *self._in_turn(limits.max_count)]:
            cost = estimate_tokens(pick.lesson.text)
            if pick.lesson.id not in chosen and len(chosen) < count and cost <= room:
                chosen[pick.lesson.id] = pick
                room -= cost
        # A small model heeds the last line most.
        order = sorted(chosen.values(), key=lambda pick: (pick in fresh, self._known_fit(pick.lesson)))
        return list(map(_explained, order))

    def _known_fit(self, lesson: Lesson) -> float:
        return self._known_fits.get(lesson, Fit(0)).score

    def _is_held_back(self, lesson: Lesson) -> bool:
        fit = self._known_fits.get(lesson) if self._known_fits else None  # a lesson is slow to hash
        record = self._evidence.get(lesson.id, _NO_EVIDENCE)
        return record.effect == "hurts" or (fit is not None and not fit.score)

    def _called_for(self, learned: bool) -> Iterator[Pick]:
        for lesson in sorted(self._known_fits, key=self._known_fit, reverse=True):
            if lesson.learned == learned and not self._is_held_back(lesson):
                yield Pick(lesson, self._known_fits[lesson].why)

    def _allowed(self, places: Sequence[int]) -> list[int]:
        return [place for place in places if not self._is_held_back(self._catalogue.lessons[place])]

    def _record(self, place: int) -> Evidence:
        return self._evidence.get(self._catalogue.lessons[place].id, _NO_EVIDENCE)

    def _fitting(self, places: Sequence[int]) -> list[int]:
        return [place for place in places if self._fits and self._fits[-1][place] >= _FITS]

    def _in_turn(self, few: int) -> Iterator[Pick]:
        """Where the operator wrote more than a prompt takes: the untried and relevant first."""
        lessons = self._catalogue.lessons
        for scope, places in self._own.items():
            if len(places) <= few:
                continue
            if scope.kind == "tag" and (len(places) > few * _HANDFUL or self._fitting(places)):
                continue
            order = sorted(places, key=lambda each: (lessons[each].id in self._tried, -self._relevance[each]))
            why = f"one of {len(places)} written by hand for {scope}"
            yield from (Pick(lessons[place], why) for place in order)

    def _written(self, few: int) -> Iterator[Pick]:
        """Where the operator wrote only a few lessons for a task or a tag, each was meant for it."""
        lessons = self._catalogue.lessons
        for scope, places in self._own.items():
            if len(places) > few:
                continue
            # If one that fits the failure went unheeded, its neighbours may have drowned it out.
            fitting = self._fitting(places) if scope.kind == "tag" else []
            yield from (Pick(lessons[place], f"written by hand for {scope}") for place in fitting or places)
        unscoped = sorted(self._catalogue.written.get(Scope(), ()), key=self._relevance.__getitem__)
        for rank, place in enumerate(reversed(unscoped[-2:]), 1):  # a second must be twice as relevant
            if self._relevance[place] >= RELEVANT * rank and not self._is_held_back(lessons[place]):
                yield Pick(lessons[place], f"relevant to the task ({self._relevance[place]:.0%})")

    def _working(self) -> Iterator[Pick]:
        """Lessons of this task's earlier trials without which it did worse."""
        if len(self._trials) < 2:
            return
        places = {self._catalogue.lessons[place].id: place for place in self._shortlist}
        recent = self._trials[-len(self._fits) :]
        for lesson in dict.fromkeys(lesson for trial in reversed(recent) for lesson in trial.lessons):
            had = [lesson in trial.lessons for trial in recent]
            if all(had) or (lesson.id not in places and not lesson.unsaved):
                continue
            scores = [
                [trial.verdict.score for trial, has in zip(recent, had, strict=True) if has == side]
                for side in (True, False)
            ]
            fitted = {
                has
                for fit, has in zip(self._fits, had, strict=True)
                if lesson.id in places and fit[places[lesson.id]] >= _FITS
            }
            # An unproven draft may only have swapped one failure for another.
            proven = not lesson.learned or self._evidence.get(lesson.id, _NO_EVIDENCE).passes
            if max(scores[0]) > max(scores[1]) or (proven and fitted == {False}):
                yield Pick(lesson, "a trial without it did worse")

    def _most_relevant(self, few: int) -> Iterator[Pick]:
        if not self._is_only_trial:
            return
        best = heapq.nlargest(few, self._relevance, self._relevance.__getitem__)
        for rank, place in enumerate(self._allowed(best)):
            if self._relevance[place] >= RELEVANT * (2 if rank else 1):  # as among the unscoped ones
                why = f"relevant to the request ({self._relevance[place]:.0%})"
                yield Pick(self._catalogue.lessons[place], why)

    def _proven(self) -> Iterator[Pick]:
        """In each scope, the best of those that have passed on several tasks or were measured to help."""
        for scope in self._scopes[:-1]:
            if places := self._allowed(self._proven_in[scope]):
                place = max(reversed(places), key=lambda each: self._record(each).worth)
                record = self._record(place)
                yield Pick(self._catalogue.lessons[place], record.measured if record.pairs else record.used)

    def _favoured_in(self, scope: Scope) -> list[int]:
        """Those that are on the shortlist even if they share no word with the task or its failure."""
        catalogue = self._catalogue
        written = catalogue.written.get(scope, ())
        with_evidence = [place for place in written if catalogue.lessons[place].id in self._evidence]
        recent = (with_evidence, self._proven_in[scope], catalogue.learned.get(scope, []))
        return [*catalogue.find(self._tried, scope), *(place for each in recent for place in each[-_RECENT:])]

    @functools.cached_property
    def _shortlist(self) -> set[int]:
        found: set[int] = set()
        for scope, places in self._considered.items():
            found.update(self._favoured[scope])
            for scores in (self._relevance, *self._fits[-1:]):
                found.update(sorted(places, key=scores.__getitem__)[-_SHORTLIST:])
        return found

    def _contenders(self, taken: set[str]) -> list[Pick]:
        """The best first."""
        ranked = []
        for place in self._shortlist:
            lesson, record = self._catalogue.lessons[place], self._record(place)
            if lesson.id in self._tried or lesson.id in taken or self._is_held_back(lesson):
                continue
            relevance, fit = self._relevance[place], self._fits[-1][place] if self._fits else 0.0
            if why := self._reason(lesson, record, relevance, fit):
                narrowness = -self._scopes.index(lesson.scope) / 10
                score = 2 * fit + relevance / 2 + 2 * record.pass_rate + record.worth[0] + narrowness
                ranked.append((score, place, why))  # of equals, the later is the more recent
        return [Pick(self._catalogue.lessons[place], why) for _, place, why in sorted(ranked, reverse=True)]

    def _reason(self, lesson: Lesson, record: Evidence, relevance: float, fit: float) -> str:
        if lesson.is_draft and record.uses and not record.passes:
            return ""  # a draft that has had its chance
        if fit >= _FITS:
            return f"fits the failure ({fit:.0%})"
        if self._trials:
            return "written for this task" if lesson.scope.kind == "task" and not record.uses else ""
        if lesson.scope.kind == "task" or (lesson.learned and lesson.scope.name and record.pass_rate >= 0.4):
            return f"{'learned' if lesson.learned else 'written'} under {lesson.scope}; {record.used}"
        is_relevant = relevance >= RELEVANT and not self._is_only_trial  # or it has had its chance
        return f"relevant to the task ({relevance:.0%})" if is_relevant else ""


def is_proven(record: Evidence) -> bool:
    has_carried_over = record.tasks_passed > 1 and record.pass_rate >= 0.6
    return record.effect == "helps" or (has_carried_over and record.effect != "hurts")


def _explained(pick: Pick) -> Pick:
    """The operator may have meant a lesson's nested items to go with it."""
    lesson = pick.lesson
    if lesson.notes and not (lesson.learned or lesson.label):
        return Pick(lesson, f"{pick.why}; its nested items are notes, and are not sent")
    return pick


def too_long_to_send(
    lessons: Sequence[Lesson], reaches: Sequence[Sequence[Scope]], limits: LessonSettings
) -> list[Lesson]:
    """The operator's lessons in these scopes that no prompt has room for."""
    scopes = {scope for reach in reaches for scope in reach}
    return [
        lesson
        for lesson in lessons
        if estimate_tokens(lesson.text) > limits.max_tokens and lesson.scope in scopes and _is_own(lesson)
    ]


def crowded_scopes(
    lessons: Sequence[Lesson], reaches: Sequence[Sequence[Scope]], limits: LessonSettings
) -> list[tuple[Scope, ...]]:
    """Scopes of one query that together hold more of the operator's lessons than a prompt has room for."""
    costs = defaultdict(list)
    for lesson in lessons:
        cost = estimate_tokens(lesson.text)
        if lesson.scope.name and cost <= limits.max_tokens and _is_own(lesson):
            costs[lesson.scope].append(cost)
    groups = dict.fromkeys(tuple(scope for scope in reach if scope in costs) for reach in reaches)
    return [
        scopes
        for scopes in groups
        if sum(len(costs[scope]) for scope in scopes) > limits.max_count
        or sum(sum(costs[scope]) for scope in scopes) > limits.max_tokens
    ]


def _is_own(lesson: Lesson) -> bool:
    """Whether it is the operator's, and has to find room in a prompt."""
    return not (lesson.learned or lesson.pinned or lesson.muted)
