"""A workspace's jobs, open: what the app, the commands and the API call to ask and to correct."""

import contextlib
import functools
import os
import shlex
from collections.abc import Awaitable, Callable, Iterable, Sequence

import numpy

from reflexion_tui.backends.embedding import MiniLM
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.example import Example, Values, digest, request_key
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.trial import Trajectory, Trial, Verdict
from reflexion_tui.core.vectors import Embedder, Vectors
from reflexion_tui.jobs.answering import Answerer, JobAnswer, Listener
from reflexion_tui.jobs.definition import Job, JobFiles
from reflexion_tui.jobs.held_out import held_out_sample
from reflexion_tui.jobs.knowledge import Knowledge, Tools
from reflexion_tui.jobs.rows import spelled_alike
from reflexion_tui.jobs.shapes.base import Guess
from reflexion_tui.jobs.shapes.sql import SqlShape, database_of
from reflexion_tui.jobs.stored_examples import (
    TakenRows,
    check_not_empty,
    refiled,
    stored_examples,
    with_answer,
)
from reflexion_tui.jobs.values import Given, left_out, read_values
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.recall.examples import Comparer
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.store.job_state import JobState, KeyValueTable

_VECTORS_IN_MEMORY = 20_000
_LAST_REQUEST = "last request"


async def _nothing() -> None:
    pass


def housekeeping() -> contextlib.suppress:
    """Around a write to the database that must not fail a change which the notebook already has."""
    return contextlib.suppress(Fault)


class Jobs:
    def __init__(self, runtime: Runtime, get_model_ready: Callable[[], Awaitable[None]] = _nothing) -> None:
        """`get_model_ready` may choose or download a model. It is awaited only once an answer needs one."""
        self.runtime, self.get_model_ready = runtime, get_model_ready
        self.files = JobFiles(runtime.workspace)
        writable = os.access(runtime.workspace.root, os.W_OK)
        self.state = JobState(runtime.workspace.state / "jobs.db" if writable else None)
        self._embedder: Embedder | None = None
        self._open: dict[str, OpenJob] = {}
        self._vector = functools.lru_cache(_VECTORS_IN_MEMORY)(self._stored_vector)

    @property
    def embedder(self) -> Embedder | None:
        """None until the embedding model is downloaded. Examples are then found by their words alone."""
        self._embedder = self._embedder or MiniLM.if_ready()
        return self._embedder

    def comparer(self, name: str) -> Comparer:
        return Comparer(self.embedder, functools.partial(self._vector, name))

    def open(self, name: str) -> "OpenJob":
        name = self.files.read(name).name
        if name not in self._open:
            self._open[name] = OpenJob(name, self)
        return self._open[name]

    def open_to_ask(self, name: str, instruction: str | None) -> "OpenJob":
        """The instruction starts a job, or is its first. It never replaces one in the job's file."""
        if instruction and not (self.files.exists(name) and self.files.read(name).instruction):
            self.define(name, {"instruction": instruction})
        job = self.open(name)
        job.instruction_for_now = instruction or ""
        job.forget_last_request()
        return job

    def define(self, name: str, changes: dict[str, object]) -> "OpenJob":
        """Start a job, or change some keys of one."""
        return self.save(self.files.changed(name, changes))

    def save(self, job: Job) -> "OpenJob":
        if job.database:
            database_of(job, self.runtime.workspace.root)  # a job that cannot work is never written
        if self.with_other_columns(job):
            self.runtime.notebook.edit(
                f"change the columns of {job.name}",
                lambda now: self.refiled(now, job),
                {self.files.path(job.name): self.files.content(job)},
            )
            with housekeeping():
                self.state.forget(job.name)  # its values are kept by position
        else:
            self.files.write(job)
        return self.open(job.name)

    def with_other_columns(self, job: Job) -> Job | None:
        """The job as its file has it, if that has examples with other inputs or outputs."""
        earlier = self.files.read(job.name) if self.files.exists(job.name) else job
        differs = earlier.columns != job.columns
        return earlier if differs and stored_examples(self.runtime.notebook.read(), earlier) else None

    def refiled(self, document: Document, job: Job) -> Document:
        """The notebook as it will be once this job is saved."""
        if not (earlier := self.with_other_columns(job)):
            return document
        return refiled(document, earlier, job, self.taken(document, earlier))

    def taken(self, document: Document, job: Job, rows: Iterable[Example] = ()) -> TakenRows:
        """A workspace in the first format has only ids, in the database. They are sought among `rows` too."""
        taken, stored = TakenRows(document, job.scope), stored_examples(document, job).values()
        if stored and (ids := set(self.state.shelf(job.name, "notes").get("examples from rows", []))):
            taken.add([each for each in (*stored, *rows) if each.id in ids and not taken.has(each.inputs)])
        return taken

    def remove(self, name: str) -> None:
        """With its examples and lessons, as one change that the notebook can undo."""
        job = self.files.read(name)

        def without(document: Document) -> Document:
            lessons = [lesson for lesson in document.lessons if lesson.scope == job.scope]
            return edits.remove_all(example_edits.remove_all(document, job.scope), lessons)

        self.runtime.notebook.edit(f"remove the job {job.name}", without, {self.files.path(name): None})
        with housekeeping():
            self.state.forget(job.name)
        self._open.pop(job.name, None)

    def close(self) -> None:
        self.state.close()

    def _stored_vector(self, name: str, text: str) -> Vectors:
        embedder, shelf = self.embedder, self.state.shelf(name, "vectors")
        assert embedder
        key = digest(embedder.name, text)[:32]
        if stored := shelf.get_bytes(key):
            return numpy.frombuffer(stored, numpy.float32)
        vector = embedder.vector(text).astype(numpy.float32)
        with housekeeping():
            shelf.put_bytes(key, vector.tobytes())
        return vector


