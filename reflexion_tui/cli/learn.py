"""`reflexion learn`."""

import argparse
import dataclasses
import itertools
import shlex

from reflexion_tui.cli.job_opening import get_embedder_ready, open_jobs
from reflexion_tui.cli.terminal import note, progress_bar, show, show_json
from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs import findings
from reflexion_tui.jobs.intake import Intake, take_in
from reflexion_tui.jobs.open_job import Jobs, OpenJob
from reflexion_tui.jobs.practice import DEFAULT_SECONDS, Practice, Practising
from reflexion_tui.jobs.teaching import (
    Teaching,
    can_practise,
    column_names,
    from_table,
    split_names,
    start,
    table_path,
)


async def main(args: argparse.Namespace) -> int:
    teaching = Teaching(
        args.job,
        split_names(args.input),
        split_names(args.output),
        args.instruction,
        args.database,
        args.shape,
    )
    async with open_jobs(args) as jobs:
        job = await _take_in(jobs, teaching, args) if args.file else _define(jobs, teaching, args.json)
        for text in job.notices():
            note(text)
        practice = Practice()
        seconds = DEFAULT_SECONDS if args.seconds is None else args.seconds
        if seconds and can_practise(job):
            await jobs.get_model_ready()
            with progress_bar() as progress:
                practice = await Practising(job, seconds, progress).run()
        _report(job, practice, args.json)
    return 0


async def _take_in(jobs: Jobs, teaching: Teaching, args: argparse.Namespace) -> OpenJob:
    path = table_path(args.file)
    named = dataclasses.replace(
        teaching, inputs=column_names(path, args.input), outputs=column_names(path, args.output)
    )
    material = from_table(jobs, named, path)
    await get_embedder_ready(args)
    intake = take_in(jobs, material._replace(rows=itertools.islice(material.rows, args.limit)), args.blank)
    _report_intake(intake, args.json)
    return intake.job


def _define(jobs: Jobs, teaching: Teaching, json: bool) -> OpenJob:
    if not teaching.instruction and not teaching.database and not jobs.files.exists(teaching.name):
        raise BadInput("name a file of rows to learn from, or start the job with --instruction TEXT")
    job = start(jobs, teaching)
    if not json:
        show(f"{job.name} is ready to ask.")
    return job


def _report_intake(intake: Intake, json: bool) -> None:
    if json:
        counts = {
            key: getattr(intake, key) for key in ("rows", "unanswered", "added", "examples", "left_out")
        }
        show_json(
            {"event": "examples", "job": intake.job.name, "shape": intake.job.knowledge().job.shape, **counts}
        )
        for event, remarks in (
            ("contradiction", intake.contradictions),
            ("unusable", intake.unusable),
            ("notice", intake.notices),
        ):
            for text in remarks:
                show_json({"event": event, "text": text})
        return
    for line in findings.intake_lines(intake):
        show(line)
    for line in findings.remark_lines(intake, ", which --json lists"):
        show(line, "yellow")


def _report(job: OpenJob, practice: Practice, json: bool) -> None:
    if json:
        for draft in practice.drafts:
            show_json({"event": "draft", **dataclasses.asdict(draft), "kept": draft.kept})
        fields = {key: value for key, value in dataclasses.asdict(practice).items() if key != "drafts"}
        show_json({"event": "summary", "job": job.name, **fields})
        return
    for line in findings.practice_lines(practice):
        show(line)
    measuring = f", or `reflexion jobs report {shlex.quote(job.name)}`" if practice.rows else ""
    note(f"Next: `reflexion ask --job {shlex.quote(job.name)} TEXT`{measuring}.")
