"""A job's definition: a small TOML file under `jobs/`. What the job has learned is in the notebook."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import Field, model_validator
from tomlkit.items import Item

from reflexion_tui.config import Count, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.schema import AnyCase, OneOrMany, Schema, nearest, plain_keys
from reflexion_tui.core.task import Name
from reflexion_tui.files import TOML, read_text, read_toml, write_whole
from reflexion_tui.tables.table import loose_name
from reflexion_tui.tools.programs import COLUMNS

JOB_FORMAT = 1
DOUBTFUL_BELOW = 0.5  # confidence
_THRESHOLD, _MEASURED = "ask_model_below", "learn measured {}"
ShapeName = Literal["label", "labels", "fields", "value", "sql", "text", "tools"]
Names = Annotated[OneOrMany[Name], Field(min_length=1)]


class Job(Schema):
    name: str  # its file's; also its tag in the notebook
    format: int = JOB_FORMAT
    instruction: str = ""
    inputs: Names = ("input",)
    outputs: Names = ("answer",)
    shape: Annotated[ShapeName, AnyCase] | None = None  # default: told from the examples
    labels: OneOrMany[Name] = ()  # besides those of the examples
    database: str | None = None  # a SQLite file; relative paths start at the workspace
    tools: OneOrMany[str] = ()  # as a task's; paths start at the workspace
    folder: str | None = None
    command: str | None = None  # judges an answer, as a task's does
    rubric: str | None = None
    # A guess from the examples that scores at least this is the answer. `learn` measures what pays.
    ask_model_below: Annotated[float, Field(ge=0, le=1)] = DOUBTFUL_BELOW
    max_examples: Count = 400

    @model_validator(mode="before")
    @classmethod
    def _has_the_columns_of_programs(cls, data: Any) -> Any:
        """Tasks with tools keep their examples under the same names, so they share a job's."""
        if not (isinstance(data, dict) and (data := plain_keys(data)).get("tools")):
            return data
        return {**data, "inputs": COLUMNS[:1], "outputs": COLUMNS[1:], "shape": "tools"}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        names = [loose_name(name) for name in (*self.inputs, *self.outputs)]
        if len(set(names)) < len(names):
            raise ValueError(f"a name is given twice in: {', '.join((*self.inputs, *self.outputs))}")
        if (self.folder or self.shape == "tools") and not self.tools:
            raise ValueError("it has no tools; name them with --tools")
        if self.shape == "sql" and not self.database:
            raise ValueError("a SQL job needs a database; name one with --database")
        if len(self.outputs) > 1 and (self.database or self.shape not in (None, "fields")):
            raise ValueError("only a job of fields has several outputs; name one")
        return self

    @property
    def scope(self) -> Scope:
        return Scope("tag", self.name)

    @property
    def columns(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The inputs and the outputs, in the form by which names are matched."""
        return tuple(map(loose_name, self.inputs)), tuple(map(loose_name, self.outputs))

    def cells(self, example: Example) -> dict[str, str]:
        """An example's values by name."""
        return dict(zip((*self.inputs, *self.outputs), (*example.inputs, *example.outputs), strict=True))


class JobFiles:
    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.root / "jobs"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob(f"*{TOML}"))

    def path(self, name: str) -> Path:
        """Names match whatever their letter case, as tags do."""
        if not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name):
            raise BadInput(f"'{name}' cannot name a job; use up to 60 letters, digits, dashes and spaces")
        for path in self._folder.glob(f"*{TOML}"):
            if path.stem.casefold() == name.casefold():
                return path
        return self._folder / f"{name}.toml"

    def exists(self, name: str) -> bool:
        return self.path(name).exists()

    def read(self, name: str) -> Job:
        if not (path := self.path(name)).exists():
            others = f"{nearest(name, names).rstrip('?')}, or " if (names := self.names()) else ""
            raise BadInput(
                f"no job is named '{name}'; {others}start it with `reflexion learn FILE --job {name}` "
                f"or `reflexion learn --job {name} --instruction TEXT`"
            )
        data = read_toml(path)
        if isinstance(data.get("format"), int) and data["format"] > JOB_FORMAT:
            raise BadInput(f"{path} is from a newer reflexion; upgrade to open it")
        return Job.parse({**data, "name": path.stem}, path)

    def of_scope(self, scope: Scope) -> Job | None:
        """The job whose tag this is, if any."""
        return next((self.read(name) for name in self.names() if Scope("tag", name) == scope), None)

    def changed(self, name: str, changes: dict[str, object]) -> Job:
        """The job with these keys set, or a new job with them. Nothing is written."""
        old = self.read(name).model_dump() if self.exists(name) else {"name": name}
        return Job.parse({**old, **changes}, f"the job {name}")

    def write(self, job: Job) -> None:
        write_whole(self.path(job.name), self.content(job))

    def content(self, job: Job) -> bytes:
        """Only the keys that differ are touched, so the operator's comments stay."""
        if self.exists(job.name):
            document, earlier = tomlkit.parse(read_text(self.path(job.name))), self.read(job.name)
            old = earlier.model_dump()
            if earlier.columns != job.columns and _is_measured(document):
                del document[_THRESHOLD]
        else:
            document = tomlkit.parse(f"format = {JOB_FORMAT}\n")
            old = Job(name=job.name).model_dump(exclude={"inputs", "outputs"})
        spellings = plain_keys({key: key for key in document})
        for key, value in job.model_dump(exclude={"name"}).items():
            if value is None:
                document.pop(spellings.get(key, key), None)
            elif value != old.get(key):
                document[spellings.get(key, key)] = list(value) if isinstance(value, tuple) else value
        return tomlkit.dumps(document).encode(errors="replace")

    def record_threshold(self, name: str, threshold: float) -> bool:
        """False if the operator has set one, which stays."""
        document = tomlkit.parse(read_text(path := self.path(name)))
        if _THRESHOLD in plain_keys(document) and not _is_measured(document):
            return False
        document.pop(_THRESHOLD, None)
        document[_THRESHOLD] = tomlkit.item(float(threshold)).comment(_MEASURED.format(float(threshold)))
        write_whole(path, tomlkit.dumps(document).encode(errors="replace"))
        return True


def _is_measured(document: tomlkit.TOMLDocument) -> bool:
    """A measured threshold stands beside a comment that repeats it, so an edit shows."""
    value = document.get(_THRESHOLD)
    return isinstance(value, Item) and value.trivia.comment.strip("# \t") == _MEASURED.format(
        value.as_string()
    )
