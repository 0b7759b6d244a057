"""A workspace's jobs as they are stored: their files, their examples in the notebook, and their caches."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from reflexion_tui.backends.embedding import MiniLM
from reflexion_tui.config import Workspace
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.example import Example, digest, request_key
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.jobs.definition import Job, JobFiles
from reflexion_tui.jobs.stored_examples import TakenRows, held_out_sample, refiled, stored_examples
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.store.key_values import KeyValueStore, KeyValueTable

# These load NumPy, so they are imported on use, to keep the app's start quick.
if TYPE_CHECKING:
    from reflexion_tui.core.vectors import Embedder, Vectors
    from reflexion_tui.jobs.predictor import Predictor
    from reflexion_tui.memory.recall.examples import Comparer

_VECTORS_IN_MEMORY = 20_000


def housekeeping() -> contextlib.suppress:
    """Around a write to the database that must not fail a change which the notebook already has."""
    return contextlib.suppress(Fault)


class Jobs:
    def __init__(self, workspace: Workspace, notebook: Notebook) -> None:
        self.root, self.notebook, self.files = workspace.root, notebook, JobFiles(workspace)
        self._store_path = workspace.state / "jobs.db"
        self._embedder: Embedder | None = None
        self._predictors: dict[str, tuple[object, Predictor]] = {}
        self._vector = functools.lru_cache(_VECTORS_IN_MEMORY)(self._stored_vector)

    @functools.cached_property
    def _store(self) -> KeyValueStore:
        return KeyValueStore(self._store_path if os.access(self.root, os.W_OK) else None)

    def close(self) -> None:
        if "_store" in vars(self):
            self._store.close()

    def table(self, job: str, name: str) -> KeyValueTable:
        return self._store.table(job, name)

    @property
    def embedder(self) -> "Embedder | None":
        """None until the embedding model is downloaded. Examples are then found by their words alone."""
        self._embedder = self._embedder or MiniLM.if_ready()
        return self._embedder

    def comparer(self, name: str, on_vector: Callable[[], None] = lambda: None) -> "Comparer":
        from reflexion_tui.memory.recall.examples import Comparer

        def stored(text: str) -> "Vectors":
            on_vector()
            return self._vector(name, text)

        return Comparer(self.embedder, stored)

    def examples(self, job: Job) -> list[Example]:
        """Those that are not muted."""
        stored = stored_examples(self.notebook.read(), job).values()
        return [each for each in stored if "muted" not in each.marks]

    def lessons(self, job: Job) -> list[Lesson]:
        """The job's own, and those that are pinned for all."""
        return [
            lesson
            for lesson in self.notebook.read().lessons
            if not lesson.muted and (lesson.scope == job.scope or (lesson.pinned and lesson.scope == Scope()))
        ]

    def predictor(self, job: Job) -> "Predictor":
        """As the notebook is now. Building one takes time, so the latest is kept."""
        version = (job, self.notebook.read().version, self.embedder)
        if job.name not in self._predictors or self._predictors[job.name][0] != version:
            self._predictors[job.name] = version, self.new_predictor(job, self.comparer(job.name))
        return self._predictors[job.name][1]

    def new_predictor(self, job: Job, comparer: "Comparer") -> "Predictor":
        from reflexion_tui.jobs.predictor import Predictor

        return Predictor(job, self.examples(job), comparer, self.root, self.table(job.name, "taggers"))

    def save(self, job: Job) -> None:
        if job.database:
            from reflexion_tui.jobs.shapes.sql import database_of

            database_of(job, self.root)  # a job that cannot work is never written
        if not self.with_other_columns(job):
            self.files.write(job)
            return
        self.notebook.edit(
            f"change the columns of {job.name}",
            lambda now: self.refiled(now, job),
            {self.files.path(job.name): self.files.content(job)},
        )
        with housekeeping():
            self._store.forget(job.name)  # its values are kept by position

    def with_other_columns(self, job: Job) -> Job | None:
        """The job as its file has it, if that has examples with other inputs or outputs."""
        earlier = self.files.read(job.name) if self.files.exists(job.name) else job
        differs = earlier.columns != job.columns
        return earlier if differs and stored_examples(self.notebook.read(), earlier) else None

    def refiled(self, document: Document, job: Job) -> Document:
        """The notebook as it will be once this job is saved."""
        if not (earlier := self.with_other_columns(job)):
            return document
        return refiled(document, earlier, job, self.taken(document, earlier))

    def taken(self, document: Document, job: Job, rows: Iterable[Example] = ()) -> TakenRows:
        """A workspace in the first format has only ids, in the database. They are sought among `rows` too."""
        taken, stored = TakenRows(document, job.scope), stored_examples(document, job).values()
        if stored and (ids := set(self.table(job.name, "notes").get("examples from rows", []))):
            taken.add([each for each in (*stored, *rows) if each.id in ids and not taken.has(each.inputs)])
        return taken

    def remove(self, name: str) -> None:
        """With its examples and lessons, as one change that the notebook can undo."""
        job = self.files.read(name)

        def without(document: Document) -> Document:
            lessons = [lesson for lesson in document.lessons if lesson.scope == job.scope]
            return edits.remove_all(example_edits.remove_all(document, job.scope), lessons)

        self.notebook.edit(f"remove the job {job.name}", without, {self.files.path(name): None})
        with housekeeping():
            self._store.forget(job.name)
        self._predictors.pop(job.name, None)

    def held_out(self, job: Job) -> list[Example]:
        """As the notebook has them now, with those for which it had no room."""
        return held_out_sample([*self.examples(job), *self.hold_out(job, [])])

    def hold_out(self, job: Job, rows: Sequence[Example]) -> list[Example]:
        """Chosen examples are no fair sample, so held-out rows that the notebook never had are kept too."""
        document, table = self.notebook.read(), self.table(job.name, "held out")
        kept = [Example.of(*row) for row in table.values() if [*map(len, row)] == [*map(len, job.columns)]]
        present = {request_key(each.inputs) for each in stored_examples(document, job).values()}
        taken = self.taken(document, job, kept)
        latest = {request_key(row.inputs): row for row in (*kept, *rows) if not taken.has(row.inputs)}
        spare = held_out_sample(row for key, row in latest.items() if key not in present)
        if spare != kept:
            table.keep_latest(0)
            for row in spare:
                table.put(request_key(row.inputs), [row.inputs, row.outputs])
        return spare

    def _stored_vector(self, name: str, text: str) -> "Vectors":
        import numpy

        embedder, table = self.embedder, self.table(name, "vectors")
        assert embedder
        key = digest(embedder.name, text)[:32]
        if stored := table.get_bytes(key):
            return numpy.frombuffer(stored, numpy.float32)
        vector = embedder.vector(text).astype(numpy.float32)
        with housekeeping():
            table.put_bytes(key, vector.tobytes())
        return vector
