"""What each remedy for a failure has brought in this run, and so which `auto` takes next."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from reflexion_tui.core.lesson import Scope

Remedy = Literal["reflect", "show examples", "edit lines", "resample"]

# Passes presumed beforehand, in so many tokens that one lucky pass settles nothing. On small models a
# reflection tends to be the dearest. A tag hints at a rule that no prompt states, which no resampling finds.
_PRESUMED_TOKENS = 10_000
_PRESUMED: dict[Remedy, int] = {"reflect": 1, "show examples": 3, "edit lines": 10, "resample": 3}
_PRESUMED_UNDER_A_TAG: dict[Remedy, int] = {**_PRESUMED, "reflect": 10, "show examples": 6}


class FailureKind(NamedTuple):
    task_kind: str
    tag: Scope | None
    diagnosed: bool


class Payoffs:
    """Passes for each token spent, by kind of failure and remedy."""

    def __init__(self) -> None:
        self._passes: Counter[tuple[FailureKind, Remedy]] = Counter()
        self._tokens: Counter[tuple[FailureKind, Remedy]] = Counter()
        self._met: set[FailureKind] = set()

    def add(self, kind: FailureKind, remedy: Remedy, passed: bool, tokens: int) -> None:
        self._passes[kind, remedy] += passed
        self._tokens[kind, remedy] += tokens

    def best(self, kind: FailureKind, remedies: Sequence[Remedy], tried: Counter[Remedy]) -> Remedy:
        """The first of a kind is reflected on. `tried` counts this task's tries, so that each gets a turn."""
        if "reflect" in remedies and kind not in self._met:
            self._met.add(kind)
            return "reflect"

        def promise(remedy: Remedy) -> float:
            passes = self._passes[kind, remedy] + (_PRESUMED_UNDER_A_TAG if kind.tag else _PRESUMED)[remedy]
            return passes / (self._tokens[kind, remedy] + _PRESUMED_TOKENS) / (1 + tried[remedy])

        return max(remedies, key=promise)
