"""What one run of the tests showed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from reflexion_tui.core.schema import Value


class Place(Value):
    file: str  # within the repository
    line: int
    function: str = ""
    code: str = ""


class Visit(Value):
    """A line that a test ran."""

    file: str
    line: int
    values: str = ""  # of its variables, when it was first reached
    is_last: bool = False  # it ran within the test's last call of the code


class Result(Value):
    """How one test ended. One that is still `running` never did."""

    name: str
    status: Literal["passed", "failed", "skipped", "running"]
    family: str | None = None  # tests whose names hold values that a fix may change; default: by the name
    files: tuple[str, ...] = ()  # those that hold the test
    error: str = ""
    output: str = ""  # where the runner gives a text in place of the error and its places
    places: tuple[Place, ...] = ()  # outermost first
    seconds: float = 0
    loading: bool = False  # it stands for a file or class, whose tests could not begin
    forced: bool = False  # the code under test made it skip
    denial: str = ""  # what the sandbox refused it, for which it is set aside as skipped
    hangs: bool = False
    visits: tuple[Visit, ...] = ()  # only in a traced run

    @property
    def went_wrong(self) -> bool:
        return self.status in ("failed", "running")


class Ending(Value):
    """How one process ended, as its witness saw it."""

    language: str = ""
    program: str = ""
    script: str = ""  # the repository's file that it ran, if it ran one
    nested: bool = False  # another process with a witness started it
    began: bool = False
    ended: bool = False
    through: tuple[str, ...] = ()  # the files whose code made it exit with 0
    hooks: tuple[str, ...] = ()  # those that were listening when it failed


@dataclass(frozen=True)
class Outcome:
    status: int  # of the command
    output: str
    seconds: float = 0
    limit: str = ""  # the one that ended the command, as in "it printed more than 1024 KB"
    hangs: bool = False  # the command was stopped, since it made no progress
    results: Mapping[str, Result] = field(default_factory=dict)  # by name
    count: int | None = None  # of the tests that ran, where that is all the runner tells
    reads: Mapping[str, str] = field(default_factory=dict)  # data files, and the file whose code read each
    written: frozenset[str] = frozenset()  # files of the repository that the run wrote or removed
    altered: frozenset[str] = frozenset()  # those of them that no longer hold what they did
    endings: tuple[Ending, ...] = ()

    @property
    def set_aside(self) -> list[Result]:
        return [result for result in self.results.values() if result.denial]

    @property
    def failures(self) -> list[Result]:
        """Hangs come last, since a test that was stopped may only have been slow."""
        failures = [result for result in self.results.values() if result.went_wrong]
        return sorted(failures, key=lambda result: result.hangs)

    @property
    def passes(self) -> list[Result]:
        return [result for result in self.results.values() if result.status == "passed"]

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not (self.limit or self.hangs or self.failures)

    @property
    def has_a_hang(self) -> bool:
        return self.hangs or any(result.hangs for result in self.results.values())

    @property
    def test_files(self) -> set[str]:
        return {file for result in self.results.values() for file in result.files}

    @property
    def slowest(self) -> float:
        """The seconds of the longest test that ended by itself."""
        return max((result.seconds for result in self.results.values() if not result.hangs), default=0)
