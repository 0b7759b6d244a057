"""The workspace and its `reflexion.toml`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.model import Role
from reflexion_tui.core.schema import AnyCase, OneOrMany, Schema, nearest, plain_keys
from reflexion_tui.files import bundled, read_bytes, read_text, read_toml, write_whole

SETTINGS_FORMAT = 1
_STARTER_SETTINGS = f"format = {SETTINGS_FORMAT}\n"
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=10**7)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Thinking = Literal["off", "on"] | int  # a number is a budget of tokens
THINKING_TOKENS = 3072  # the budget of "on"


def _thinking(value: object) -> Thinking:
    word = str(value).strip().lower()
    if word in ("off", "false", "no", "0"):
        return "off"
    if word in ("on", "true", "yes"):
        return "on"
    if not word.isdecimal():
        raise ValueError(f"'{value}' is not off, on or a number of tokens")
    return int(word)


class EngineSettings(Schema):
    context: Annotated[int, Field(ge=256)] | None = None  # default: the profile's, else 4096
    threads: Count | None = None  # default: the physical cores that other programs leave free
    gpu_layers: Annotated[int, Field(ge=-1)] = -1  # -1: as many as fit
    speculate: bool = True
    timeout: Seconds = 600  # a server that sends nothing for this long has hung


class LessonSettings(Schema):
    max_count: Annotated[int, Field(ge=0)] = 3  # in one prompt; pinned lessons are always sent
    max_tokens: Count = 200
    review: bool = False  # in the app, each new lesson waits for the operator
    scope_cap: Count = 50  # `tidy` proposes retiring the weakest beyond this many in one scope
    stale_after_runs: Count = 20  # `tidy` proposes retiring a lesson that has not helped in this many
    mute_after_runs: Count | None = None  # the same, without asking
    window: Annotated[int, Field(ge=1, le=10)] = 3  # reflections that the `paper` strategy keeps


class SandboxSettings(Schema):
    python: str | None = None  # the interpreter for Python tasks; default: our own
    test_seconds: Seconds = 10
    command_seconds: Seconds = 120
    tool_seconds: Seconds = 30  # for one call of a tool, and for a program between two calls
    memory_mb: Annotated[int, Field(ge=64)] = 2048
    processes: Count = 64
    output_kb: Count = 1024


class Language(Schema):
    """How to test code in a language other than Python. `languages.toml` holds the built-in ones."""

    file: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    run: Annotated[tuple[str, ...], Field(min_length=1)]
    compile: tuple[str, ...] = ()
    program: str = "{code}\n{setup}\n{tests}"
    mark: str  # a statement that prints {mark} on a line of its own
    assertion: str = "assert"  # how a test begins
    example: str = ""  # the test that {call} gives {value}, for the examples in a prompt
    aliases: tuple[str, ...] = ()
    stub: str = "}"  # completes an opened function, so that tests can be compiled without a solution
    install: str = ""


class McpServer(Schema):
    command: str | tuple[str, ...] = ()  # a command line, or its words
    url: str = ""
    env: dict[str, str] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    reads: OneOrMany[str] = ()  # tools that change nothing, though the server does not say so

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give it either a command or a url")
        return self


class Settings(Schema):
    format: int = SETTINGS_FORMAT
    model: str | None = None
    reflector_model: str | None = None
    judge_model: str | None = None
    url: str | None = None
    notebook: str | None = None
    strategy: Annotated[str, AnyCase] = "auto"
    max_trials: Count = 4
    max_tokens: Count | None = None
    max_seconds: Seconds | None = None
    reply_tokens: Count | None = None  # caps one reply; default: by the kind of task
    thinking: Thinking | dict[Role, Thinking] = "off"  # for every role, or a table by role
    learn: bool = True
    diagnose: bool = True  # the code evaluator says what differs, where it knows the pattern
    seed: int = 0
    parallel: Annotated[int, Field(ge=1, le=64)] = 1
    temperature: Temperature | None = None  # of a fresh attempt; default: the profile's, else 0
    retry_temperature: Temperature = 0.8  # of a retry that has no new lesson to test
    signal: Annotated[Literal["tests", "examples", "self"], AnyCase] = "tests"
    mode: Annotated[Literal["cot", "closed", "react"], AnyCase] | None = None
    theme: str = "textual-dark"
    engine: EngineSettings = Field(default_factory=EngineSettings)
    lessons: LessonSettings = Field(default_factory=LessonSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    mcp: dict[str, McpServer] = Field(default_factory=dict)
    languages: dict[Annotated[str, AnyCase], Language] = Field(default_factory=dict)

    @field_validator("thinking", mode="before")
    @classmethod
    def _read_thinking(cls, value: object) -> object:
        if not isinstance(value, dict):
            return _thinking(value)
        by_role = {role.lower(): _thinking(each) for role, each in value.items()}
        if unknown := sorted(by_role.keys() - get_args(Role)):
            raise ValueError(f"unknown role '{unknown[0]}'; {nearest(unknown[0], get_args(Role))}")
        return by_role

    def thinking_tokens(self, role: Role) -> int:
        how = self.thinking.get(role, "off") if isinstance(self.thinking, dict) else self.thinking
        return how if isinstance(how, int) else THINKING_TOKENS if how == "on" else 0

    def overridden(self, changes: dict[str, object], where: str) -> Self:
        return self.parse({**self.model_dump(), **changes}, where)


@dataclass(frozen=True)
class Workspace:
    """The folder that holds the notebook, the settings and the store."""

    root: Path

    @classmethod
    def current(cls) -> Self:
        return cls(Path(os.environ.get("REFLEXION_WORKSPACE", ".")).absolute())

    @property
    def settings_file(self) -> Path:
        return self.root / "reflexion.toml"

    @property
    def state(self) -> Path:
        return self.root / ".reflexion"

    def notebook(self, settings: Settings) -> Path:
        return self.root / Path(settings.notebook or "notebook.md").expanduser()

    def settings(self) -> Settings:
        if not self.settings_file.exists():
            return Settings()
        data = read_toml(self.settings_file)
        if isinstance(data.get("format"), int) and data["format"] > SETTINGS_FORMAT:
            raise BadInput(f"{self.settings_file} is from a newer reflexion; upgrade to open it")
        return Settings.parse(data, self.settings_file)

    def remember(self, key: str, value: str) -> None:
        """Set one top-level key, and keep all else as the user wrote it."""
        import tomlkit.items  # slow to import, and few commands save a setting

        path, exists = self.settings_file, self.settings_file.exists()
        text = read_text(path) if exists else _STARTER_SETTINGS
        try:
            document = tomlkit.parse(text)
            spelling = plain_keys({name: name for name in document}).get(key)
        except ValueError as error:
            raise BadInput(f"cannot save {key} in {path}, which is not valid: {error}") from None
        # tomlkit would put a new key between the first table and the comment above that.
        line = tomlkit.dumps({key: value})
        values = [item for name, item in document.body if name and not isinstance(item, tomlkit.items.Table)]
        if spelling:
            document[spelling] = value
        elif values:
            values[-1].trivia.trail = f"{values[-1].trivia.trail.rstrip()}\n{line}"
        text = ("" if spelling or values else line) + document.as_string()
        line_end = "\r\n" if exists and b"\r\n" in read_bytes(path) else "\n"
        write_whole(path, text.replace("\n", line_end).encode())

    def create(self) -> list[Path]:
        """Write the starter files that are missing, and return them."""
        starters = {
            self.root / "notebook.md": bundled("notebook.md").read_bytes(),
            self.settings_file: _STARTER_SETTINGS.encode(),
        }
        return [path for path, data in starters.items() if not path.exists() and write_whole(path, data)]
