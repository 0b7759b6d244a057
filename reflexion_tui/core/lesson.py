import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line
from reflexion_tui.core.wording import lesson_id, normalise

_SCOPED_HEADING = re.compile(r"[*_]*(tag|task)[*_]*\s*[:：](?:\*\*|__)?\s*(.+)", re.IGNORECASE)
_NESTED_MARKS = re.compile(r"(?i)^\[[ x]\] | \(pinned\)$")
WENT_WRONG = "Went wrong: "
FROM = "From: "
REQUEST_KEY_LENGTH = 8  # characters with which an answer's id begins, so that a request finds its answers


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


def request_scope(name: str, key: str) -> Scope:
    """Of one request to a job or a tag, which is a task while a draft about it waits for its proof."""
    return Scope("task", f"{name}/{key[:REQUEST_KEY_LENGTH]}")


def first_tag(task: Task) -> Scope | None:
    return Scope("tag", task.tags[0]) if task.tags else None


def chosen_tag(task: Task) -> Scope | None:
    """The first tag, if the operator chose it."""
    return first_tag(task) if task.has_chosen_tag else None


@dataclass(frozen=True)
class Lesson:
    text: str
    scope: Scope = Scope()
    pinned: bool = False
    muted: bool = False
    notes: tuple[str, ...] = ()
    unsaved: bool = False  # a draft that lasts only while its task runs
    twin: int = 0  # how many items before it have the same words, scope and notes
    label: str = ""  # the item's own words, where they only head its nested rules; `text` then has both
    id: str = field(init=False)

    def __post_init__(self) -> None:
        if self.notes and not self.label and not self.learned and _is_label(self.text):
            object.__setattr__(self, "label", self.text)
            object.__setattr__(self, "text", _grouped(self.text, self.notes))
        object.__setattr__(self, "id", lesson_id(self.text))

    @property
    def words(self) -> str:
        """What stands on the item's own line."""
        return self.label or self.text

    def note(self, label: str) -> str:
        return next((note.removeprefix(label) for note in self.notes if note.startswith(label)), "")

    @functools.cached_property
    def source_task(self) -> str:
        """The id of the task that it was learned from, if any."""
        found = re.fullmatch(r"(.+), trial \d+", self.note(FROM))
        return found[1] if found else ""

    @property
    def learned(self) -> bool:
        """The file alone says so, so that deleting the store turns no lesson into the operator's."""
        return bool(self.source_task)

    @property
    def is_draft(self) -> bool:
        """Whether it was learned, and has not left the task that it was learned on."""
        return self.learned and self.scope.kind == "task"


def _is_label(words: str) -> bool:
    """As in `Dates:`, `**Dates and times**` or `Error Handling`, which state no rule themselves."""
    bare = words.strip("*_ ")
    if bare.endswith((":", "：")):
        return True
    is_emphasised = words[:1] in "*_" and words[-1:] in "*_"
    is_title = bare.istitle() and len(bare.split()) <= 3 and bare.replace(" ", "").isalpha()
    return is_title or (is_emphasised and bare[-1:].isalnum())


def _grouped(label: str, nested: Sequence[str]) -> str:
    rules = [_NESTED_MARKS.sub("", each) for each in nested if not each.startswith("~~")]
    ended = [rule if rule.endswith(tuple(".!?:;,。")) else f"{rule};" for rule in rules[:-1]]
    return " ".join([f"{label.strip('*_:： ')}:", *ended, *rules[-1:]])


@dataclass(frozen=True)
class Pick:
    """A lesson chosen for a prompt."""

    lesson: Lesson
    why: str
