"""A workspace's jobs, open: what the app, the commands and the API call to ask and to correct."""

import functools
import os
from collections.abc import Awaitable, Callable, Sequence

import numpy

from reflexion_tui.backends.embedding import MiniLM
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, digest, request_key
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.vectors import Embedder, Vectors
from reflexion_tui.jobs.answering import Answerer, JobAnswer, Listener
from reflexion_tui.jobs.definition import Job, JobFiles
from reflexion_tui.jobs.knowledge import Knowledge, Tools
from reflexion_tui.jobs.rows import with_one_spelling
from reflexion_tui.jobs.shapes.base import Guess
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.shapes.sql import SqlShape, database_of
from reflexion_tui.jobs.stored_examples import stored_examples, with_answer
from reflexion_tui.notebook import edits, example_edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.retrieval.examples import Comparer
from reflexion_tui.runner.runner import Runner
from reflexion_tui.store.job_state import JobState, Shelf

_VECTORS_IN_MEMORY = 20_000


async def _nothing() -> None:
    pass


class Jobs:
    def __init__(self, runner: Runner, get_model_ready: Callable[[], Awaitable[None]] = _nothing) -> None:
        """`get_model_ready` may choose or download a model. It is awaited only once an answer needs one."""
        self.runner, self.get_model_ready = runner, get_model_ready
        self.files = JobFiles(runner.workspace)
        writable = os.access(runner.workspace.root, os.W_OK)
        self.state = JobState(runner.workspace.state / "jobs.db" if writable else None)
        self._embedder: Embedder | None = None
        self._open: dict[str, OpenJob] = {}

    @property
    def embedder(self) -> Embedder | None:
        """None until the embedding model is downloaded. Examples are then found by their words alone."""
        self._embedder = self._embedder or MiniLM.if_ready()
        return self._embedder

    def open(self, name: str) -> "OpenJob":
        name = self.files.read(name).name
        if name not in self._open:
            self._open[name] = OpenJob(name, self)
        return self._open[name]

    def define(self, name: str, changes: dict[str, object]) -> "OpenJob":
        """Start a job, or change some keys of one."""
        return self.save(self.files.changed(name, changes))

    def save(self, job: Job) -> "OpenJob":
        if job.database:
            database_of(job, self.runner.workspace.root)  # a job that cannot work is never written
        self.files.write(job)
        return self.open(job.name)

    def remove(self, name: str) -> None:
        """With its examples and lessons, as one change that the notebook can undo."""
        job = self.files.read(name)

        def without(document: Document) -> Document:
            lessons = [lesson for lesson in document.lessons if lesson.scope == job.scope]
            return edits.remove_all(example_edits.remove_all(document, job.scope), lessons)

        self.runner.notebook.edit(f"remove the job {job.name}", without)
        self.files.path(name).unlink()
        self.state.forget(job.name)
        self._open.pop(job.name, None)

    def close(self) -> None:
        self.state.close()


class OpenJob:
    def __init__(self, name: str, jobs: Jobs) -> None:
        self.name, self.jobs, self.runner = name, jobs, jobs.runner
        self._answerer = self.answerer()
        self._known: tuple[object, Knowledge] | None = None
        self._vector = functools.lru_cache(_VECTORS_IN_MEMORY)(self._stored_vector)

    @property
    def definition(self) -> Job:
        return self.jobs.files.read(self.name)

    def shelf(self, name: str) -> Shelf:
        return self.jobs.state.shelf(self.name, name)

    def answerer(self, journal: Shelf | None = None) -> Answerer:
        answerer = Answerer(self.runner, self.jobs.get_model_ready)
        answerer.journal = journal
        return answerer

    def knowledge(self) -> Knowledge:
        """As the job's file and the notebook are now."""
        job, document, embedder = self.definition, self.runner.notebook.read(), self.jobs.embedder
        version = (job, document.version, embedder)
        if not self._known or self._known[0] != version:
            examples = [each for each in stored_examples(document, job).values() if "muted" not in each.marks]
            most_lessons = self.runner.settings.lessons.max_count
            tools = Tools(
                Comparer(embedder, self._vector),
                self.runner.workspace.root,
                self.shelf("taggers"),
                most_lessons,
            )
            self._known = version, Knowledge(job, examples, self._lessons(document, job), tools)
        return self._known[1]

    def settle(self, threshold: float) -> bool:
        """Take a measured `ask_model_below`. False if the operator has set one, which stays."""
        return self.jobs.files.record_threshold(self.name, threshold)

    async def ask(self, inputs: Values, listener: Listener = lambda _: None) -> JobAnswer:
        self._answerer.listener = listener
        answer = await self._answerer.answer(self.knowledge(), inputs)
        self.shelf("notes").put("last request", [inputs, answer.outputs])
        return answer

    def last_request(self) -> Example:
        """With the answer that it got."""
        last = self.shelf("notes").get("last request")
        job = self.definition
        if not last or [*map(len, last)] != [len(job.inputs), len(job.outputs)]:
            raise BadInput(f"{self.name} has not been asked anything yet; give the request with --input")
        return Example.of(*last)

    async def correct(self, inputs: Values, outputs: Values) -> Example:
        """The right answer to a request. It outranks the older examples."""
        return await self._keep(Example(inputs, outputs, frozenset(["corrected"])), "correct")

    async def accept(self, inputs: Values, outputs: Values) -> None:
        """An answer that was right becomes an example too, while the job has room for more."""
        knowledge = self.knowledge()
        if len(knowledge.examples) < knowledge.job.max_examples and not knowledge.index.same(inputs):
            await self._keep(Example(inputs, outputs), "accept")
        self.shelf("review").remove(request_key(inputs))

    async def _keep(self, example: Example, label: str) -> Example:
        job, shape = self.definition, self.knowledge().shape
        if not any(example.inputs):
            raise BadInput("the request is empty; give the text that this answers")
        if len(job.outputs) == 1 and not example.outputs[0] and job.shape != "fields":
            raise BadInput("the answer is empty; give the right one")
        if isinstance(shape, LabelShape):
            [example] = with_one_spelling([example], shape.labels)
        if isinstance(shape, SqlShape):
            verdict = await shape.check(example.inputs, example.outputs, Guess(example.outputs))
            if not verdict.passed:
                raise BadInput(f"{verdict.feedback} Nothing was saved")
        self.runner.notebook.edit(
            f"{label} an answer of {job.name}", lambda now: with_answer(now, job, example)
        )
        self.shelf("review").remove(request_key(example.inputs))
        return example

    def _lessons(self, document: Document, job: Job) -> Sequence[Lesson]:
        evidence = self.runner.ledger().evidence()
        harmful = {name for name, record in evidence.items() if record.effect == "hurts"}
        return [
            lesson
            for lesson in document.lessons
            if not lesson.muted
            and (
                lesson.scope in (job.scope, Scope())
                if lesson.pinned
                else lesson.scope == job.scope and lesson.id not in harmful
            )
        ]

    def _stored_vector(self, text: str) -> Vectors:
        embedder, shelf = self.jobs.embedder, self.shelf("vectors")
        assert embedder
        key = digest(embedder.name, text)[:32]
        if stored := shelf.get_bytes(key):
            return numpy.frombuffer(stored, numpy.float32)
        vector = embedder.vector(text).astype(numpy.float32)
        shelf.put_bytes(key, vector.tobytes())
        return vector
