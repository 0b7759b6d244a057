"""The Reflexion loop over a job's rows: answer them unseen, reflect on like mistakes, keep what helps."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reflexion_tui.agent.reflector import Reflector
from reflexion_tui.core.concurrency import Progress, in_order
from reflexion_tui.core.evidence import Pair, Paired
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Check, Trajectory, Trial, Verdict
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.jobs.stored_examples import is_held_out
from reflexion_tui.memory.failures import learned_from
from reflexion_tui.memory.proof import CLEAR_GAIN, FIRST_SAMPLE, clearly_helps, prove
from reflexion_tui.runtime.grading import Exercise, Graded, Grader
from reflexion_tui.runtime.open_job import OpenJob

DEFAULT_SECONDS = 600
_FOLDS = 5
_ENOUGH_TO_SETTLE = 20  # rows, for deciding where the model is worth asking
_SHARE_FOR_ANSWERING = 0.6  # of the time; the rest is for proving drafts
_MISTAKES_SHOWN = 3
_MOST_LESSONS = 4
_MOST_UNGUESSED = 10  # rows that are asked about before each draft, only to find like mistakes
_PATIENCE = 12  # rows in which the model gains nothing over the guess
_PLAIN_LOSS = 3  # right guesses that it spoils, beyond those that it mends
_TESTS_OF_A_DRAFT = 16


@dataclass(frozen=True)
class TestedDraft:
    text: str
    tested: int  # on so many rows that the reflector did not see
    won: int
    lost: int
    kept: bool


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


async def practise(job: OpenJob, seconds: float, progress: Progress = lambda *_: None) -> Practice:
    """The second step of learning. Run again, it goes on from where it stopped."""
    predictor = await job.predictor()
    if seconds <= 0 or not predictor.can_practise:
        return Practice()
    return await _Practising(job, predictor, seconds, progress).run()


class _Practising:
    def __init__(self, job: OpenJob, predictor: Predictor, seconds: float, progress: Progress) -> None:
        self._runtime, self._predictor = job.runtime, predictor
        self._seconds, self._progress = seconds, progress
        self._grader = Grader(job)
        self._started = time.monotonic()
        self._result = Practice()
        self._exercises: list[Exercise] = []  # the most doubtful first
        self._answers: dict[Exercise, Graded] = {}  # the model's

    async def run(self) -> Practice:
        await self._guess_all()
        for _ in range(_MOST_LESSONS):
            await self._ask_the_model()
            if self._is_late() or not await self._learn_a_lesson():
                break
        self._settle()
        return self._result

    def _is_late(self, share: float = 1.0) -> bool:
        late = time.monotonic() - self._started > self._seconds * share
        self._result.out_of_time |= late
        return late

    async def _guess_all(self) -> None:
        """Each row is answered from the examples of the other folds, and never from those held out."""
        examples = self._predictor.examples
        held_out = list(filter(is_held_out, examples))
        rows = sorted((each for each in examples if not is_held_out(each)), key=lambda each: each.id)
        for fold in (rows[start::_FOLDS] for start in range(_FOLDS)):
            others = await self._grader.without(self._predictor, [*fold, *held_out])
            for row in fold:
                self._progress("guessing from the other rows", len(self._exercises), len(rows))
                self._exercises.append(await self._grader.exercise(others, row))
            if self._is_late(_SHARE_FOR_ANSWERING):
                break
        self._exercises.sort(key=lambda exercise: exercise.score)

    async def _ask_the_model(self) -> None:
        """About a few rows that have no guess, and about doubtful guesses for as long as it may mend them."""
        left = [each for each in self._exercises if each not in self._answers]
        if len(unguessed := [each for each in left if each.score < 0]) > CLEAR_GAIN:
            await self._ask(unguessed[:_MOST_UNGUESSED], lambda _: False)
        if len(self._exercises) < _ENOUGH_TO_SETTLE:
            return  # so few guesses could not show where the model is worth asking
        earlier = len(self._gains()) - 1

        def is_in_vain(rest: Sequence[Exercise]) -> bool:
            gains = self._gains()
            best, at_most = max(gains), gains[-1] + sum(not each.guessed_right for each in rest)
            since = gains[max(gains.index(best), earlier) :]
            has_stalled = len(since) > _PATIENCE or since[0] - since[-1] >= _PLAIN_LOSS
            return has_stalled or at_most < max(best + 1, CLEAR_GAIN)

        await self._ask([each for each in left if each.score >= 0], is_in_vain)

    async def _ask(
        self, wanted: Sequence[Exercise], is_in_vain: Callable[[Sequence[Exercise]], bool]
    ) -> None:
        """`is_in_vain` is given the rows that are still to come."""
        if is_in_vain(wanted) or (self._answers and self._is_late(_SHARE_FOR_ANSWERING)):
            return
        work = in_order(self._answer, wanted, self._runtime.settings.parallel)
        async with contextlib.aclosing(work) as results:
            async for exercise, graded in results:
                if graded.answer.is_error:
                    self._exercises.remove(exercise)
                    continue
                self._answers[exercise] = graded
                done = wanted.index(exercise) + 1
                self._progress("asking the model", done, len(wanted))
                if done == len(wanted) or is_in_vain(wanted[done:]) or self._is_late(_SHARE_FOR_ANSWERING):
                    break

    async def _answer(self, exercise: Exercise, drafts: Sequence[Lesson] = ()) -> Graded:
        return await self._grader.by_model(exercise, await self._grader.advice(exercise, drafts))

    async def _learn_a_lesson(self) -> bool:
        """From the commonest mistake. If no rule cures that one, rarer ones are not worth the wait."""
        groups = defaultdict(list)
        for exercise, graded in self._answers.items():
            if not graded.right:
                name = exercise.predictor.shape.mistake(graded.answer.outputs, exercise.row.outputs)
                groups[name].append(exercise)
        name, mistakes = max(groups.items(), key=lambda group: len(group[1]), default=("", []))
        # Some of the mistakes must be left over, for the draft to cure unseen.
        if (shown := min(_MISTAKES_SHOWN, len(mistakes) - CLEAR_GAIN)) < 1:
            return False
        draft = await self._draft(f"{name}, in {len(mistakes)} rows", mistakes[:shown])
        return draft is not None and await self._prove(draft, mistakes[shown:])

    async def _draft(self, name: str, mistakes: Sequence[Exercise]) -> Lesson | None:
        job, failure = self._predictor.job, self._as_one_failure(name, mistakes)
        spec = PromptSpec("", job.instruction or "Answer each request.", rule_opening="When")
        self._progress(f"reflecting: {name}", 0, 0)
        async with self._grader.answerer.client(Task(id=job.name, prompt=name)) as client:
            text = await Reflector(lambda: spec, client).rule([failure], drafts=1)
        return learned_from(failure, text, job.scope) if text else None

    def _as_one_failure(self, name: str, mistakes: Sequence[Exercise]) -> Trial:
        """The reflector sees each row as a test that one attempt has failed."""
        shape, attempts, feedback, checks = self._predictor.shape, [], [name], []
        for number, mistake in enumerate(mistakes, 1):
            answer, request = self._answers[mistake].answer, shorten(shape.request(mistake.row.inputs), 400)
            given, right = (
                shorten(shape.reply_for(each), 300) for each in (answer.outputs, mistake.row.outputs)
            )
            attempts.append(f"Request {number}: {request}\nAnswer {number}: {given}")
            feedback.append(f"Answer {number} must be: {right} {shorten(answer.problem, 300)}".strip())
            checks.append(Check(name=request, passed=False, inputs=(request,), expected=right))
        verdict = Verdict.of(False, "\n".join(feedback)).but(checks=tuple(checks))
        lessons = tuple(self._runtime.jobs.lessons(self._predictor.job))
        return Trial(1, lessons, Trajectory(answer="\n".join(attempts)), verdict)

    async def _prove(self, draft: Lesson, alike: Sequence[Exercise]) -> bool:
        """On like mistakes that the reflector did not see, and on right answers that it might spoil."""
        right = [exercise for exercise, graded in self._answers.items() if graded.right]
        cases = [*await self._reached_by(draft, alike), *await self._reached_by(draft, right)]
        retried: dict[Exercise, Graded] = {}
        is_cut_short = False

        async def try_both(exercise: Exercise) -> Pair | None:
            if (graded := await self._answer(exercise, [draft])).answer.is_error:
                return None
            retried[exercise] = graded
            return Pair(exercise.row.id, FIRST_SAMPLE, graded.right, self._answers[exercise].right)

        def is_over(proof: Paired, left: Sequence[Exercise]) -> bool:
            nonlocal is_cut_short
            could_win = sum(not self._answers[each].right for each in left)
            is_hopeless = proof.won - proof.lost + could_win < CLEAR_GAIN
            is_cut_short = not is_hopeless and self._is_late()
            return is_hopeless or is_cut_short

        proof = await prove(draft, cases, try_both, self._runtime.settings.parallel, self._progress, is_over)
        if is_cut_short:
            return False
        is_kept = clearly_helps(proof)
        self._result.drafts.append(TestedDraft(draft.text, len(proof.pairs), proof.won, proof.lost, is_kept))
        if is_kept:
            memory = self._runtime.memory()
            memory.record_proof(memory.keep(draft, self._predictor.job.name), proof)
            self._answers |= retried
        return is_kept

    async def _reached_by(self, draft: Lesson, exercises: Sequence[Exercise]) -> list[Exercise]:
        """The first few that the draft would be sent with."""
        reached: list[Exercise] = []
        for exercise in exercises:
            if len(reached) == _TESTS_OF_A_DRAFT // 2:
                break
            if any(pick.lesson == draft for pick in (await self._grader.advice(exercise, [draft])).picks):
                reached.append(exercise)
        return reached

    def _gains(self) -> list[int]:
        """How many more rows are right if the model answers the 0, 1, 2… most doubtful guesses."""
        gains = [0]
        for exercise in self._second_guessed():
            gains.append(gains[-1] + self._answers[exercise].right - exercise.guessed_right)
        return gains

    def _second_guessed(self) -> list[Exercise]:
        return [each for each in self._answers if each.score >= 0]

    def _settle(self) -> None:
        result = self._result
        result.rows, result.asked = len(self._exercises), len(self._answers)
        result.guessed_right = sum(each.guessed_right for each in self._exercises)
        result.model_right = sum(each.right and not each.answer.problem for each in self._answers.values())
        result.guessed_right_of_asked = sum(each.guessed_right for each in self._answers)
        # A few rows, or a few answers before the time ran out, say too little about the model.
        too_few = result.rows < _ENOUGH_TO_SETTLE or (result.out_of_time and result.asked < _ENOUGH_TO_SETTLE)
        if self._predictor.shape.guesses and not too_few:
            threshold = self._best_threshold()
            if self._runtime.jobs.files.record_threshold(self._predictor.job.name, threshold):
                result.ask_model_below = threshold

    def _best_threshold(self) -> float:
        """The guess costs nothing, so the model must clearly beat it."""
        gains = self._gains()
        if max(gains) < CLEAR_GAIN:
            return 0.0
        last = self._second_guessed()[gains.index(max(gains)) - 1]
        return min(math.floor(last.score * 100 + 1) / 100, 1.0)
