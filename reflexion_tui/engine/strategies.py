"""Strategies are values: one loop runs them all."""

from dataclasses import dataclass
from typing import Literal

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest


@dataclass(frozen=True)
class Strategy:
    # A rule goes to the notebook; a free reflection or a critique stays within its task.
    reflection: Literal["rule", "free", "critique"] | None = None
    shows_attempt: bool = False
    shows_feedback: bool = False
    heeds_evaluator: bool = True
    adaptive: bool = False  # retries in the way that pays, and may take a draft from the evaluator


STRATEGIES = {
    "auto": Strategy("rule", adaptive=True),
    "reflexion": Strategy("rule"),
    "paper": Strategy("free", shows_attempt=True, shows_feedback=True),
    "retry": Strategy(),
    "feedback": Strategy(shows_attempt=True, shows_feedback=True),
    "reflect-only": Strategy("free", shows_attempt=True, heeds_evaluator=False),
    "self-refine": Strategy("critique"),
}


def strategy_named(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise BadInput(f"no strategy is named '{name}'; {nearest(name, STRATEGIES)}")
    return STRATEGIES[name]
