"""One job in the runtime: what the commands, the app and the API call to ask and correct it."""

import dataclasses
import secrets
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from reflexion_tui.agent.context import UserHooks
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.lesson import REQUEST_KEY_LENGTH, Scope
from reflexion_tui.core.trial import Trajectory, Trial, Verdict
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW, Job
from reflexion_tui.jobs.jobs import housekeeping
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.jobs.rows import spelled_alike
from reflexion_tui.jobs.shapes.base import Guess, Shape
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.stored_examples import check_not_empty, with_answer
from reflexion_tui.jobs.values import NO_LABEL, Given, left_out, read_values
from reflexion_tui.runtime.answering import Answerer, JobAnswer, Listener
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.store.key_values import KeyValueTable

if TYPE_CHECKING:
    from reflexion_tui.runtime.tool_job import ToolJob

ANSWERS_KEPT = 10_000  # that can be corrected by their ids
_LAST_REQUEST = "last request"


class Waiting(NamedTuple):
    """A row of the review queue."""

    confidence: float
    inputs: Values
    outputs: Values

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW


class OpenJob:
    """It holds nothing that changes, so each caller may make its own."""

    def __init__(self, runtime: Runtime, name: str, instruction: str = "") -> None:
        """`instruction` stands in for the one in the job's file."""
        self.runtime, self.name, self._instruction = runtime, runtime.jobs.files.read(name).name, instruction

    @property
    def definition(self) -> Job:
        job = self.runtime.jobs.files.read(self.name)
        return job.but(instruction=self._instruction or job.instruction)

    def table(self, name: str) -> KeyValueTable:
        return self.runtime.jobs.table(self.name, name)

    def with_tools(self) -> "ToolJob":
        from reflexion_tui.runtime.tool_job import ToolJob  # slow to import

        return ToolJob(self.runtime, self.definition, on_correction=self._count_against_lessons)

    async def predictor(self) -> Predictor:
        """As the job's file and the notebook are now."""
        return await self.runtime.compute(lambda: self.runtime.jobs.predictor(self.definition))

    def notices(self) -> list[str]:
        """What the operator has written that answers will not use."""
        job = self.runtime.jobs.files.read(self.name)
        notices = list(self.runtime.memory().notices([[job.scope, Scope()]]))
        if self._instruction and self._instruction != job.instruction:
            notices.append(
                "This instruction holds for this command only. "
                f"`reflexion learn --job {shlex.quote(self.name)} --instruction TEXT` replaces the job's own."
            )
        return notices

    async def ask(
        self, inputs: Values, listener: Listener = lambda _: None, hooks: UserHooks | None = None
    ) -> JobAnswer:
        """A job with tools changes nothing, unless `hooks` let a held call go out."""
        if self.definition.tools:
            answer = await self.with_tools().answer(inputs[0], listener, hooks)
        else:
            answer = await Answerer(self.runtime, listener).answer(await self.predictor(), inputs)
        answer = self.record(inputs, answer)
        self.table("answers").keep_about(ANSWERS_KEPT)
        return answer

    async def ask_as_operator(
        self, inputs: Values, listener: Listener, hooks: UserHooks | None = None
    ) -> JobAnswer:
        """As `ask`. A correction that names no request then means this one, even if no answer comes."""
        self.forget_last_request()
        if any(inputs):
            self.table("notes").put(_LAST_REQUEST, [inputs, []])
        answer = await self.ask(inputs, listener, hooks)
        if not answer.is_error:
            self.table("notes").put(_LAST_REQUEST, [inputs, answer.outputs])
        return answer

    async def ask_again(self, inputs: Values, rejected: Sequence[Values], listener: Listener) -> JobAnswer:
        """The model's answer, sampled afresh until it is none of those that the operator has rejected."""
        if self.definition.tools:
            raise BadInput("a job with tools is not asked again; correct its answer, or show it how")
        predictor = await self.predictor()
        advice = await Answerer(self.runtime).advice(predictor, inputs)
        await self.runtime.get_model_ready()
        settings = self.runtime.settings
        for attempt in range(settings.max_trials):
            seed = settings.seed + len(rejected) * settings.max_trials + attempt
            sampling = self.runtime.variant(settings.but(temperature=settings.retry_temperature, seed=seed))
            answer = await Answerer(sampling, listener).by_model(predictor.shape, inputs, advice)
            if answer.outputs not in rejected:
                return self.record(inputs, answer)
        raise BadInput("the model only repeats what you rejected; edit its answer instead")

    def record(self, inputs: Values, answer: JobAnswer) -> JobAnswer:
        """Gives it its id. If it passed the job's checks, its lessons have passed, until it is corrected."""
        id = request_key(inputs)[:REQUEST_KEY_LENGTH] + secrets.token_hex(4)
        lessons = () if answer.is_error else tuple(pick.lesson for pick in answer.picks)
        outputs = () if answer.is_error else answer.outputs
        self.table("answers").put(id, [inputs, outputs, [lesson.id for lesson in lessons]])
        trial = Trial(answer.trials, lessons, Trajectory(), Verdict.of(not answer.problem))
        with housekeeping():
            self.runtime.memory().record_answer(self.name, id, trial)
        return dataclasses.replace(answer, id=id)

    def answered(self, id: str) -> Example:
        """The request behind an answer, with that answer."""
        if not (stored := self.table("answers").get(id.strip().lower())):
            raise BadInput(
                f"{self.name} has no answer with the id '{id}' among its latest {ANSWERS_KEPT:,}; "
                "give the request itself instead"
            )
        return Example.of(*stored[:2])

    def last_request(self) -> Example | None:
        """The operator's, with the answer that it got, if any."""
        last = self.table("notes").get(_LAST_REQUEST)
        return Example.of(*last) if last and len(last[0]) == len(self.definition.inputs) else None

    def forget_last_request(self) -> None:
        self.table("notes").remove(_LAST_REQUEST)

    async def read_correction(self, asked: Example, answer: Given) -> Values:
        """Fields that are left out keep their values: the notebook's, or else those that were answered."""
        job, predictor = self.definition, await self.predictor()
        earlier = [Example.of(*stored[:2]) for _, stored in reversed(self._answers_to(asked.inputs))]
        for known in filter(None, [predictor.index.same(asked.inputs), asked, *earlier]):
            if len(known.outputs) == len(job.outputs):
                return read_values(job.outputs, answer, known.outputs)
        if missing := left_out(job.outputs, answer):
            raise BadInput(
                f"this request has no answer yet, so give {', '.join(missing)} too; "
                f"'{missing[0]}:' with nothing after it leaves that field empty"
            )
        return read_values(job.outputs, answer)

    async def correct(self, inputs: Values, outputs: Values) -> Example:
        """The right answer to a request. It outranks the older examples."""
        if self.definition.tools:
            return (await self.with_tools().correct(inputs[0], outputs[0])).examples[0]
        shape = (await self.predictor()).shape
        example = await self._keep(Example(inputs, outputs, frozenset(["corrected"])), "correct")
        await self._count_against_lessons(example, shape)
        return example

    async def accept(self, inputs: Values, outputs: Values) -> bool:
        """An answer that was right becomes an example too. False if the job has no room for more."""
        if self.definition.tools:
            raise BadInput(
                f"{self.name} has tools, so only the operator accepts its answers, with `reflexion apply`"
            )
        predictor = await self.predictor()
        is_known = predictor.index.same(inputs)
        has_room = len(predictor.examples) < predictor.job.max_examples
        if has_room and not is_known:
            await self._keep(Example(inputs, outputs), "accept")
        with housekeeping():
            self._leave_review(inputs)
        return bool(is_known) or has_room

    def review_queue(self) -> list[Waiting]:
        """The most doubtful first."""
        job = self.definition
        rows = [
            Waiting(confidence, tuple(inputs), tuple(outputs))
            for confidence, inputs, outputs in self.table("review").values()
            if (len(inputs), len(outputs)) == (len(job.inputs), len(job.outputs))
        ]
        return sorted(rows, key=lambda row: row.confidence)

    async def _count_against_lessons(self, corrected: Example, shape: Shape | None = None) -> None:
        """Those behind the request's wrong answers. A program has no `shape`, and must match exactly."""
        with housekeeping():
            for id, (_, outputs, lessons) in self._answers_to(corrected.inputs):
                given, right = tuple(outputs), corrected.outputs
                if lessons and not (await shape.agree(given, right) if shape else given == right):
                    self.runtime.memory().record_correction(self.name, id, lessons)

    def _answers_to(self, inputs: Values) -> list[tuple[str, list[list[str]]]]:
        key = request_key(inputs)
        found = self.table("answers").items(key[:REQUEST_KEY_LENGTH])
        return [(id, stored) for id, stored in found if request_key(stored[0]) == key]

    async def _keep(self, example: Example, label: str) -> Example:
        job, predictor, jobs = self.definition, await self.predictor(), self.runtime.jobs
        if not any(example.inputs):
            raise BadInput("the request is empty; give the text that this answers")
        check_not_empty(job, predictor.examples, example.outputs)
        if isinstance(predictor.shape, LabelShape):
            if example.outputs == (NO_LABEL,) and NO_LABEL not in predictor.shape.labels:
                example = dataclasses.replace(example, outputs=("",))
            [example], _ = spelled_alike([example], predictor.job, predictor.examples)
        if predictor.job.shape == "sql":
            verdict = await predictor.shape.check(example.inputs, example.outputs, Guess(example.outputs))
            if not verdict.passed:
                raise BadInput(f"{verdict.feedback} Nothing was saved")

        def write() -> None:
            jobs.notebook.edit(f"{label} an answer of {job.name}", lambda now: with_answer(now, job, example))
            with housekeeping():
                self._leave_review(example.inputs)
                jobs.hold_out(job, [])  # a held-out row with this request is out of date

        await self.runtime.compute(write)
        return example

    def _leave_review(self, inputs: Values) -> None:
        review = self.table("review")
        for key, (_, waiting, *_) in review.items():
            if tuple(waiting) == inputs:
                review.remove(key)
