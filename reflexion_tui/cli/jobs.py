"""`reflexion jobs`."""

import argparse
from pathlib import Path

from rich.console import Console

from reflexion_tui.cli.embedder import get_embedder_ready
from reflexion_tui.cli.notebook import print_example
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import note, output_file, progress_bar, show, show_json, write_output
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example
from reflexion_tui.core.text import counted
from reflexion_tui.jobs.jobs import Jobs
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.jobs.rows import Columns, read_rows, table_rows
from reflexion_tui.jobs.stored_examples import stored_examples
from reflexion_tui.jobs.teaching import table_path
from reflexion_tui.reports import job_views
from reflexion_tui.reports.job_report import DEFAULT_ROWS, measure_job
from reflexion_tui.runtime import findings
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.tables import open_table


async def main(args: argparse.Namespace) -> int:
    async with open_runtime(args) as runtime:
        if args.action == "list":
            _list(runtime.jobs, args.json)
            return 0
        name = args.name or _only_job(runtime.jobs)
        if args.action == "remove":
            runtime.jobs.remove(name)
            note(f"Removed {name}. `reflexion notebook undo` brings it back.")
        elif args.action == "show":
            _show(OpenJob(runtime, name), args.json)
        else:
            await _report(OpenJob(runtime, name), args)
    return 0


def _only_job(jobs: Jobs) -> str:
    if len(names := jobs.files.names()) != 1:
        raise BadInput(
            f"name the job: {', '.join(names) or 'there is none yet, and `reflexion learn` starts one'}"
        )
    return names[0]


def _print_summary(jobs: Jobs, predictor: Predictor, json: bool, style: str = "") -> None:
    lessons = len(jobs.lessons(predictor.job))
    if json:
        described = predictor.job.model_dump(exclude={"format"})
        show_json({**described, "examples": len(predictor.examples), "lessons": lessons})
    else:
        show(findings.job_line(predictor, lessons), style)


def _list(jobs: Jobs, json: bool) -> None:
    for name in jobs.files.names():
        _print_summary(jobs, jobs.predictor(jobs.files.read(name)), json)
    if not json and not jobs.files.names():
        note("There is no job yet. Try `reflexion learn example:helpdesk --job helpdesk`.")


def _show(job: OpenJob, json: bool) -> None:
    jobs, definition = job.runtime.jobs, job.definition
    predictor = jobs.predictor(definition)
    _print_summary(jobs, predictor, json, "bold")
    if json:
        return
    show(f"Defined in {jobs.files.path(job.name)}. {definition.instruction}".strip())
    if predictor.shape.guesses:
        show(findings.when_the_model_is_asked(definition.ask_model_below))
    for text in job.notices():
        note(text)
    for lesson in jobs.lessons(definition):
        show(f"{lesson.id}  {lesson.text}", "cyan")
    for item in stored_examples(jobs.notebook.read(), definition):
        print_example(item, json=False)


async def _report(job: OpenJob, args: argparse.Namespace) -> None:
    if args.export and Path(args.export).suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"{args.export} must end in .html; --json gives the figures to a script")
    page = output_file(args.export, args.overwrite)
    await get_embedder_ready(args)
    predictor = await job.predictor()
    rows = _unseen_rows(predictor, args.source) if args.source else job.runtime.jobs.held_out(predictor.job)
    with progress_bar() as progress:
        report = await measure_job(job, rows[: args.limit or DEFAULT_ROWS], progress)
    if args.json:
        for event in job_views.as_events(report):
            show_json(event)
    else:
        Console().print(job_views.for_terminal(report))
    if page:
        write_output(page, job_views.as_html(report))


def _unseen_rows(predictor: Predictor, source: str) -> list[Example]:
    columns = Columns(predictor.job.inputs, predictor.job.outputs)
    table = open_table(table_path(source), [*columns.inputs, *columns.outputs])
    rows = read_rows(table_rows(table, columns), predictor.job, predictor.examples).examples
    unseen = [row for row in rows if not predictor.index.same(row.inputs)]
    if not unseen:
        raise BadInput(f"{source} has no answered row that is not an example already; name other rows")
    if len(unseen) < len(rows):
        note(f"Passed over {counted(len(rows) - len(unseen), 'row')} that the notebook has already.")
    return unseen
