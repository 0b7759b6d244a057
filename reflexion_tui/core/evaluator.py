"""What the loop needs from a kind of task."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Protocol

from reflexion_tui.core.model import Role
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trajectory, Verdict


class Services(Protocol):
    """What an evaluator may ask of the engine."""

    async def ask(self, role: Role, spec: PromptSpec) -> str: ...

    async def ask_operator(self, trajectory: Trajectory) -> Verdict: ...

    def notify(self, text: str) -> None: ...

    def working(self, text: str) -> AbstractContextManager[None]:
        """Tells the operator what is taking the time."""


class Evaluator(ABC):
    """Sets one task to the actor, and judges what comes back. It alone holds the tests and answers."""

    task: Task
    signal = "tests"  # what drives the retries
    stand_in = False  # the signal only stands in for the hidden tests, which alone decide
    repeatable = True  # the same answer always gets the same verdict

    async def prepare(self, services: Services) -> None:  # noqa: B027
        """Runs once, before the first trial."""

    @abstractmethod
    def prompt_spec(self) -> PromptSpec: ...

    def extract(self, reply: str) -> str:
        """The answer within a reply."""
        return reply.strip()

    @abstractmethod
    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict: ...

    async def grade(self, trajectory: Trajectory) -> Verdict | None:
        """The hidden tests' verdict, which no model sees."""
        return None

    def propose(self, trajectory: Trajectory) -> tuple[str, str]:
        """Keeps what a trial that passed would change, to be accepted later. Gives its id and its diff."""
        return "", ""
