"""`retry`: sample again, and learn nothing. It is the control in every comparison."""

from collections.abc import Sequence

from reflexion_tui.core.plan import Plan
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.strategies.base import BaseStrategy


class Retry(BaseStrategy):
    async def reflect(self, trials: Sequence[Trial]) -> Plan:
        return self.resampling(trials)
