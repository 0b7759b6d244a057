"""Choosing the few lessons that a prompt gets."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from reflexion_tui.config import LessonSettings
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, Pick, Scope, scopes_of
from reflexion_tui.core.model import estimate_tokens
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.retrieval.catalogue import Catalogue

# Shares of a lesson's words that the task, or the failure, must match.
_RELEVANT = 0.25
_FITS = 0.4
_SHORTLIST = 20
_NO_EVIDENCE = Evidence()


class Selection:
    """The choice for one trial: what always goes, what has been working, and one lesson not yet tried."""

    def __init__(
        self, catalogue: Catalogue, evidence: Mapping[str, Evidence], task: Task, trials: Sequence[Trial]
    ) -> None:
        self._catalogue, self._evidence, self._trials = catalogue, evidence, trials
        self._scopes = scopes_of(task)
        places = [place for scope in self._scopes for place in self._places(scope)]
        self._relevance = catalogue.relevance(task, places)
        self._fits = [catalogue.fit(trial, places) for trial in trials[-4:]]
        self._tried = {lesson.id for trial in trials for lesson in trial.lessons}

    def picks(self, drafts: Sequence[Lesson], limits: LessonSettings) -> list[Pick]:
        lessons = self._catalogue.lessons
        chosen = {
            lessons[place].id: Pick(lessons[place], "pinned")
            for scope in self._scopes
            for place in self._catalogue.pinned.get(scope, ())
        }
        standing = [*self._written(limits.max_count), *self._working(), *self._proven()]
        fresh = [Pick(draft, "drafted for this failure") for draft in drafts if draft.id not in self._tried]
        if not fresh and (self._trials or not standing):
            fresh = list(self._contender({pick.lesson.id for pick in standing}))
        count, room = len(chosen) + limits.max_count, limits.max_tokens
        for pick in [*fresh[-1:], *standing]:
            cost = estimate_tokens(pick.lesson.text)
            if pick.lesson.id not in chosen and len(chosen) < count and cost <= room:
                chosen[pick.lesson.id] = pick
                room -= cost
        # A small model heeds the last line most.
        return [_explained(pick) for pick in sorted(chosen.values(), key=lambda pick: pick in fresh)]

    def _record(self, place: int) -> Evidence:
        return self._evidence.get(self._catalogue.lessons[place].id, _NO_EVIDENCE)

    def _written(self, few: int) -> Iterator[Pick]:
        """Where the operator wrote only a few lessons for a task or a tag, each was meant for it."""
        lessons = self._catalogue.lessons
        for scope in self._scopes[:-1]:
            places = self._catalogue.written.get(scope, [])
            places = [
                place for place in places if len(places) <= few and self._record(place).effect != "hurts"
            ]
            # If one that fits the failure went unheeded, its neighbours may have drowned it out.
            fitting = [
                place
                for place in places
                if scope.kind == "tag" and self._fits and self._fits[-1][place] >= _FITS
            ]
            yield from (Pick(lessons[place], f"written by hand for {scope}") for place in fitting or places)
        unscoped = sorted(self._catalogue.written.get(Scope(), ()), key=self._relevance.__getitem__)
        for rank, place in enumerate(reversed(unscoped[-2:]), 1):  # a second must be twice as relevant
            if self._relevance[place] >= _RELEVANT * rank and self._record(place).effect != "hurts":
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

    def _proven(self) -> Iterator[Pick]:
        """In each scope, the best of those that have passed on several tasks or were measured to help."""
        for scope in self._scopes[:-1]:
            proven = [item for item in self._with_evidence[scope].items() if _is_proven(item[1])]
            if proven:
                place, record = max(reversed(proven), key=lambda item: item[1].worth)
                yield Pick(self._catalogue.lessons[place], record.measured if record.pairs else record.used)

    def _places(self, scope: Scope) -> list[int]:
        return [*self._catalogue.written.get(scope, ()), *self._catalogue.learned.get(scope, ())]

    @functools.cached_property
    def _with_evidence(self) -> dict[Scope, dict[int, Evidence]]:
        """By scope and place, but for lessons that hurt."""
        lessons, evidence, found = self._catalogue.lessons, self._evidence, {}
        for scope in self._scopes:
            places = self._places(scope)
            # Either list can be long, so the shorter is searched.
            places = self._catalogue.find(evidence, scope) if len(evidence) < len(places) else sorted(places)
            found[scope] = {
                place: record
                for place in places
                if (record := evidence.get(lessons[place].id))
                and (not record.pairs or record.effect != "hurts")
            }
        return found

    @functools.cached_property
    def _shortlist(self) -> set[int]:
        found: set[int] = set()
        for scope in self._scopes:
            places = self._places(scope)
            found.update(self._catalogue.find(self._tried, scope))
            found.update(
                self._catalogue.learned.get(scope, [])[-_SHORTLIST:], list(self._with_evidence[scope])[-200:]
            )
            for scores in (self._relevance, *self._fits[-1:]):
                found.update(sorted(places, key=scores.__getitem__)[-_SHORTLIST:])
        return found

    def _contender(self, taken: set[str]) -> Iterator[Pick]:
        ranked = []
        for place in self._shortlist:
            lesson, record = self._catalogue.lessons[place], self._record(place)
            if lesson.id in self._tried or lesson.id in taken or record.effect == "hurts":
                continue
            relevance, fit = self._relevance[place], self._fits[-1][place] if self._fits else 0.0
            if why := self._reason(lesson, record, relevance, fit):
                narrowness = -self._scopes.index(lesson.scope) / 10
                score = 2 * fit + relevance / 2 + 2 * record.pass_rate + record.worth[0] + narrowness
                ranked.append((score, place, why))  # of equals, the later is the more recent
        if ranked:
            _, place, why = max(ranked)
            yield Pick(self._catalogue.lessons[place], why)

    def _reason(self, lesson: Lesson, record: Evidence, relevance: float, fit: float) -> str:
        if lesson.is_draft and record.uses and not record.passes:
            return ""  # a draft that has had its chance
        if fit >= _FITS:
            return f"fits the failure ({fit:.0%})"
        if self._trials:
            return "written for this task" if lesson.scope.kind == "task" and not record.uses else ""
        if lesson.scope.kind == "task" or (lesson.learned and lesson.scope.name and record.pass_rate >= 0.4):
            return f"{'learned' if lesson.learned else 'written'} under {lesson.scope}; {record.used}"
        return f"relevant to the task ({relevance:.0%})" if relevance >= _RELEVANT else ""


def _is_proven(record: Evidence) -> bool:
    has_carried_over = record.tasks_passed > 1 and record.pass_rate >= 0.6
    return has_carried_over or (record.pairs > 0 and record.effect == "helps")


def _explained(pick: Pick) -> Pick:
    """The operator may have meant a lesson's nested items to go with it."""
    lesson = pick.lesson
    if lesson.notes and not (lesson.learned or lesson.label):
        return Pick(lesson, f"{pick.why}; its nested items are notes, and are not sent")
    return pick


def too_long_to_send(
    lessons: Sequence[Lesson], tasks: Sequence[Task], limits: LessonSettings
) -> list[Lesson]:
    """The operator's lessons for these tasks that no prompt has room for."""
    scopes = {scope for task in tasks for scope in scopes_of(task)}
    return [
        lesson
        for lesson in lessons
        if estimate_tokens(lesson.text) > limits.max_tokens
        and lesson.scope in scopes
        and not (lesson.learned or lesson.pinned or lesson.muted)
    ]
