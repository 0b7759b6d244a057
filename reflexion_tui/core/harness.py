"""What the loop needs from a kind of task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from reflexion_tui.core.model import Role
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict


@dataclass(frozen=True)
class Brief:
    """What a model is told, and how its reply opens and ends."""

    instructions: str
    statement: str
    context: str = ""  # trimmed before the statement is
    opening: str = ""
    stop: tuple[str, ...] = ()
    closing: str = ""  # a further stop, which is unambiguous only after `opening`
    max_tokens: int = 512
    rule_opening: str = "Next time,"  # how a lesson about this kind of task begins


@dataclass(frozen=True)
class Observation:
    """An environment's answer to an action."""

    text: str
    reward: float = 0.0  # progress so far, from 0 to 1
    done: bool = False
    won: bool = False
    actions: tuple[str, ...] = ()  # every valid next action, where they can be listed
    opening: str = ""  # how the next reply should begin, if not as usual


class Environment(Protocol):
    max_steps: int
    max_repeats: int

    async def reset(self) -> Observation: ...

    async def step(self, action: str) -> Observation: ...


class Services(Protocol):
    """What a harness may ask of the loop."""

    async def ask(self, role: Role, brief: Brief) -> str: ...

    async def ask_operator(self, trajectory: Trajectory) -> Verdict: ...

    def notify(self, text: str) -> None: ...


class Harness(ABC):
    """A task made runnable. It alone holds the tests and answers."""

    task: Task
    signal = "tests"  # what drives the retries
    stand_in = False  # the signal only stands in for the hidden tests, which alone decide
    repeatable = True  # the same answer always gets the same verdict

    async def prepare(self, services: Services) -> None:  # noqa: B027
        """Runs once, before the first trial."""

    @abstractmethod
    def brief(self) -> Brief: ...

    def environment(self) -> Environment | None:
        """A fresh environment, where the actor works in steps."""
        return None

    def extract(self, reply: str) -> str:
        return reply.strip()

    @abstractmethod
    async def judge(self, trajectory: Trajectory, services: Services) -> Verdict: ...

    async def grade(self, trajectory: Trajectory) -> Verdict | None:
        """The hidden tests' verdict, which no model sees."""
        return None
