"""Starting a job, and giving one more rows."""

import asyncio
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reflexion_tui.backends import embedding
from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.stored_examples import stored_examples
from reflexion_tui.runtime.last_work import JobWork
from reflexion_tui.tables import open_table
from reflexion_tui.tui.activity import Activity
from reflexion_tui.tui.dialogs import Choice, Picker, with_progress
from reflexion_tui.tui.forms import Field, fill_in
from reflexion_tui.tui.job.columns import ColumnPicker, Columns
from reflexion_tui.tui.job.files import tables_at_hand, use_file
from reflexion_tui.tui.services import Services

if TYPE_CHECKING:
    from reflexion_tui.jobs.blanks import Blank
    from reflexion_tui.jobs.preview import Preview

_NO_FILE = "\0none"
_EXAMPLE = "example:helpdesk"
_NAME = "A name for the job"
_DATABASE = Field("The SQLite file that the queries run on (→ completes)", required=True, is_path=True)
_BLANKS: "list[Choice[Blank]]" = [
    Choice("skip", "Its answer is still to come: pass over the row"),
    Choice("answer", 'It means "no" or "none": learn it'),
]


class _Picked(NamedTuple):
    source: str
    preview: "Preview"
    columns: Columns
    blank: "Blank | None"


async def new_job(services: Services) -> JobWork | None:
    choices = [
        *tables_at_hand(services),
        Choice(_NO_FILE, "No file: start from a sentence, and correct it as you go"),
        Choice(_EXAMPLE, "An example: help desk messages, each with its team"),
    ]
    about = "A job learns from a file whose rows hold requests and their right answers."
    chosen = await Picker("Teach a job from which file?", choices, about).ask(services.app)
    if chosen == _NO_FILE:
        return await _from_a_sentence(services)
    if not chosen or not (picked := await _pick_columns(services, chosen, None)):
        return None
    source, preview, columns, _ = picked

    async def learn(typed: list[str]) -> JobWork:
        _refuse_if_taken(services, typed[0])
        job, news = await _take_in(services, picked, *typed)
        return JobWork(job.name, news)

    stem = re.sub(r"\W+", "-", Path(source.removeprefix("example:")).stem).strip("-")
    fields = [
        Field(_NAME, stem[:60], required=True),
        Field("A sentence that tells the model the job", placeholder="none: the examples show it"),
        *([_DATABASE] if preview.holds_queries(columns[1]) else []),
    ]
    about = f"{', '.join(columns[0])} → {', '.join(columns[1])}"
    return await fill_in(services.app, "Teach a job", fields, learn, about, "enter learn · esc cancel")


async def more_rows(services: Services, job: Job, can_practise: bool) -> tuple[str, ...] | None:
    """What is to be said of the new rows, if any. None if the operator thought better of it."""
    practising = [Choice(_NO_FILE, "No file: practise on the examples that it has")] if can_practise else []
    chosen = await Picker("Learn from which file?", [*practising, *tables_at_hand(services)]).ask(
        services.app
    )
    if chosen == _NO_FILE:
        return ()
    if not chosen or not (picked := await _pick_columns(services, chosen, job)):
        return None
    return (await _take_in(services, picked, job.name))[1]


async def _from_a_sentence(services: Services) -> JobWork | None:
    async def start(typed: list[str]) -> JobWork:
        name, instruction = typed
        _refuse_if_taken(services, name)
        jobs = services.runtime.jobs
        jobs.save(job := jobs.files.changed(name, {"instruction": instruction}))
        return JobWork(job.name)

    fields = [
        Field(_NAME, placeholder="commits", required=True),
        Field(
            "What it is to do",
            "",
            "Write a one-line commit message for this diff.",
            required=True,
            many_lines=True,
        ),
    ]
    return await fill_in(services.app, "Teach a job", fields, start, keys="enter start · esc cancel")


def _refuse_if_taken(services: Services, name: str) -> None:
    """A job with no examples may be begun again, as after a start that was stopped."""
    files = services.runtime.jobs.files
    if files.exists(name) and stored_examples(services.runtime.notebook.read(), files.read(name)):
        raise BadInput(
            f"the job {name} exists. Choose another name; or open it with ctrl+o, where ctrl+l adds rows"
        )


async def _pick_columns(services: Services, chosen: str, job: Job | None) -> _Picked | None:
    async def look_at(source: str) -> "tuple[str, Preview]":
        await services.import_jobs()
        from reflexion_tui.jobs.preview import Preview
        from reflexion_tui.jobs.teaching import table_path

        def read() -> Preview:
            return Preview.of(open_table(table_path(source)))

        return source, await with_progress(
            services.app, f"Reading {source}", lambda _: services.runtime.compute(read)
        )

    if not (seen := await use_file(services, chosen, look_at)):
        return None
    source, preview = seen
    if not (columns := await ColumnPicker(source, preview, job).ask(services.app)):
        return None
    if not preview.has_blanks(columns[1]):
        return _Picked(source, preview, columns, None)
    blank = await Picker("What does a blank answer mean?", _BLANKS).ask(services.app)
    return _Picked(source, preview, columns, blank) if blank else None


async def _take_in(
    services: Services, picked: _Picked, name: str, instruction: str = "", database: str = ""
) -> tuple[Job, tuple[str, ...]]:
    from reflexion_tui.jobs.intake import Intake
    from reflexion_tui.jobs.teaching import Teaching, from_table, table_path
    from reflexion_tui.runtime.findings import intake_lines, remark_lines
    from reflexion_tui.runtime.open_job import teach

    if not await asyncio.to_thread(embedding.is_ready):
        await services.readiness.offer_embedder()
    (source, _, columns, blank), runtime = picked, services.runtime
    teaching = Teaching(name, *columns, instruction or None, database or None)

    async def take_in(shown: Activity) -> Intake:
        material = await runtime.compute(lambda: from_table(runtime.jobs, teaching, table_path(source)))
        return await teach(runtime, material, blank, shown.report)

    intake = await with_progress(services.app, f"Learning from {source}", take_in)
    return intake.job, (*intake_lines(intake), *remark_lines(intake))
