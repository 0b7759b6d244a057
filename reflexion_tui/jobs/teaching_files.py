"""From a file and the columns that the operator names, to a job and its rows."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.open_job import Jobs
from reflexion_tui.jobs.rows import Columns
from reflexion_tui.jobs.stored_examples import stored_examples
from reflexion_tui.tables import Table, open_table
from reflexion_tui.tables.table import loose_name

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


def with_columns(jobs: Jobs, teaching: Teaching, path: Path) -> tuple[Teaching, Table]:
    """Columns that are not named are the job's own. Of a new job's two, the first is the input."""
    inputs, outputs = list(teaching.inputs), list(teaching.outputs)
    if known := _taught_job(jobs, teaching.name):
        inputs, outputs = inputs or list(known.inputs), outputs or list(known.outputs)
    table = open_table(path, [*inputs, *outputs])
    inputs, outputs = ([table.column(name) for name in names] for names in (inputs, outputs))
    others = [column for column in table.columns if column not in (*inputs, *outputs)]
    if not inputs or not outputs:
        if len(others) != (not inputs) + (not outputs):
            raise BadInput(
                f"name the columns with --input and --output; {path} has: {', '.join(table.columns)}"
            )
        inputs, outputs = inputs or others[:1], outputs or others[-1:]
    return dataclasses.replace(teaching, inputs=inputs, outputs=outputs), table


def job_of(jobs: Jobs, teaching: Teaching) -> tuple[Job, Columns]:
    """The job as it is to be, and the columns of the rows in the order of its own. Nothing is written."""
    changes: dict[str, object] = {"instruction": teaching.instruction, "shape": teaching.shape}
    if teaching.database:
        changes["database"] = _from_workspace(teaching.database, jobs.runner.workspace.root)
        changes["shape"] = teaching.shape or "sql"
    if known := _taught_job(jobs, teaching.name):
        columns = Columns(
            _lined_up(teaching.inputs, known.inputs), _lined_up(teaching.outputs, known.outputs)
        )
    else:
        changes |= {"inputs": tuple(teaching.inputs) or None, "outputs": tuple(teaching.outputs) or None}
    job = jobs.files.changed(
        teaching.name, {key: value for key, value in changes.items() if value is not None}
    )
    return job, columns if known else Columns(teaching.inputs or job.inputs, teaching.outputs or job.outputs)


def _taught_job(jobs: Jobs, name: str) -> Job | None:
    """Once a job has examples, the names of their columns are fixed."""
    job = jobs.files.read(name) if jobs.files.exists(name) else None
    return job if job and stored_examples(jobs.runner.notebook.read(), job) else None


def _lined_up(given: Sequence[str], own: Sequence[str]) -> Sequence[str]:
    """Another file may call the same columns by other names."""
    if not given or {*map(loose_name, given)} == {*map(loose_name, own)}:
        return own
    if len(given) != len(own):
        raise BadInput(
            f"this job has {', '.join(own)}, and not {', '.join(given)}; start another job for those"
        )
    return given


def _from_workspace(path: str, root: Path) -> str:
    """Relative where it can be, so that the workspace can move."""
    absolute = Path(os.path.abspath(Path(path).expanduser()))
    return str(absolute.relative_to(root) if absolute.is_relative_to(root) else absolute)
