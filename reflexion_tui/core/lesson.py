import functools
import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line

_SCOPED_HEADING = re.compile(r"[*_]*(tag|task)[*_]*\s*[:：](?:\*\*|__)?\s*(.+)", re.IGNORECASE)
WENT_WRONG = "Went wrong: "
FROM = "From: "


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def lesson_id(text: str) -> str:
    return hashlib.sha256(normalise(text).rstrip(".").encode(errors="replace")).hexdigest()[:10]


@dataclass(frozen=True)
class Scope:
    """Where a lesson applies. Scopes are equal whatever the letter case of their names."""

    kind: Literal["everywhere", "tag", "task"] = "everywhere"
    name: str = field(default="", compare=False)
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", normalise(self.name).strip("`*# "))

    @classmethod
    def of_heading(cls, heading: str) -> "Scope":
        if found := _SCOPED_HEADING.fullmatch(one_line(heading)):
            return cls("tag" if found[1].lower() == "tag" else "task", found[2].strip("`* "))
        return cls()

    def __str__(self) -> str:
        return f"{self.kind.title()}: {self.name}" if self.name else "Everywhere"


def scopes_of(task: Task) -> list[Scope]:
    """The scopes that reach a task, narrowest first."""
    tags = [Scope("tag", name) for name in (*task.tags, task.suite) if name]
    return list(dict.fromkeys([Scope("task", task.id), *tags, Scope()]))


@dataclass(frozen=True)
class Lesson:
    text: str
    scope: Scope = Scope()
    pinned: bool = False
    muted: bool = False
    notes: tuple[str, ...] = ()
    unsaved: bool = False  # a draft that lasts only while its task runs
    id: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", lesson_id(self.text))

    def note(self, label: str) -> str:
        return next((note.removeprefix(label) for note in self.notes if note.startswith(label)), "")

    @functools.cached_property
    def teacher(self) -> str:
        """The id of the task that it was learned from, if any."""
        found = re.fullmatch(r"(.+), trial \d+", self.note(FROM))
        return found[1] if found else ""

    @property
    def learned(self) -> bool:
        """The file alone says so, so that deleting the store turns no lesson into the operator's."""
        return bool(self.teacher)


@dataclass(frozen=True)
class Pick:
    """A lesson chosen for a prompt."""

    lesson: Lesson
    why: str
