"""Strategies are values: one loop runs them all."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest


@dataclass(frozen=True)
class Strategy:
    # A rule goes to the notebook; a free reflection or a critique stays within its task.
    reflection: Literal["rule", "free", "critique"] | None = None
    shows_attempt: bool = False
    shows_feedback: bool = False
    heeds_evaluator: bool = True
    adaptive: bool = False  # reflects only where that pays, and may take a draft from the evaluator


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


class Failure(NamedTuple):
    """A kind of failure."""

    task_kind: str
    tag: tuple[str, ...]
    diagnosed: bool


class Returns:
    """Passes for each token spent on reflecting and on resampling, by kind of failure, within one run."""

    # Passes presumed beforehand, in so many tokens that one lucky pass settles nothing. On small models
    # resampling tends to be the cheaper, but a lesson under a tag can also pay on later tasks.
    _PRESUMED_TOKENS = 10_000
    _RESAMPLING, _REFLECTING, _REFLECTING_UNDER_A_TAG = 3, 1, 10

    def __init__(self) -> None:
        self._passes: Counter[tuple[Failure, bool]] = Counter()
        self._tokens: Counter[tuple[Failure, bool]] = Counter()
        self._met: set[Failure] = set()
        self.restates = False  # given a diagnosis, the reflector has only said it again

    def add(self, kind: Failure, reflected: bool, passed: bool, tokens: int) -> None:
        self._passes[kind, reflected] += passed
        self._tokens[kind, reflected] += tokens

    def favours_reflection(self, kind: Failure, failures: Counter[bool]) -> bool:
        """Always, for the first of a kind. `failures` counts this task's, so that both ways get a turn."""
        if kind not in self._met:
            self._met.add(kind)
            return True

        def promise(reflected: bool, presumed: int) -> float:
            passes = self._passes[kind, reflected] + presumed
            return (
                passes / (self._tokens[kind, reflected] + self._PRESUMED_TOKENS) / (1 + failures[reflected])
            )

        reflecting = self._REFLECTING_UNDER_A_TAG if kind.tag else self._REFLECTING
        return promise(True, reflecting) >= promise(False, self._RESAMPLING)
