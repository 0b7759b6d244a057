"""`reflexion learn`."""

import argparse
import dataclasses
import itertools
import shlex

from reflexion_tui.cli.embedder import get_embedder_ready
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import attributes, note, progress_bar, show, show_json
from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs.intake import Intake
from reflexion_tui.jobs.teaching import Teaching, column_names, from_table, split_names, table_path
from reflexion_tui.runtime import findings
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.practice import DEFAULT_SECONDS, Practice, practise
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.teaching import start, teach


async def main(args: argparse.Namespace) -> int:
    inputs, outputs = split_names(args.input), split_names(args.output)
    tools = split_names(",".join(args.tools or ()))
    teaching = Teaching(
        args.job, inputs, outputs, args.instruction, args.database, args.shape, tools, args.folder
    )
    seconds = DEFAULT_SECONDS if args.seconds is None else args.seconds
    async with open_runtime(args) as runtime:
        if args.file:
            await _take_in(runtime, teaching, args)
        else:
            await _define(runtime, teaching, args.json)
        job = OpenJob(runtime, teaching.name)
        for text in job.notices():
            note(text)
        with progress_bar() as progress:
            practice = await practise(job, seconds, progress)
        _report(job, practice, args.json)
    return 0


async def _take_in(runtime: Runtime, teaching: Teaching, args: argparse.Namespace) -> None:
    path = table_path(args.file)
    named = dataclasses.replace(
        teaching, inputs=column_names(path, args.input), outputs=column_names(path, args.output)
    )
    material = from_table(runtime.jobs, named, path)
    if not material.job.tools:
        await get_embedder_ready(args)
    material = material._replace(rows=itertools.islice(material.rows, args.limit))
    _report_intake(await teach(runtime, material, args.blank), args.json)


async def _define(runtime: Runtime, teaching: Teaching, json: bool) -> None:
    jobs = runtime.jobs
    if not (teaching.instruction or teaching.database or teaching.tools or jobs.files.exists(teaching.name)):
        raise BadInput("name a file of rows to learn from, or start the job with --instruction TEXT")
    await start(runtime, teaching)
    if not json:
        show(f"{jobs.files.read(teaching.name).name} is ready to ask.")


def _report_intake(intake: Intake, json: bool) -> None:
    if json:
        counts = attributes(intake, "rows", "unanswered", "added", "examples", "left_out")
        show_json({"event": "examples", "job": intake.job.name, "shape": intake.job.shape, **counts})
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
            show_json({"event": "draft", **dataclasses.asdict(draft)})
        fields = {key: value for key, value in dataclasses.asdict(practice).items() if key != "drafts"}
        show_json({"event": "summary", "job": job.name, **fields})
        return
    for line in findings.practice_lines(practice):
        show(line)
    measuring = f", or `reflexion jobs report {shlex.quote(job.name)}`" if practice.rows else ""
    note(f"Next: `reflexion ask --job {shlex.quote(job.name)} TEXT`{measuring}.")
