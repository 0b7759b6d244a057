"""From what the operator gives, by a command, the app or the API, to a job and its rows."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.intake import Material
from reflexion_tui.jobs.jobs import Jobs
from reflexion_tui.jobs.preview import Preview
from reflexion_tui.jobs.rows import Columns, mapping_rows, table_rows
from reflexion_tui.jobs.stored_examples import stored_examples
from reflexion_tui.tables import Table, open_table
from reflexion_tui.tables.table import listed, loose_name

_EXAMPLE = "example:"
_EXAMPLES = Path(__file__).parents[1] / "examples" / "jobs"


@dataclass(frozen=True)
class Teaching:
    """What the operator says about a job when teaching it. What is left empty stays as it is."""

    name: str
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    instruction: str | None = None
    database: str | None = None  # a path from the current folder
    shape: str | None = None
    tools: Sequence[str] = ()  # paths in these, and `folder`, start at the current folder
    folder: str | None = None


def from_table(jobs: Jobs, teaching: Teaching, path: Path) -> Material:
    taken, table = _with_columns(jobs, teaching, path)
    job, columns = _job_of(jobs, taken)
    return Material(job, table_rows(table, columns), _assumptions(teaching, taken, job, table))


def from_mappings(jobs: Jobs, teaching: Teaching, rows: Iterable[Mapping[str, object]]) -> Material:
    job, columns = _job_of(jobs, teaching)
    return Material(job, mapping_rows(rows, columns))


def table_path(source: str) -> Path:
    """A file, or a built-in one such as `example:helpdesk`."""
    if not source.startswith(_EXAMPLE):
        return Path(source).expanduser()
    names = {file.stem: file for file in _EXAMPLES.glob("*.csv")}
    if (name := source.removeprefix(_EXAMPLE)) not in names:
        raise BadInput(f"there are no example rows named '{name}'; {nearest(name, names)}")
    return names[name]


def column_names(path: Path, typed: str | None) -> list[str]:
    """Names with commas between them, unless the whole is one column's name."""
    if not typed or "," not in typed:
        return [typed] if typed else []
    try:
        open_table(path, [typed])
    except BadInput:
        return split_names(typed)
    return [typed]


def split_names(typed: str | None) -> list[str]:
    return [name.strip() for name in (typed or "").split(",") if name.strip()]


def _with_columns(jobs: Jobs, teaching: Teaching, path: Path) -> tuple[Teaching, Table]:
    """Columns that are not named are the job's own. A new job's two are told apart by their rows."""
    inputs, outputs = list(teaching.inputs), list(teaching.outputs)
    if (known := _taught_job(jobs, teaching.name)) and not known.tools:
        is_turned = _changes_roles(teaching, known)
        named = {*map(loose_name, (*inputs, *outputs))}
        rest = [name for name in (*known.inputs, *known.outputs) if loose_name(name) not in named]
        inputs = inputs or (rest if is_turned else list(known.inputs))
        outputs = outputs or (rest if is_turned else list(known.outputs))
    if not inputs or not outputs:
        inputs, outputs = _told_from_rows(open_table(path, [*inputs, *outputs]), inputs, outputs)
    table = open_table(path, [*inputs, *outputs])
    inputs, outputs = ([table.column(name) for name in names] for names in (inputs, outputs))
    return dataclasses.replace(teaching, inputs=inputs, outputs=outputs), table


def _told_from_rows(table: Table, inputs: list[str], outputs: list[str]) -> tuple[list[str], list[str]]:
    preview = Preview.of(table)
    if preview.missing_header and not inputs and not outputs:
        raise BadInput(
            f"{table.path}: {preview.missing_header}; "
            "if that is the header, name its columns with --input and --output"
        )
    named = [table.column(name) for name in (*inputs, *outputs)]
    others = [column for column in preview.samples if column not in named]
    if len(others) != (not inputs) + (not outputs):
        raise BadInput(
            f"name the columns with --input and --output; {table.path} has: {listed(table.columns)}"
        )
    return (inputs or others, outputs or others) if named else preview.likely_columns(None)


