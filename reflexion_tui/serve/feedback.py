"""Learning from what became of a served request.

A draft stands under the one request that it is about, and goes with that request alone until it has passed.
"""

import contextlib
import dataclasses
import functools
from dataclasses import dataclass, field

from reflexion_tui.agent.reflector import Reflector
from reflexion_tui.core.errors import BadInput, ReflexionError
from reflexion_tui.core.example import Example, request_key, tidy_value
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Trajectory, Trial, Verdict
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.values import Given, as_answer, as_text, join_labels, read_values
from reflexion_tui.memory.failures import learned_from
from reflexion_tui.memory.memory import SOLUTION_COLUMNS
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.promotion import Promotion, is_movable, may_be_promoted
from reflexion_tui.memory.rules import is_vague
from reflexion_tui.reports.job_report import measure_lesson
from reflexion_tui.reports.measure import DEFAULT_PAIRS
from reflexion_tui.runtime.answering import Answerer
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.serve.log import LONGEST_KEPT, Served
from reflexion_tui.serve.service import Service

_LONGEST_REASON = 2000  # characters
_SOURCE = "Source: "


@dataclass
class Learning:
    """What some feedback has changed in the notebook."""

    id: str
    example: bool = False  # the answer is now one
    draft: str = ""  # it goes with the next try of the same request
    kept: list[str] = field(default_factory=list)  # drafts that have passed, and moved to the tag
    dropped: list[str] = field(default_factory=list)  # drafts that have failed
    note: str = ""


