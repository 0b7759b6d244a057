"""What the screens have a job do.

This loads NumPy, which must hold up neither the first frame nor a key. So the screens never import it, and
get it from `Services.job_operations`.
"""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from rich.console import RenderableType

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.jobs.blanks import Blank
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.preview import Preview
from reflexion_tui.jobs.teaching import Teaching, from_table, split_names, table_path
from reflexion_tui.reports import job_report, job_views
from reflexion_tui.reports.measure import DEFAULT_PAIRS
from reflexion_tui.runtime import findings
from reflexion_tui.runtime.file_answers import FileAnswers, Tally
from reflexion_tui.runtime.last_work import JobWork
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.practice import DEFAULT_SECONDS, practise
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.teaching import start, teach
from reflexion_tui.runtime.tool_job import ToolJob, accept
from reflexion_tui.tables import open_table
from reflexion_tui.tasks.tools.evaluator import ToolsTask


class Overview(NamedTuple):
    line: str  # the job's columns, shape and size
    examples: int
    by_words_alone: bool
    can_practise: bool
    to_review: int


class JobOperations:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def open(self, name: str) -> OpenJob:
        return OpenJob(self._runtime, name)

    async def start_with_tools(self, name: str, instruction: str, tools: str, folder: str) -> JobWork:
        teaching = Teaching(name, instruction=instruction, tools=split_names(tools), folder=folder or None)
        await start(self._runtime, teaching)
        return JobWork(self.open(name).name)

    def tools_of(self, work: Job | ToolsTask) -> ToolJob:
        return (
            self.open(work.name).with_tools()
            if isinstance(work, Job)
            else ToolJob.of_task(self._runtime, work)
        )

    async def apply(self, proposal: str) -> list[str]:
        return await accept(self._runtime, proposal)

    async def overview(self, name: str) -> Overview:
        job = self.open(name)
        predictor = await job.predictor()
        return Overview(
            findings.job_line(predictor, len(self._runtime.jobs.lessons(predictor.job))),
            len(predictor.examples),
            by_words_alone=not predictor.comparer.embedder,
            can_practise=predictor.can_practise,
            to_review=len(await self._runtime.compute(job.review_queue)),
        )

    async def preview(self, source: str) -> Preview:
        return await self._runtime.compute(lambda: Preview.of(open_table(table_path(source))))

    async def take_in(
        self,
        source: str,
        columns: tuple[list[str], list[str]],
        blank: Blank | None,
        name: str,
        instruction: str,
        database: str,
        progress: Progress,
    ) -> JobWork:
        runtime, teaching = self._runtime, Teaching(name, *columns, instruction or None, database or None)
        material = await runtime.compute(lambda: from_table(runtime.jobs, teaching, table_path(source)))
        intake = await teach(runtime, material, blank, progress)
        return JobWork(intake.job.name, (*findings.intake_lines(intake), *findings.remark_lines(intake)))

    async def practise(self, name: str, progress: Progress) -> tuple[bool, list[str]]:
        """Whether the time ran out, and what else was found."""
        practice = await practise(self.open(name), DEFAULT_SECONDS, progress)
        return practice.out_of_time, findings.practice_lines(dataclasses.replace(practice, out_of_time=False))

    async def file_to_answer(self, job: Job, source: str) -> Path:
        """It is refused if it lacks the job's inputs."""
        return await self._runtime.compute(lambda: open_table(table_path(source), job.inputs).path)

    async def answer_file(self, name: str, source: Path, target: Path, progress: Progress) -> Tally:
        job = self.open(name)
        predictor = await job.predictor()
        answers = await self._runtime.compute(lambda: FileAnswers(job, predictor, source, target))
        return await answers.run(progress, lambda *_: None)

    def score_lines(self, tally: Tally) -> list[str]:
        return findings.score_lines(tally.score)

    async def measure_lesson(self, name: str, lesson: Lesson, progress: Progress) -> Evidence:
        return await job_report.measure_lesson(self.open(name), lesson, DEFAULT_PAIRS, progress)

    async def report(self, name: str, progress: Progress) -> tuple[RenderableType, str]:
        """For the screen, and as HTML."""
        job = self.open(name)
        rows = await self._runtime.compute(lambda: self._runtime.jobs.held_out(job.definition))
        report = await job_report.measure_job(job, rows[: job_report.DEFAULT_ROWS], progress)
        return job_views.for_terminal(report, advice_first=True), job_views.as_html(report)
