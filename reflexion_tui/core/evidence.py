from dataclasses import dataclass
from typing import Literal

from reflexion_tui.core.stats import paired_difference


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
