"""`feedback`: show the last attempt and its verdict, with no reflection."""

from collections.abc import Sequence

from reflexion_tui.core.plan import Plan
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.strategies.base import BaseStrategy, shown_attempt


class Feedback(BaseStrategy):
    async def reflect(self, trials: Sequence[Trial]) -> Plan:
        last = trials[-1]
        return self.resampling(trials).but(attempt=shown_attempt(last), feedback=last.verdict.feedback)
