"""All that the app does with jobs. It runs on the jobs' thread, and hands back only plain values."""

import dataclasses
import itertools
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from reflexion_tui.backends import embedding
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.events import Notice
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.vectors import Embedder, Vectors
from reflexion_tui.jobs import findings, rejecting, report_views
from reflexion_tui.jobs.answering import JobAnswer, Listener
from reflexion_tui.jobs.batch import FileAnswers, Tally
from reflexion_tui.jobs.blanks import Blank
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW, Job
from reflexion_tui.jobs.grading import Progress, can_be_graded
from reflexion_tui.jobs.intake import take_in
from reflexion_tui.jobs.open_job import Jobs
from reflexion_tui.jobs.practice import DEFAULT_SECONDS, Practising
from reflexion_tui.jobs.preview import Preview
from reflexion_tui.jobs.report import DEFAULT_ROWS, measure_job
from reflexion_tui.jobs.rows import LabelledRow
from reflexion_tui.jobs.teaching import Teaching, can_practise, from_table, table_path
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tables import open_table

_FIRST_TRIES_KEPT = 1000


class Waiting(NamedTuple):
    """A row of the review queue."""

    confidence: float
    inputs: Values
    outputs: Values

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW


@dataclass(frozen=True)
class Overview:
    line: str  # the job's columns, shape and size
    examples: int
    by_words_alone: bool
    can_practise: bool
    to_review: int
    first_tries: list[bool]  # whether the operator accepted each answer as it came, oldest first


class JobActions:
    def __init__(self, runtime: Runtime, get_model_ready: Callable[[], Awaitable[None]]) -> None:
        self.jobs = _WatchedJobs(runtime, get_model_ready)
        self._noticed: set[tuple[str, str]] = set()

    async def overview(self, name: str) -> Overview:
        job = self.jobs.open(name)
        knowledge = job.knowledge()
        return Overview(
            line=findings.job_line(knowledge),
            examples=len(knowledge.examples),
            by_words_alone=not self.jobs.embedder,
            can_practise=can_practise(job),
            to_review=len(job.shelf("review").values()),
            first_tries=job.shelf("first tries").values(),
        )

    async def has_embedder(self) -> bool:
        return embedding.is_ready()

    async def ask(self, name: str, inputs: Values, listener: Listener) -> JobAnswer:
        job = self.jobs.open(name)
        for text in job.notices():
            if (name, text) not in self._noticed:
                self._noticed.add((name, text))
                listener(Notice(task=name, text=text))
        answer = await job.ask(inputs, listener)
        if answer.is_error:
            raise Fault(answer.problem)
        return answer

    async def ask_again(
        self, name: str, inputs: Values, rejected: Sequence[Values], listener: Listener
    ) -> JobAnswer:
        return await rejecting.another_answer(self.jobs.open(name), inputs, rejected, listener)

    async def labels(self, name: str, inputs: Values) -> list[str]:
        return rejecting.likely_labels(self.jobs.open(name), inputs)

    async def nearest(self, name: str, inputs: Values) -> tuple[Example, ...]:
        return self.jobs.open(name).knowledge().guess(inputs).shown

    async def accept(self, name: str, inputs: Values, outputs: Values) -> bool:
        """Whether it is now an example, which a full job has no room for."""
        job = self.jobs.open(name)
        await job.accept(inputs, outputs)
        return job.knowledge().index.same(inputs) is not None

    async def correct(self, name: str, inputs: Values, outputs: Values) -> Example:
        return await self.jobs.open(name).correct(inputs, outputs)

    async def note_first_try(self, name: str, was_right: bool) -> None:
        shelf = self.jobs.open(name).shelf("first tries")
        shelf.put(str(time.time_ns()), was_right)
        shelf.keep_latest(_FIRST_TRIES_KEPT)

    async def review_queue(self, name: str) -> list[Waiting]:
        """The most doubtful first."""
        job = self.jobs.open(name)
        sizes = len(job.definition.inputs), len(job.definition.outputs)
        rows = [
            Waiting(confidence, tuple(inputs), tuple(outputs))
            for confidence, inputs, outputs in job.shelf("review").values()
            if (len(inputs), len(outputs)) == sizes
        ]
        return sorted(rows, key=lambda row: row.confidence)

    async def preview(self, source: str) -> Preview:
        return Preview.of(open_table(table_path(source)))

    async def start(self, name: str, instruction: str) -> Job:
        """A job with no rows."""
        return self.jobs.define(name, {"instruction": instruction}).definition

    async def take_in(
        self, source: str, teaching: Teaching, progress: Progress, blank: Blank | None = None
    ) -> tuple[Job, list[str]]:
        """The job, and what is to be said of its rows. `progress` may raise, to stop the work."""
        material = from_table(self.jobs, teaching, table_path(source))

        def rows() -> Iterator[LabelledRow]:
            for count, row in enumerate(material.rows, 1):
                progress("reading rows", count, 0)
                yield row

        compared = itertools.count(1)
        self.jobs.on_vector = lambda: progress("comparing rows", next(compared), 0)
        try:
            intake = take_in(self.jobs, material._replace(rows=rows()), blank)
        finally:
            self.jobs.on_vector = None
        return intake.job.definition, [*findings.intake_lines(intake), *findings.remark_lines(intake)]

    async def practise(self, name: str, progress: Progress) -> tuple[list[str], bool]:
        """What practice showed, and whether its time ran out."""
        await self.jobs.get_model_ready()
        practice = await Practising(self.jobs.open(name), DEFAULT_SECONDS, progress).run()
        lines = findings.practice_lines(dataclasses.replace(practice, out_of_time=False))
        return lines, practice.out_of_time

    async def file_to_answer(self, name: str, source: str) -> Path:
        """Raises if it lacks the job's inputs."""
        return open_table(table_path(source), self.jobs.open(name).definition.inputs).path

    async def answer_file(self, name: str, source: Path, target: Path, progress: Progress) -> Tally:
        return await FileAnswers(self.jobs.open(name), source, target).run(progress, lambda *_: None)

    async def report(self, name: str, progress: Progress) -> tuple[Group, str]:
        """For the screen, and as HTML."""
        job = self.jobs.open(name)
        if can_be_graded(job.knowledge()):
            await self.jobs.get_model_ready()
        report = await measure_job(job, job.held_out()[:DEFAULT_ROWS], progress)
        # A terminal shows the end of what is printed, but a pane shows the start.
        advice = Text(findings.recommendation(report), "bold")
        rest = [part for part in report_views.for_terminal(report).renderables if part != advice]
        return Group(advice, Text(), *rest), report_views.as_html(report)


class _WatchedJobs(Jobs):
    """Taking rows in spends most of its time on their vectors, so that is where it reports and can stop."""

    on_vector: Callable[[], None] | None = None
    _watched: Embedder | None = None

    @property
    def embedder(self) -> Embedder | None:
        if not self._watched and (embedder := super().embedder):
            self._watched = _WatchedEmbedder(embedder, self)
        return self._watched


class _WatchedEmbedder:
    def __init__(self, embedder: Embedder, jobs: _WatchedJobs) -> None:
        self._embedder, self._jobs = embedder, jobs
        self.name = embedder.name

    def vector(self, text: str) -> Vectors:
        if self._jobs.on_vector:
            self._jobs.on_vector()
        return self._embedder.vector(text)

    def word_vectors(self, words: Sequence[str]) -> Vectors:
        return self._embedder.word_vectors(words)