def _assumptions(named: Teaching, taken: Teaching, job: Job, table: Table) -> list[str]:
    found = [f"Read the sheets {listed(table.sheets)}."] if len(table.sheets) > 1 else []
    if not named.inputs or not named.outputs:
        found.append(
            f"Took {listed(taken.inputs)} as the request, and {listed(taken.outputs)} as its answer; "
            "--input and --output name others."
        )
    for given, own in ((taken.inputs, job.inputs), (taken.outputs, job.outputs)):
        if {*map(loose_name, given)} != {*map(loose_name, own)} and not job.tools:
            found.append(f"Took {listed(given)} as the job's {listed(own)}.")
    return found


def _job_of(jobs: Jobs, teaching: Teaching) -> tuple[Job, Columns]:
    """The job as it is to be, and the columns of the rows in the order of its own. Nothing is written."""
    changes: dict[str, object] = {"instruction": teaching.instruction, "shape": teaching.shape}
    if teaching.database:
        changes["database"] = _from_workspace(teaching.database, jobs.root)
        changes["shape"] = teaching.shape or "sql"
    changes["tools"] = [_tool_from_workspace(each, jobs.root) for each in teaching.tools] or None
    changes["folder"] = teaching.folder and _from_workspace(teaching.folder, jobs.root)
    known = _taught_job(jobs, teaching.name)
    if known and teaching.tools and not known.tools:
        raise BadInput(f"{known.name} has examples that use no tools; start another job for these")
    if known and teaching.inputs and teaching.outputs and _changes_roles(teaching, known):
        told_anew = {"shape": changes["shape"], "inputs": teaching.inputs, "outputs": teaching.outputs}
        job = jobs.files.changed(teaching.name, _given(changes) | told_anew)
        return job, Columns(job.inputs, job.outputs)
    inputs, outputs = teaching.inputs, teaching.outputs
    if known:
        inputs, outputs = _lined_up(inputs, known.inputs), _lined_up(outputs, known.outputs)
    else:
        changes |= {"inputs": tuple(inputs) or None, "outputs": tuple(outputs) or None}
    job = jobs.files.changed(teaching.name, _given(changes))
    if job.tools and max(len(teaching.inputs), len(teaching.outputs)) > 1:
        raise BadInput("a job with tools takes one column of requests, and one of calls")
    return job, Columns(inputs or job.inputs, outputs or job.outputs)


def _given(changes: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in changes.items() if value is not None}


def _changes_roles(teaching: Teaching, job: Job) -> bool:
    """Whether a column that was a request is now named as an answer, or the reverse."""
    crossed = ((teaching.inputs, job.outputs), (teaching.outputs, job.inputs))
    return any({*map(loose_name, named)} & {*map(loose_name, own)} for named, own in crossed)


def _taught_job(jobs: Jobs, name: str) -> Job | None:
    """Once a job has examples, the names of their columns are fixed."""
    job = jobs.files.read(name) if jobs.files.exists(name) else None
    return job if job and stored_examples(jobs.notebook.read(), job) else None


def _lined_up(given: Sequence[str], own: Sequence[str]) -> Sequence[str]:
    """Another file may call the same columns by other names."""
    if not given or {*map(loose_name, given)} == {*map(loose_name, own)}:
        return own
    if len(given) != len(own):
        raise BadInput(
            f"this job has {', '.join(own)}, and not {', '.join(given)}; start another job for those"
        )
    return given


def _tool_from_workspace(name: str, root: Path) -> str:
    return _from_workspace(name, root) if name.endswith(".py") else name


def _from_workspace(path: str, root: Path) -> str:
    """Relative where it can be, so that the workspace can move."""
    absolute = Path(os.path.abspath(Path(path).expanduser()))
    return str(absolute.relative_to(root) if absolute.is_relative_to(root) else absolute)
