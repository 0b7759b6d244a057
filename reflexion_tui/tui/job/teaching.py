"""Starting a job, and giving one more rows: the file, its columns and what a blank means."""

import asyncio
import functools
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from reflexion_tui.backends import embedding
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import shorten
from reflexion_tui.files import EXAMPLES
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.stored_examples import stored_examples
from reflexion_tui.runtime.last_work import JobWork
from reflexion_tui.tui.activity import tell
from reflexion_tui.tui.dialogs import Choice, Dialog, Picker, with_progress
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, fill_in, near
from reflexion_tui.tui.job.files import tables_at_hand, use_file
from reflexion_tui.tui.rows import ListRow, Rows
from reflexion_tui.tui.services import Services

if TYPE_CHECKING:
    from reflexion_tui.jobs.blanks import Blank
    from reflexion_tui.jobs.preview import Preview

Columns = tuple[list[str], list[str]]  # the inputs, and the outputs
_REQUEST, _ANSWER, _UNUSED = "request", "answer", ""
_SAMPLES, _LONGEST_SAMPLE = 3, 40
_NO_FILE = "\0none"
_EXAMPLE = "example:helpdesk"
_NAME = "A name for the job"
_TOOLS = "FILE.py, shell, sqlite:FILE or mcp:NAME"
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
        return await _take_in(services, picked, *typed)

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
    choices = [*practising, *tables_at_hand(services)]
    chosen = await Picker("Learn from which file?", choices).ask(services.app)
    if chosen == _NO_FILE:
        return ()
    if not chosen or not (picked := await _pick_columns(services, chosen, job)):
        return None
    if job.tools:
        await services.readiness.for_job(job)
    return (await _take_in(services, picked, job.name)).news


async def job_with_tools(services: Services) -> JobWork | None:
    copy = services.runtime.workspace.root / "library"
    choices = [Choice("own", "My own: Python functions, a shell, a SQLite file or an MCP server")]
    if not copy.exists():
        choices.append(Choice("example", "An example: a lending library, copied here as library"))
    if not (chosen := await Picker("Which tools?", choices).ask(services.app)):
        return None

    async def start(typed: list[str]) -> JobWork:
        name, instruction, tools, folder = typed
        _refuse_if_taken(services, name)
        if chosen == "example" and not copy.exists():
            shutil.copytree(EXAMPLES / "library/records", copy / "records")
            shutil.copy(EXAMPLES / "library/tools.py", copy)
        operations = await services.job_operations()
        starting = functools.partial(operations.start_with_tools, name, instruction, tools, folder)
        return await services.readiness.with_consent(starting)

    example = ["library", "Today is Monday 2024-05-06.", near(copy / "tools.py"), near(copy / "records")]
    name, instruction, tools, folder = example if chosen == "example" else [""] * 4
    fields = [
        Field(_NAME, name, required=True),
        Field("What the model should know", instruction, "nothing"),
        Field("Its tools, with commas between them", tools, _TOOLS, required=True, is_path=True),
        Field("The folder in which they work (→ completes)", folder, "none", is_path=True),
    ]
    about = "The tools work on a copy of the folder. It changes only when you accept an answer."
    return await fill_in(services.app, "A job with tools", fields, start, about, "enter start · esc cancel")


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
        operations = await services.job_operations()
        preview = await with_progress(services.app, f"Reading {source}", lambda _: operations.preview(source))
        return source, preview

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
) -> JobWork:
    files = services.runtime.jobs.files
    has_tools = files.exists(name) and bool(files.read(name).tools)  # then meaning plays no part
    if not (has_tools or await asyncio.to_thread(embedding.is_ready)):
        await services.readiness.offer_embedder()
    operations = await services.job_operations()
    source, _, columns, blank = picked
    take_in = functools.partial(operations.take_in, source, columns, blank, name, instruction, database)
    return await with_progress(services.app, f"Learning from {source}", take_in)


class ColumnPicker(Dialog[Columns]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "change")]

    def __init__(self, source: str, preview: "Preview", job: Job | None) -> None:
        super().__init__(f"The columns of {source}", "↑↓ move · space change · enter go on · esc cancel")
        self._samples, self._missing_header = preview.samples, preview.missing_header
        inputs, outputs = preview.likely_columns(job)
        self._roles = dict.fromkeys(preview.samples, _UNUSED)
        self._roles |= dict.fromkeys(inputs, _REQUEST) | dict.fromkeys(outputs, _ANSWER)
        self._list = Rows("choices")

    def body(self) -> ComposeResult:
        if self._missing_header:
            yield Static(plain(f"Look at the file first: {self._missing_header}.\n", "$text-warning"))
        yield Static(plain("Which columns hold the request, and which its right answer?\n"))
        yield self._list
        self._draw()

    def action_change(self) -> None:
        following = {_UNUSED: _REQUEST, _REQUEST: _ANSWER, _ANSWER: _UNUSED}
        self._roles[self._list.key] = following[self._roles[self._list.key]]
        self._draw()

    @on(Rows.Chosen)
    def _go_on(self) -> None:
        inputs = [name for name, role in self._roles.items() if role == _REQUEST]
        outputs = [name for name, role in self._roles.items() if role == _ANSWER]
        if inputs and outputs:
            self.dismiss((inputs, outputs))
        else:
            tell(self, f"Mark a column as the {_ANSWER if inputs else _REQUEST}, with space.", "warning")

    def _draw(self) -> None:
        rows = []
        for name, role in self._roles.items():
            values = list(dict.fromkeys(self._samples[name]))[:_SAMPLES]
            shown = " | ".join(shorten(value, _LONGEST_SAMPLE) for value in values) or "(empty)"
            rows.append(ListRow(name, name, "bold" if role else "", f"[{role:^7}] ", shown))
        self._list.show(rows)
