"""What the parts of a run, and of one task in it, work with."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from reflexion_tui.agent.budget import Allowance
from reflexion_tui.agent.prompts import Templates
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.events import Event, Notice
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.model import Model, Role
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.memory.drafts import Drafts
from reflexion_tui.memory.memory import Memory


class UserHooks:
    """Where an operator can step in. This one has no operator."""

    async def proceed(self) -> None:
        """Awaited before each task and each retry, so that a run can be paused."""

    async def review(self, task: Task, lesson: str) -> str:
        """The lesson to keep, or nothing."""
        return lesson

    async def may_send(self, calls: Sequence[str]) -> bool:
        """Whether held calls go out now, since a program needs a result. Nothing is retried after that."""
        return False

    async def judge(self, task: Task, trajectory: Trajectory) -> Verdict:
        raise Fault(f"{task.id} is judged by the operator; run it in the app")


T = TypeVar("T")


@dataclass
class RunContext:
    """What the tasks of one run share."""

    models: Mapping[Role, Model]
    memory: Memory
    drafts: Drafts
    settings: Settings
    templates: Templates
    hooks: UserHooks = field(default_factory=UserHooks)
    is_arm: bool = False  # of a comparison
    allowance: Allowance | None = None  # of the arm that only retries
    halted: bool = False  # a model is gone, so no further task can run
    _shared: dict[type, object] = field(default_factory=dict, init=False)

    def shared(self, kind: type[T]) -> T:
        """The run's one object of this class, in which a strategy can keep what holds across tasks."""
        if kind not in self._shared:
            self._shared[kind] = kind()
        return cast(T, self._shared[kind])


@dataclass
class TaskProgress:
    """How far one task has come, and where its events go."""

    task: Task
    emit: Callable[[Event], None]
    run_seed: int
    trial: int = 0  # the number of the latest one
    tokens: int = 0  # of prompts and replies, in all roles
    teacher_tokens: int = 0  # those of them that were the teacher's
    taught: bool = False  # a trial passed with a lesson that the teacher drafted in this run

    @property
    def where(self) -> dict[str, Any]:
        """The fields that place an event."""
        return {"task": self.task.id, "trial": self.trial}

    def notify(self, text: str) -> None:
        self.emit(Notice(**self.where, text=text))

    def report_dropped(self, drafts: Iterable[Lesson]) -> None:
        for draft in drafts:
            self.notify(f"A draft did not pass, and leaves the notebook: {draft.text}")

    def seed(self, *purpose: object) -> int:
        """The same for a task and trial whatever else runs, so that arms can be paired."""
        return zlib.crc32(ascii((self.run_seed, self.task.id, self.trial, *purpose)).encode()) >> 1
