"""What an actor that works in steps acts on."""

from dataclasses import dataclass
from typing import Protocol

FEW_ACTIONS = 12  # so few can be listed, and weighed, at every step


@dataclass(frozen=True)
class Observation:
    """An environment's answer to an action."""

    text: str
    reward: float = 0.0  # progress so far, from 0 to 1
    done: bool = False
    won: bool = False
    actions: tuple[str, ...] = ()  # every valid next action, where they can be listed
    opening: str = ""  # how the next reply should begin, if not as usual
    refused: bool = False  # the action was not valid, and changed nothing


class Environment(Protocol):
    max_steps: int
    max_repeats: int

    async def reset(self) -> Observation: ...

    async def step(self, action: str) -> Observation:
        """Any text may arrive here, so an invalid action must get an observation too."""
