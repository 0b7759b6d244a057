"""The ways in which `auto` can follow a failure, and what each has brought in this run."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.strategy import TrialInput

_PRESUMED_TOKENS = 10_000  # so many that one lucky pass settles nothing


@dataclass(frozen=True)
class Remedy:
    name: str
    presumed: int  # passes in `_PRESUMED_TOKENS`, before the run has shown any
    presumed_under_a_tag: int  # a tag hints at a rule that no prompt states, which no resampling finds
    change: Callable[[TrialInput], TrialInput] = field(default=lambda trial_input: trial_input, compare=False)


REFLECT = Remedy("reflect", presumed=1, presumed_under_a_tag=10)  # on small models it tends to be the dearest
RESAMPLE = Remedy("resample", presumed=3, presumed_under_a_tag=3)


def showing(examples: tuple[str, ...]) -> Remedy:
    return Remedy(
        "show examples",
        presumed=3,
        presumed_under_a_tag=6,
        change=lambda trial_input: trial_input.but(examples=examples),
    )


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
        if REFLECT in remedies and kind not in self._met:
            self._met.add(kind)
            return REFLECT

        def promise(remedy: Remedy) -> float:
            passes = self._passes[kind, remedy] + (
                remedy.presumed_under_a_tag if kind.tag else remedy.presumed
            )
            return passes / (self._tokens[kind, remedy] + _PRESUMED_TOKENS) / (1 + tried[remedy])

        return max(remedies, key=promise)