class OpenJob:
    def __init__(self, name: str, jobs: Jobs) -> None:
        self.name, self.jobs, self.runtime = name, jobs, jobs.runtime
        self._answerer = self.answerer()
        self._known: tuple[object, Knowledge] | None = None
        self.instruction_for_now = ""  # in place of the one in the job's file

    @property
    def definition(self) -> Job:
        job = self.jobs.files.read(self.name)
        return job.but(instruction=self.instruction_for_now or job.instruction)

    def shelf(self, name: str) -> KeyValueTable:
        return self.jobs.state.shelf(self.name, name)

    def answerer(self, journal: KeyValueTable | None = None) -> Answerer:
        answerer = Answerer(self.runtime, self.jobs.get_model_ready)
        answerer.journal = journal
        return answerer

    def knowledge(self) -> Knowledge:
        """As the job's file and the notebook are now."""
        job, document, embedder = self.definition, self.runtime.notebook.read(), self.jobs.embedder
        version = (job, document.version, embedder, self.runtime.settings.lessons)
        if not self._known or self._known[0] != version:
            examples = [each for each in stored_examples(document, job).values() if "muted" not in each.marks]
            own, general = self._lessons(document, job)
            tools = Tools(
                self.jobs.comparer(self.name),
                self.runtime.workspace.root,
                self.shelf("taggers"),
                self.runtime.settings.lessons,
                general,
            )
            self._known = version, Knowledge(job, examples, own, tools)
        return self._known[1]

    def notices(self) -> list[str]:
        """What the operator has written that answers will not use."""
        notices = self.knowledge().notices()
        if self.definition != self.jobs.files.read(self.name):
            notices.append(
                "This instruction holds for this command only. "
                f"`reflexion learn --job {shlex.quote(self.name)} --instruction TEXT` replaces the job's own."
            )
        return notices

    def held_out(self) -> list[Example]:
        """As the notebook has them now, with those for which it had no room."""
        return held_out_sample([*self.knowledge().examples, *self.hold_out([])])

    def hold_out(self, rows: Sequence[Example]) -> list[Example]:
        """Chosen examples are no fair sample, so held-out rows that the notebook never had are kept too."""
        job, document, shelf = self.definition, self.runtime.notebook.read(), self.shelf("held out")
        kept = [Example.of(*row) for row in shelf.values() if [*map(len, row)] == [*map(len, job.columns)]]
        present = {request_key(each.inputs) for each in stored_examples(document, job).values()}
        taken = self.jobs.taken(document, job, kept)
        latest = {request_key(row.inputs): row for row in (*kept, *rows) if not taken.has(row.inputs)}
        spare = held_out_sample(row for key, row in latest.items() if key not in present)
        if spare != kept:
            shelf.keep_latest(0)
            for row in spare:
                shelf.put(request_key(row.inputs), [row.inputs, row.outputs])
        return spare

    def settle(self, threshold: float) -> bool:
        """Take a measured `ask_model_below`. False if the operator has set one, which stays."""
        return self.jobs.files.record_threshold(self.name, threshold)

    async def ask(self, inputs: Values, listener: Listener = lambda _: None) -> JobAnswer:
        self._answerer.listener = listener
        self.forget_last_request()
        if any(inputs):  # a correction is then meant for it, even if no answer comes
            self.shelf("notes").put(_LAST_REQUEST, [inputs, []])
        answer = await self._answerer.answer(self.knowledge(), inputs)
        if not answer.is_error:
            self.shelf("notes").put(_LAST_REQUEST, [inputs, answer.outputs])
        self.count_uses(answer)
        return answer

    def count_uses(self, answer: JobAnswer) -> None:
        """Of its lessons. They belong to no run, and passing means passing the job's checks."""
        if answer.picks and not answer.is_error:
            lessons = tuple(pick.lesson for pick in answer.picks)
            trial = Trial(answer.trials, lessons, Trajectory(), Verdict.of(not answer.problem))
            with housekeeping():
                self.runtime.ledger().add_uses(0, self.name, trial, learning=False)

    def forget_last_request(self) -> None:
        self.shelf("notes").remove(_LAST_REQUEST)

    def last_request(self) -> Example | None:
        """With the answer that it got, if any."""
        last = self.shelf("notes").get(_LAST_REQUEST)
        return Example.of(*last) if last and len(last[0]) == len(self.definition.inputs) else None

    def read_correction(self, inputs: Values, answer: Given) -> Values:
        """Fields that are left out keep their values: the notebook's, or else those just answered."""
        job, key = self.definition, request_key(inputs)
        for known in filter(None, (self.knowledge().index.same(inputs), self.last_request())):
            if request_key(known.inputs) == key and len(known.outputs) == len(job.outputs):
                return read_values(job.outputs, answer, known.outputs)
        if missing := left_out(job.outputs, answer):
            raise BadInput(
                f"this request has no answer yet, so give {', '.join(missing)} too; "
                f"'{missing[0]}:' with nothing after it leaves that field empty"
            )
        return read_values(job.outputs, answer)

    async def correct(self, inputs: Values, outputs: Values) -> Example:
        """The right answer to a request. It outranks the older examples."""
        return await self._keep(Example(inputs, outputs, frozenset(["corrected"])), "correct")

    async def accept(self, inputs: Values, outputs: Values) -> None:
        """An answer that was right becomes an example too, while the job has room for more."""
        knowledge = self.knowledge()
        if len(knowledge.examples) < knowledge.job.max_examples and not knowledge.index.same(inputs):
            await self._keep(Example(inputs, outputs), "accept")
        with housekeeping():
            self._leave_review(inputs)

    async def _keep(self, example: Example, label: str) -> Example:
        job, knowledge = self.definition, self.knowledge()
        if not any(example.inputs):
            raise BadInput("the request is empty; give the text that this answers")
        check_not_empty(job, knowledge.examples, example.outputs)
        if knowledge.job.shape == "label":
            [example], _ = spelled_alike([example], knowledge.job, knowledge.examples)
        if isinstance(knowledge.shape, SqlShape):
            verdict = await knowledge.shape.check(example.inputs, example.outputs, Guess(example.outputs))
            if not verdict.passed:
                raise BadInput(f"{verdict.feedback} Nothing was saved")
        self.runtime.notebook.edit(
            f"{label} an answer of {job.name}", lambda now: with_answer(now, job, example)
        )
        with housekeeping():
            self._leave_review(example.inputs)
            self.hold_out([])  # a held-out row with this request is out of date
        return example

    def _leave_review(self, inputs: Values) -> None:
        shelf = self.shelf("review")
        for key, (_, waiting, *_) in shelf.items():
            if tuple(waiting) == inputs:
                shelf.remove(key)

    def _lessons(self, document: Document, job: Job) -> tuple[list[Lesson], tuple[Lesson, ...]]:
        """The job's own with those that are pinned for all, and the other lessons under Everywhere."""
        evidence = self.runtime.ledger().evidence()
        harmful = {name for name, record in evidence.items() if record.effect == "hurts"}
        usable = [
            lesson
            for lesson in document.lessons
            if lesson.scope in (job.scope, Scope())
            and not lesson.muted
            and (lesson.pinned or lesson.id not in harmful)
        ]
        own = [lesson for lesson in usable if lesson.pinned or lesson.scope == job.scope]
        return own, tuple(lesson for lesson in usable if not lesson.pinned and lesson.scope != job.scope)
