"""The Reflexion loop over a job's rows: answer them unseen, reflect on like mistakes, keep what helps."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from reflexion_tui.core.lesson import FROM, WENT_WRONG, Lesson
from reflexion_tui.core.task import Task
from reflexion_tui.jobs.grading import Exercise, Graded, Grader, Progress, can_be_graded
from reflexion_tui.jobs.held_out import is_held_out
from reflexion_tui.jobs.knowledge import Advice, Knowledge
from reflexion_tui.jobs.open_job import OpenJob
from reflexion_tui.jobs.reflecting import Mistake, draft_rule
from reflexion_tui.memory.notebook import edits
from reflexion_tui.runtime.schedule import in_order

DEFAULT_SECONDS = 600
_FOLDS = 5
_FEWEST_ROWS = 5
_ENOUGH_TO_SETTLE = 20  # rows, for deciding where the model is worth asking
_SHARE_FOR_ANSWERING = 0.6  # of the time; the rest is for testing drafts
_MISTAKES_SHOWN = 3
_MOST_DRAFTS = 4
_TESTS_OF_A_DRAFT = 16
_CLEAR_GAIN = 2  # rows; one either way is what any change to a prompt brings


@dataclass(frozen=True)
class TestedDraft:
    text: str
    tested: int  # on so many rows that the reflector did not see
    won: int
    lost: int

    @property
    def kept(self) -> bool:
        return self.won - self.lost >= _CLEAR_GAIN and self.won >= 2 * self.lost


@dataclass
class Practice:
    """What practice showed."""

    rows: int = 0
    guessed_right: int = 0
    asked: int = 0  # rows that the model answered, the most doubtful ones
    model_right: int = 0
    guessed_right_of_asked: int = 0
    drafts: list[TestedDraft] = field(default_factory=list)
    ask_model_below: float | None = None
    out_of_time: bool = False


class Practising:
    def __init__(self, job: OpenJob, seconds: float, progress: Progress) -> None:
        self._job, self._seconds, self._progress = job, seconds, progress
        self._grader = Grader(job.answerer(journal=job.shelf("practice")))
        self._started = time.monotonic()
        self._result = Practice()
        self._exercises: list[Exercise] = []  # the most doubtful first
        self._modelled: list[Graded] = []  # for the first so many of them

    async def run(self) -> Practice:
        """What the model has answered is remembered, so a second run goes on from there."""
        knowledge = self._job.knowledge()
        self._lessons = list(knowledge.lessons)
        if not can_be_graded(knowledge) or len(knowledge.examples) < _FEWEST_ROWS:
            return self._result
        await self._guess_all(knowledge)
        await self._ask_the_model()
        for name, places in self._like_mistakes()[:_MOST_DRAFTS]:
            if self._is_late():
                break
            await self._reflect(name, places)
        self._settle(knowledge)
        return self._result

    def _is_late(self, share: float = 1.0) -> bool:
        late = time.monotonic() - self._started > self._seconds * share
        self._result.out_of_time |= late
        return late

    async def _guess_all(self, knowledge: Knowledge) -> None:
        """Each row is answered from the examples of the other folds, and never from those held out."""
        rows = sorted(
            (each for each in knowledge.examples if not is_held_out(each)), key=lambda each: each.id
        )
        for fold in range(_FOLDS):
            others = knowledge.with_examples(
                [row for place, row in enumerate(rows) if place % _FOLDS != fold]
            )
            for row in rows[fold::_FOLDS]:
                self._progress("guessing from the other rows", len(self._exercises), len(rows))
                self._exercises.append(await self._grader.exercise(others, row))
            if self._is_late(_SHARE_FOR_ANSWERING):
                break
        self._exercises.sort(key=lambda exercise: exercise.score)

    async def _ask_the_model(self) -> None:
        """Past the last guess that is wrong, the model has nothing to gain."""
        wrong = [place for place, each in enumerate(self._exercises) if not _guessed_right(each)]
        wanted = self._exercises[: max(wrong, default=-1) + 1]
        work = in_order(
            lambda each: self._graded(each, self._lessons), wanted, self._job.runtime.settings.parallel
        )
        async with contextlib.aclosing(work) as results:
            async for exercise, graded in results:
                if graded.answer.is_error:
                    self._exercises.remove(exercise)
                    continue
                self._modelled.append(graded)
                self._progress("asking the model", len(self._modelled), len(wanted))
                rest = wanted[wanted.index(exercise) + 1 :]
                could_gain = sum(not _guessed_right(each) for each in rest)
                gains = self._gains()
                if not rest or gains[-1] + could_gain <= max(gains) or self._is_late(_SHARE_FOR_ANSWERING):
                    break

    def _advice(self, exercise: Exercise, lessons: Sequence[Lesson]) -> Advice:
        return exercise.knowledge.with_lessons(lessons).advice(exercise.row.inputs, exercise.guess)

    async def _graded(self, exercise: Exercise, lessons: Sequence[Lesson]) -> Graded:
        return await self._grader.by_model(exercise, self._advice(exercise, lessons))

    def _like_mistakes(self) -> list[tuple[str, list[int]]]:
        """Largest group first. A group must leave some mistakes over, for a draft to cure unseen."""
        groups = defaultdict(list)
        for place, (exercise, graded) in enumerate(zip(self._exercises, self._modelled, strict=False)):
            if not graded.right:
                groups[exercise.knowledge.shape.mistake(graded.answer.outputs, exercise.row.outputs)].append(
                    place
                )
        large = [(name, places) for name, places in groups.items() if len(places) > _CLEAR_GAIN]
        return sorted(large, key=lambda group: -len(group[1]))

    async def _reflect(self, name: str, places: list[int]) -> None:
        job, shown = self._job.definition, places[: min(_MISTAKES_SHOWN, len(places) - _CLEAR_GAIN)]
        mistakes = [Mistake(self._exercises[place].row, self._modelled[place].answer) for place in shown]
        self._progress(f"reflecting: {name}", 0, 0)
        client = await self._grader.answerer.client(Task(id=job.name, prompt=name))
        text = await draft_rule(client, self._exercises[0].knowledge.shape, mistakes, self._lessons)
        if not text:
            return
        notes = (f"{WENT_WRONG}{name}, in {len(places)} rows", f"{FROM}{job.name}, trial 1")
        draft = Lesson(text, job.scope, notes=notes)
        retried = await self._test(draft, self._test_rows(draft, places[len(shown) :], shown))
        if retried is None:
            return
        won = sum(graded.right and not self._modelled[place].right for place, graded in retried.items())
        lost = sum(self._modelled[place].right and not graded.right for place, graded in retried.items())
        self._result.drafts.append(tested := TestedDraft(text, len(retried), won, lost))
        if tested.kept:
            self._keep(draft, retried)

    def _test_rows(self, draft: Lesson, alike: list[int], shown: list[int]) -> list[int]:
        """Of the rows that the draft would be sent with: like mistakes, and right ones to spoil."""

        def reaches(place: int) -> bool:
            picks = self._advice(self._exercises[place], [*self._lessons, draft]).picks
            return place not in shown and any(pick.lesson == draft for pick in picks)

        right = [place for place, graded in enumerate(self._modelled) if graded.right]
        half = _TESTS_OF_A_DRAFT // 2
        return [*list(filter(reaches, alike))[:half], *list(filter(reaches, right))[:half]]

    async def _test(self, draft: Lesson, places: list[int]) -> dict[int, Graded] | None:
        """None if the time ran out."""
        retried: dict[int, Graded] = {}
        lessons, at_once = [*self._lessons, draft], self._job.runtime.settings.parallel
        work = in_order(lambda place: self._graded(self._exercises[place], lessons), places, at_once)
        async with contextlib.aclosing(work) as results:
            async for place, graded in results:
                if graded.answer.is_error:
                    continue
                retried[place] = graded
                self._progress(f"testing: {draft.text}", len(retried), len(places))
                untested = places[places.index(place) + 1 :]
                could_win = sum(not self._modelled[each].right for each in untested)
                gain = sum(new.right - self._modelled[each].right for each, new in retried.items())
                if gain + could_win < _CLEAR_GAIN:
                    break
                if untested and self._is_late():
                    return None
        return retried

    def _keep(self, lesson: Lesson, retried: dict[int, Graded]) -> None:
        runtime = self._job.runtime
        runtime.notebook.edit(f"learn a lesson for {self._job.name}", lambda now: edits.add(now, lesson))
        self._lessons.append(lesson)
        for place, graded in retried.items():
            self._modelled[place] = graded

    def _gains(self) -> list[int]:
        """How many more rows are right if the model answers the most doubtful 0, 1, 2… of them."""
        gains = [0]
        for exercise, graded in zip(self._exercises, self._modelled, strict=False):
            gains.append(gains[-1] + graded.right - _guessed_right(exercise))
        return gains

    def _settle(self, knowledge: Knowledge) -> None:
        result, asked = self._result, self._exercises[: len(self._modelled)]
        result.rows, result.guessed_right = len(self._exercises), sum(map(_guessed_right, self._exercises))
        result.asked, result.model_right = (
            len(asked),
            sum(each.right and not each.answer.problem for each in self._modelled),
        )
        result.guessed_right_of_asked = sum(map(_guessed_right, asked))
        # A few rows, or a few answers before the time ran out, say too little about the model.
        too_few = result.rows < _ENOUGH_TO_SETTLE or (result.out_of_time and result.asked < _ENOUGH_TO_SETTLE)
        if knowledge.shape.guesses and not too_few:
            threshold = self._best_threshold()
            result.ask_model_below = threshold if self._job.settle(threshold) else None

    def _best_threshold(self) -> float:
        """The guess costs nothing, so the model must clearly beat it."""
        gains = self._gains()
        unguessed = min(sum(each.score < 0 for each in self._exercises), len(gains) - 1)
        best = max(range(unguessed, len(gains)), key=gains.__getitem__)
        if gains[best] - gains[unguessed] < _CLEAR_GAIN:
            return 0.0
        return min(math.floor(self._exercises[best - 1].score * 100 + 1) / 100, 1.0)


def _guessed_right(exercise: Exercise) -> bool:
    return bool(exercise.guessed and exercise.guessed.right)
