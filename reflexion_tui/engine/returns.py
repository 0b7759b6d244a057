"""What each way of retrying has brought so far, and so which to take next."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

Way = Literal["reflect", "show examples", "resample"]

# Passes presumed beforehand, in so many tokens that one lucky pass settles nothing. On small models a
# reflection tends to be the dearest. A tag hints at a rule that no prompt states, which no resampling finds.
_PRESUMED_TOKENS = 10_000
_PRESUMED: dict[Way, int] = {"reflect": 1, "show examples": 3, "resample": 3}
_PRESUMED_UNDER_A_TAG: dict[Way, int] = {"reflect": 10, "show examples": 6, "resample": 3}


class Failure(NamedTuple):
    """A kind of failure."""

    task_kind: str
    tag: tuple[str, ...]
    diagnosed: bool


class Returns:
    """Passes for each token spent, by kind of failure and way, within one run."""

    def __init__(self) -> None:
        self._passes: Counter[tuple[Failure, Way]] = Counter()
        self._tokens: Counter[tuple[Failure, Way]] = Counter()
        self._met: set[Failure] = set()
        self.restates = False  # given a diagnosis, the reflector has only said it again

    def add(self, kind: Failure, way: Way, passed: bool, tokens: int) -> None:
        self._passes[kind, way] += passed
        self._tokens[kind, way] += tokens

    def best(self, kind: Failure, ways: Sequence[Way], failures: Counter[Way]) -> Way:
        """The first of a kind is reflected on. `failures` counts this task's, so each way gets a turn."""
        if "reflect" in ways and kind not in self._met:
            self._met.add(kind)
            return "reflect"

        def promise(way: Way) -> float:
            passes = self._passes[kind, way] + (_PRESUMED_UNDER_A_TAG if kind.tag else _PRESUMED)[way]
            return passes / (self._tokens[kind, way] + _PRESUMED_TOKENS) / (1 + failures[way])

        return max(ways, key=promise)
