"""`reflexion jobs`."""

import argparse
from pathlib import Path
from typing import Any

from rich.console import Console

from reflexion_tui.cli.examples import print_example
from reflexion_tui.cli.job_opening import get_embedder_ready, open_jobs
from reflexion_tui.cli.terminal import note, output_file, progress_bar, show, show_json
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example
from reflexion_tui.core.text import counted
from reflexion_tui.jobs import findings, report_views
from reflexion_tui.jobs.grading import can_be_graded
from reflexion_tui.jobs.open_job import Jobs, OpenJob
from reflexion_tui.jobs.report import DEFAULT_ROWS, measure_job
from reflexion_tui.jobs.rows import Columns, read_rows, table_rows
from reflexion_tui.jobs.stored_examples import stored_examples
from reflexion_tui.jobs.teaching import table_path
from reflexion_tui.tables import open_table


async def main(args: argparse.Namespace) -> int:
    async with open_jobs(args) as jobs:
        if args.action == "list":
            _list(jobs, args.json)
            return 0
        name = args.name or _only_job(jobs)
        if args.action == "remove":
            jobs.remove(name)
            note(f"Removed {name}. `reflexion notebook undo` brings it back.")
        elif args.action == "show":
            _show(jobs.open(name), args.json)
        else:
            await _report(jobs.open(name), args)
    return 0


def _only_job(jobs: Jobs) -> str:
    if len(names := jobs.files.names()) != 1:
        raise BadInput(
            f"name the job: {', '.join(names) or 'there is none yet, and `reflexion learn` starts one'}"
        )
    return names[0]


def _fields(job: OpenJob) -> dict[str, Any]:
    knowledge = job.knowledge()
    described = knowledge.job.model_dump(exclude={"format"})
    return {**described, "examples": len(knowledge.examples), "lessons": len(knowledge.lessons)}


def _list(jobs: Jobs, json: bool) -> None:
    for name in jobs.files.names():
        if json:
            show_json(_fields(jobs.open(name)))
        else:
            show(findings.job_line(jobs.open(name).knowledge()))
    if not json and not jobs.files.names():
        note("There is no job yet. Try `reflexion learn example:helpdesk --job helpdesk`.")


def _show(job: OpenJob, json: bool) -> None:
    if json:
        show_json(_fields(job))
        return
    knowledge = job.knowledge()
    show(findings.job_line(knowledge), "bold")
    show(f"Defined in {job.jobs.files.path(job.name)}. {knowledge.job.instruction}".strip())
    if knowledge.shape.guesses:
        show(findings.when_the_model_is_asked(knowledge.job.ask_model_below))
    for text in job.notices():
        note(text)
    for lesson in knowledge.lessons:
        show(f"{lesson.id}  {lesson.text}", "cyan")
    for item in stored_examples(job.runtime.notebook.read(), knowledge.job):
        print_example(item, json=False)


async def _report(job: OpenJob, args: argparse.Namespace) -> None:
    if args.export and Path(args.export).suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"{args.export} must end in .html; --json gives the figures to a script")
    page = output_file(args.export, args.overwrite) if args.export else None
    await get_embedder_ready(args)
    rows = _unseen_rows(job, args.source) if args.source else job.held_out()
    if can_be_graded(job.knowledge()):
        await job.jobs.get_model_ready()
    with progress_bar() as progress:
        report = await measure_job(job, rows[: args.limit or DEFAULT_ROWS], progress)
    if args.json:
        for event in report_views.as_events(report):
            show_json(event)
    else:
        Console().print(report_views.for_terminal(report))
    if page:
        page.write(report_views.as_html(report))
        note(f"Wrote {page.path}")


def _unseen_rows(job: OpenJob, source: str) -> list[Example]:
    knowledge = job.knowledge()
    columns = Columns(knowledge.job.inputs, knowledge.job.outputs)
    table = open_table(table_path(source), [*columns.inputs, *columns.outputs])
    rows = read_rows(table_rows(table, columns), knowledge.job, knowledge.examples).examples
    unseen = [row for row in rows if not knowledge.index.same(row.inputs)]
    if not unseen:
        raise BadInput(f"{source} has no answered row that is not an example already; name other rows")
    if len(unseen) < len(rows):
        note(f"Passed over {counted(len(rows) - len(unseen), 'row')} that the notebook has already.")
    return unseen
