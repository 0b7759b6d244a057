"""What passes between a strategy and an actor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

from reflexion_tui.core.lesson import Lesson, Pick
from reflexion_tui.core.model import Message
from reflexion_tui.core.trial import Trajectory, Trial


@dataclass(frozen=True)
class TrialInput:
    """All that one trial sees beyond its task."""

    picks: tuple[Pick, ...] = ()
    temperature: float = 0.0
    examples: tuple[str, ...] = ()
    worked: tuple[tuple[str, str], ...] = ()  # like requests and their right replies, the nearest last
    attempt: str = ""  # the last one
    feedback: str = ""  # on that attempt
    turns: tuple[Message, ...] = ()  # a conversation that follows the task
    likely: str = ""  # text that the reply may repeat, which makes it quicker to write
    actor: "Actor | None" = None  # makes this attempt, in place of the task's usual one

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


class Attempt(NamedTuple):
    trajectory: Trajectory
    lessons: tuple[Lesson, ...]  # those chosen that fitted the model's context


class Actor(Protocol):
    async def act(self, trial_input: TrialInput) -> Attempt: ...


class Strategy(Protocol):
    """Decides what each trial of one task sees."""

    async def first(self) -> TrialInput:
        """What the first trial sees."""

    def observe(self, trial: Trial) -> None:
        """Told of every trial once it is judged, the last one too."""

    def stops_after(self, trial: Trial) -> bool: ...

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        """Learn from the trials so far, and choose what the next one sees."""

    def best(self, trials: Sequence[Trial]) -> Trial:
        """The trial whose answer the task ends with."""

    def settle(self, refuted: bool) -> None:
        """Told, when no trial can follow, that the best one passed, and whether hidden tests refute it."""
