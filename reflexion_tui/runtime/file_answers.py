"""Answering every row of a file, in flat memory. An interrupted file resumes."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_tui.core.concurrency import Progress, in_order
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Values, digest, request_key, tidy_value
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import rounded_down
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.jobs.rows import values_of
from reflexion_tui.jobs.shapes.base import Overlap
from reflexion_tui.runtime.answering import Answerer, JobAnswer
from reflexion_tui.runtime.open_job import ANSWERS_KEPT, OpenJob
from reflexion_tui.tables import Row, Table, open_table, table_destination, write_table
from reflexion_tui.tables.table import loose_name

_MOST_IN_REVIEW = 5000
_READ_AHEAD = 8  # rows for each sequence of the model, since most rows may not need it
_STORED = ("outputs", "source", "confidence", "trials", "tokens", "problem", "is_error", "doubt", "id")


@dataclass
class FileScore:
    """Against the answers that a file already has."""

    rows: int = 0
    right: int = 0
    sure: int = 0
    sure_and_right: int = 0
    f1: float | None = None  # over all labels or words, if answers can be partly right
    known: int = 0  # further rows, which are examples and so prove nothing


@dataclass
class Tally:
    rows: int = 0
    doubtful: int = 0
    by_model: int = 0
    failed: int = 0  # answers that are cut off, or still fail the job's checks
    errors: int = 0
    columns: Sequence[str] = ()  # the added ones, as written
    score: FileScore | None = None


class FileAnswers:
    def __init__(
        self, job: OpenJob, predictor: Predictor, source: Path, target: Path, name: str = ""
    ) -> None:
        """`name` is what the work resumes by, if the target is only a temporary file."""
        self._name = name or str(target.resolve())
        self._job, self._target, self._predictor = job, target, predictor
        job.forget_last_request()
        self._read(source)
        self.destination = table_destination(target)
        self._done = job.table(f"answers for {self._name}")
        self._answerer = Answerer(job.runtime)
        self.sheets = self._table.sheets
        self.tally = Tally()

    async def run(self, progress: Progress, on_answer: Callable[[Row, JobAnswer], None]) -> Tally:
        total, blank = await self._job.runtime.compute(self._survey)
        version, settings = self._version(), self._job.runtime.settings
        if self._job.table("notes").get(f"version of {self._name}") != version:
            self._done.keep_latest(0)
            self._job.table("notes").put(f"version of {self._name}", version)
        at_once = settings.parallel * _READ_AHEAD if settings.parallel > 1 else 1
        async with contextlib.aclosing(in_order(self._answer, self._table.rows(), at_once)) as answers:
            count = 0
            async for row, answer in answers:
                progress("answering", count := count + 1, total)
                if answer:
                    on_answer(row, answer)
        # Cells that the operator has filled meanwhile must not be written over.
        if _modified(self._table.path) != self._modified:
            self._read(self._table.path)
            _, blank = self._survey()
        self.tally.score = await self._score(blank)
        added = [*self._predictor.job.outputs, "confidence", "doubtful"]
        self.destination.refuse_if_taken()
        self.tally.columns = await self._job.runtime.compute(
            lambda: write_table(self._target, self._table, added, self._answered_rows(), blank)
        )
        self._done.keep_latest(0)
        self._job.table("notes").remove(f"version of {self._name}")
        self._job.table("review").keep_latest(_MOST_IN_REVIEW)
        self._job.table("answers").keep_latest(max(ANSWERS_KEPT, total))
        return self.tally

    def _read(self, source: Path) -> None:
        self._table: Table = open_table(source, self._predictor.job.inputs)
        self._columns = [self._table.column(name) for name in self._predictor.job.inputs]
        if not self._table.is_at(self._target):
            self._table.require_values(self._table.columns)  # a copy holds values, not formulas
        self._modified = _modified(source)

    def _survey(self) -> tuple[int, set[str]]:
        """The number of rows, and the columns that are empty in all. A bad row is found before any work."""
        total, blank = 0, set(self._table.columns) - set(self._table.reserved)
        for row in self._table.rows():
            self._inputs(row)
            total += 1
            blank = {column for column in blank if not row.cells[column].strip()}
        # Beside the confidences of an earlier run, an empty `doubtful` says that none of its answers was.
        if "confidence" in set(self._table.columns) - blank:
            blank.discard("doubtful")
        return total, blank

    def _version(self) -> str:
        """Answers from before an interrupt stand only if nothing that they rest on has changed."""
        predictor = self._predictor
        lessons = [
            (lesson.text, lesson.pinned, lesson.muted)
            for lesson in self._job.runtime.notebook.read().lessons
            if lesson.scope in (predictor.job.scope, Scope())
        ]
        examples = [(example.id, sorted(example.marks)) for example in predictor.examples]
        return digest(predictor.job.model_dump(), examples, lessons, self._job.runtime.settings.model)

    def _inputs(self, row: Row) -> Values:
        return values_of(self._table, row, self._columns)

    def _stored(self, inputs: Values) -> JobAnswer | None:
        stored = self._done.get(_key(inputs))
        return JobAnswer(**{**stored, "outputs": tuple(stored["outputs"])}) if stored else None

    async def _answer(self, row: Row) -> JobAnswer | None:
        """None for a row with no request."""
        if not any(inputs := self._inputs(row)):
            return None
        if (answer := self._stored(inputs)) and not answer.is_error:
            return answer
        answer = self._job.record(inputs, await self._answerer.answer(self._predictor, inputs))
        self._done.put(_key(inputs), {name: getattr(answer, name) for name in _STORED})
        if answer.source != "example":
            self._job.table("review").put(request_key(inputs), [answer.confidence, inputs, answer.outputs])
        return answer

    async def _score(self, blank: set[str]) -> FileScore | None:
        """A blank cell counts as an answer only if the job has learned such answers."""
        predictor, score, overlap = self._predictor, FileScore(), Overlap()
        own = {loose_name(column): column for column in self._table.columns}
        columns = [own.get(name, "") for name in predictor.job.columns[1]]
        if not all(columns) or blank.issuperset(columns):
            return None
        counts_blanks = not all(any(each.outputs) for each in predictor.examples)
        for row in self._table.rows():
            await asyncio.sleep(0)
            right = tuple(tidy_value(row.cells[column]) for column in columns)
            answer = self._stored(self._inputs(row))
            if not answer or answer.is_error or not (any(right) or counts_blanks):
                continue
            if answer.source == "example":
                score.known += 1
                continue
            is_right = not answer.failed and await predictor.shape.is_right(answer.outputs, right)
            score.rows, score.right = score.rows + 1, score.right + is_right
            if not answer.doubtful:
                score.sure, score.sure_and_right = score.sure + 1, score.sure_and_right + is_right
            if partly := predictor.shape.overlap(answer.outputs, right):
                overlap = overlap.plus(partly)
                score.f1 = overlap.f1
        return score

    def _answered_rows(self) -> Iterator[tuple[Row, Sequence[str]]]:
        tally = self.tally
        for row in self._table.rows():
            tally.rows += 1
            if not any(inputs := self._inputs(row)):
                yield row, [""] * (len(self._predictor.job.outputs) + 2)
                continue
            if not (answer := self._stored(inputs)):
                raise BadInput(f"{self._table.path} changed while it was being answered; run this again")
            tally.doubtful += answer.doubtful
            tally.by_model += answer.trials > 0
            tally.failed += answer.failed
            tally.errors += answer.is_error
            confidence = f"{rounded_down(answer.confidence):.2f}"
            yield row, [*answer.outputs, confidence, "yes" if answer.doubtful else ""]


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _key(inputs: Values) -> str:
    return digest(inputs)[:32]
