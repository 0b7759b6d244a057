"""Choosing the files that a job learns from and answers."""

import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from reflexion_tui.jobs.definition import Job
from reflexion_tui.tables import table_destination
from reflexion_tui.tui.dialogs import Choice, Picker
from reflexion_tui.tui.forms import Field, fill_in, fill_in_path, may_write, near
from reflexion_tui.tui.services import Services

T = TypeVar("T")
_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")
_MOST_OFFERED = 8
_ANOTHER = "\0"  # no file has this name


def tables_at_hand(services: Services) -> list[Choice[str]]:
    """Those in the current folder and the workspace, or one level down; the latest first."""
    folders = {Path.cwd(), services.runtime.workspace.root}
    found = {
        path
        for folder in folders
        for pattern in ("[!.~]*", "[!.]*/[!.~]*")
        for path in folder.glob(pattern)
        if path.suffix.lower() in _TABLES and os.path.isfile(path)
    }
    latest = sorted(found, key=lambda path: (-path.stat().st_mtime, path))[:_MOST_OFFERED]
    another = Choice(_ANOTHER, "Another file…" if latest else "A file of mine…")
    return [*(Choice(near(path), near(path)) for path in latest), another]


async def use_file(services: Services, chosen: str, use: Callable[[str], Awaitable[T]]) -> T | None:
    """One of `tables_at_hand`. For another, its name is asked until `use` takes it."""
    if chosen != _ANOTHER:
        return await use(chosen)
    return await fill_in_path(services.app, "Which file?", "A .csv, .tsv, .xlsx, .json or .jsonl file", use)


async def ask_paths(services: Services, job: Job) -> tuple[Path, Path] | None:
    """The file to answer, and the one to write."""
    choices = tables_at_hand(services)
    if job.inputs == ("message",):
        choices.append(Choice("example:inbox", "An example: ten new messages for a help desk"))
    about = f"It needs the {'column' if len(job.inputs) == 1 else 'columns'} {', '.join(job.inputs)}."
    chosen = await Picker("Answer which file?", choices, about).ask(services.app)

    async def checked(name: str) -> Path:
        operations = await services.job_operations()
        return await operations.file_to_answer(job, name)

    source = await use_file(services, chosen, checked) if chosen else None
    if not source:
        return None

    async def destination(typed: Sequence[str]) -> tuple[Path, Path] | None:
        target = table_destination(Path(typed[0]).expanduser().absolute())
        is_the_input = target.existed and target.path.samefile(source)
        question = f"Add the answers to {source.name} itself?" if is_the_input else ""
        return (source, target.path) if await may_write(services.app, target, question) else None

    stem, _, ending = source.name.removesuffix(".gz").rpartition(".")
    folder = Path.cwd() if chosen == "example:inbox" else source.absolute().parent
    field = Field("Write to", near(folder / f"{stem}-answered.{ending}"), required=True)
    about = "Every row and column is kept. The answers are added, with a mark on the doubtful ones."
    return await fill_in(
        services.app, f"Answer {source.name}", [field], destination, about, "enter start · esc cancel"
    )