class Feedback:
    """On one served request. The latest takes the place of any earlier in the lessons' evidence."""

    def __init__(self, service: Service, served: Served, source: str) -> None:
        self._service, self._served, self._source = service, served, source
        self._runtime, self._notebook = service.runtime, service.runtime.notebook
        self._memory = self._runtime.variant(self._runtime.settings.but(model=served.model)).memory()
        self._job = service.job(served.name)
        self._task = Task(id=served.scope.name[-200:], prompt=served.request.strip() or "(empty)")
        self._learning = Learning(served.id)

    async def correct(self, answer: Given | list[object]) -> Learning:
        """The right answer becomes an example."""
        if job := self._job:
            asked, shape = self._asked(job), (await job.predictor()).shape
            if isinstance(answer, list):
                answer = (
                    join_labels(map(as_text, answer)) if isinstance(shape, LabelShape) else as_text(answer)
                )
            outputs = (await job.correct(asked.inputs, await job.read_correction(asked, answer))).outputs
            right = as_answer(job.definition.outputs, outputs)
            is_alike = len(asked.outputs) == len(outputs) and await shape.agree(asked.outputs, outputs)
        else:
            right, is_alike = self._usable(answer), False
            await self._runtime.compute(lambda: self._keep_example(right))
        was_right = is_alike or right == tidy_value(self._served.reply)
        await self._runtime.compute(lambda: self._replace_drafted_answer(None))
        await self._judge(Verdict.of(was_right), "passed" if was_right else "corrected", right)
        return dataclasses.replace(self._learning, example=True)

    async def propose(self, answer: Given) -> Learning:
        """An agent's answer is a draft, which holds for this very request until the operator accepts it."""
        if self._job:
            outputs = await self._job.read_correction(self._asked(self._job), answer)
            answer = as_answer(self._job.definition.outputs, outputs)
        right = self._usable(answer)
        cells = (("source", self._source), ("request", tidy_value(self._served.request)), ("answer", right))
        await self._runtime.compute(lambda: self._replace_drafted_answer(Item(self._served.scope, cells)))
        await self._judge(Verdict.of(right == tidy_value(self._served.reply)), "proposed", right)
        note = (
            "It holds for this very request, unless the notebook answers that, until the operator accepts it."
        )
        return dataclasses.replace(self._learning, draft=right, note=note)

    async def report(self, passed: bool, reason: str = "", lesson: str = "") -> Learning:
        """A failure with a reason is reflected on, unless its `lesson` comes with it."""
        reason, words = shorten(tidy_value(reason), _LONGEST_REASON), ""
        if lesson.strip():
            words = edits.typed(lesson, Scope()).text  # without its marks, so that no agent pins a lesson
        trial = await self._judge(Verdict.of(passed, reason), "passed" if passed else "failed", reason)
        if not passed and (reason or words):
            words = words or await self._reflect(trial)
            if not words or is_vague(words) or self._memory.refuses(words):
                self._learning.note = "No draft was kept: it was vague, or the operator has deleted its like."
            else:
                await self._runtime.compute(lambda: self._keep_draft(words, trial))
        return self._learning

    def _asked(self, job: OpenJob) -> Example:
        with contextlib.suppress(BadInput):  # the job itself may not have answered it
            return job.answered(self._served.id)
        return Example(read_values(job.definition.inputs, self._whole_request()), ())

    def _whole_request(self) -> str:
        if len(self._served.request) >= LONGEST_KEPT:
            raise BadInput(f"a request of {LONGEST_KEPT:,} characters or more cannot become an example")
        return tidy_value(self._served.request)

    def _usable(self, answer: object) -> str:
        if not (right := as_text(answer)) or not self._whole_request():
            raise BadInput("an example needs a request and an answer, and one of them is empty")
        return right

    def _keep_example(self, right: str) -> None:
        tag, request = Scope("tag", self._served.name), self._whole_request()

        def with_example(now: Document) -> Document:
            items = (placed.item for placed in examples_in(now).under(tag))
            old = [item for item in items if request_key([item.cells[0][1]]) == request_key([request])]
            marks = frozenset(mark for item in old for mark in item.marks if mark == "pinned")
            new = Item(
                tag, tuple(zip(SOLUTION_COLUMNS, (request, right), strict=True)), marks | {"corrected"}
            )
            return example_edits.add(example_edits.remove(now, old), [new])

        self._notebook.edit(f"correct an answer of {tag.name}", with_example)

    def _replace_drafted_answer(self, new: Item | None) -> None:
        def replaced(now: Document) -> Document:
            now = example_edits.remove_all(now, self._served.scope)
            return example_edits.add(now, [new]) if new else edits.without_empty_task(now, self._served.scope)

        if new or self._service.drafted_answers(self._served.scope):
            self._notebook.edit(f"{'draft' if new else 'settle'} an answer of {self._served.name}", replaced)

    async def _judge(self, verdict: Verdict, outcome: str, feedback: str) -> Trial:
        """It counts for each lesson that was sent, and decides about the drafts among them."""
        served = self._served
        lessons = tuple(Lesson(lesson.text) for lesson in served.lessons)
        trial = Trial(1, lessons, Trajectory(answer=served.reply), verdict)
        self._memory.record_outcome(served.name, served.id, trial)
        self._service.log.update(served.id, outcome=outcome, feedback=shorten(feedback, LONGEST_KEPT))
        sent = {lesson.id for lesson in served.lessons}
        for draft in self._memory.drafts(served.scope):
            if draft.id not in sent or not is_movable(draft):
                continue
            if not verdict.passed:
                await self._runtime.compute(functools.partial(self._drop, draft))
            elif may_be_promoted(draft, self._task, [trial]) and await self._spoils_nothing(draft):
                await self._runtime.compute(functools.partial(self._promote, draft))
            else:
                self._learning.note = "The draft stays with this request, since it is of no use to others."
        return trial

    async def _spoils_nothing(self, draft: Lesson) -> bool:
        """A job has rows with known answers, on which a draft can be tried too."""
        with contextlib.suppress(BadInput):  # too few of them, or no way to grade an answer
            if self._job:
                evidence = await measure_lesson(self._job, draft, DEFAULT_PAIRS, lambda *_: None)
                return evidence.passes_with >= evidence.passes_without
        return True

    def _drop(self, draft: Lesson) -> None:
        if self._notebook.read().like(draft):  # other feedback may have been quicker
            self._notebook.retract([draft])
            self._learning.dropped.append(draft.text)

    def _promote(self, draft: Lesson) -> None:
        tag = Scope("tag", self._served.name)
        self._notebook.edit(f"widen to {tag}", lambda now: Promotion(tag, now.like(draft)).applied(now))
        self._learning.kept.append(draft.text)

    async def _reflect(self, failure: Trial) -> str:
        """Where the model gives no rule, the reason itself is tried as one."""
        instruction = self._job.definition.instruction if self._job else ""
        spec = PromptSpec("", f"{instruction}\n{self._task.prompt}".strip(), rule_opening="The answer must")
        try:
            async with Answerer(self._runtime).client(self._task) as client:
                if rule := await Reflector(lambda: spec, client).draft([failure]):
                    return rule
        except ReflexionError as error:
            self._learning.note = f"The reason itself is the draft, since {error}"
        return edits.typed(shorten(one_line(failure.verdict.feedback), 400), Scope()).text

    def _keep_draft(self, words: str, failure: Trial) -> None:
        """Only so many wait for their requests to come again, and the oldest give way."""
        served = self._served
        draft = learned_from(failure, words, served.scope)
        notes = (*draft.notes, f"Request: {shorten(one_line(served.request), 200)}", _SOURCE + self._source)
        self._learning.draft = self._memory.keep(dataclasses.replace(draft, notes=notes), served.name).text
        waiting = [each for each in self._notebook.read().lessons if is_movable(each) and each.note(_SOURCE)]
        if oldest := waiting[: -self._runtime.settings.lessons.scope_cap]:
            self._notebook.retract(oldest)
