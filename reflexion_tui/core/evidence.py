"""What a lesson has been shown to be worth, and the intervals behind that."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Z = 1.96


def wilson(passes: float, total: float) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    centre = (passes + Z**2 / 2) / (total + Z**2)
    reach = Z * math.sqrt(passes * (total - passes) / total + Z**2 / 4) / (total + Z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def paired_difference(won: float, lost: float, total: int) -> tuple[float, float]:
    """Bonett and Price's interval, from the pairs that only one side passed."""
    up, down = (won + 1) / (total + 2), (lost + 1) / (total + 2)
    reach = Z * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return max(up - down - reach, -1.0), min(up - down + reach, 1.0)


class Pair(NamedTuple):
    """One case, tried both with a lesson and without it."""

    case: str  # a task's id, or a row's
    sample: str
    passed_with: bool
    passed_without: bool


@dataclass
class Paired:
    pairs: list[Pair] = field(default_factory=list)

    @property
    def won(self) -> int:
        return sum(pair.passed_with and not pair.passed_without for pair in self.pairs)

    @property
    def lost(self) -> int:
        return sum(pair.passed_without and not pair.passed_with for pair in self.pairs)


@dataclass(frozen=True)
class Evidence:
    """What one model has shown about one lesson. Use is no proof: a trial may pass without its lessons."""

    uses: int = 0
    passes: int = 0
    tasks_passed: int = 0
    first_run: int = 0
    last_passing_run: int = 0
    pairs: int = 0  # trials measured both with and without the lesson
    passes_with: int = 0
    passes_without: int = 0
    passes_either_way: int = 0

    @property
    def pass_rate(self) -> float:
        """Drawn towards a half while there is little to go on."""
        return (self.passes + self.passes_with + 1) / (self.uses + self.pairs + 2)

    @property
    def interval(self) -> tuple[float, float]:
        won, lost = (each - self.passes_either_way for each in (self.passes_with, self.passes_without))
        return paired_difference(won, lost, self.pairs)

    @property
    def effect(self) -> Literal["helps", "hurts", "unclear", "unmeasured"]:
        if not self.pairs:
            return "unmeasured"
        low, high = self.interval
        return "helps" if low > 0 else "hurts" if high < 0 else "unclear"

    @property
    def worth(self) -> tuple[float, float]:
        """A sort key: measured effect first, then use."""
        return (self.passes_with - self.passes_without) / (self.pairs + 2), self.pass_rate

    @property
    def measured(self) -> str:
        if not self.pairs:
            return "not measured"
        low, high = self.interval
        counts = f"{self.passes_with}/{self.pairs} with, {self.passes_without}/{self.pairs} without"
        return f"{self.effect}: {counts} ({low:+.0%} to {high:+.0%})"

    @property
    def used(self) -> str:
        return f"used {self.uses}×, {self.passes} passed" if self.uses else "never used"
