"""`reflect-only`: as `paper`, but blind to every verdict. It uses all its trials and keeps the last."""

from collections.abc import Sequence

from reflexion_tui.core.trajectory import Trial
from reflexion_tui.strategies.paper import Paper


class ReflectOnly(Paper):
    def feedback_on(self, trial: Trial) -> str:
        return ""

    def stops_after(self, trial: Trial) -> bool:
        return False

    def best(self, trials: Sequence[Trial]) -> Trial:
        return trials[-1]
