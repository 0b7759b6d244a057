"""`reflect-only`: as `paper`, but blind to every verdict. It uses all its trials and keeps the last."""

from collections.abc import Sequence

from reflexion_tui.core.plan import Plan
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.caller import OutOfTokens
from reflexion_tui.strategies.paper import Paper

_FIRST_ROUND = 3  # a reflection and the trial that sees it, in first trials
_GROWTH = 1.25  # of each later round, as the reflections add up


class ReflectOnly(Paper):
    _tokens_before_round = 0

    async def reflect(self, trials: Sequence[Trial]) -> Plan:
        """The last attempt is the one that counts, so none is begun that the budget would cut off."""
        spent, budget = self.progress.tokens, self.run.settings.max_tokens
        next_round = (spent - self._tokens_before_round) * (_GROWTH if len(trials) > 1 else _FIRST_ROUND)
        if budget and spent + next_round > budget:
            raise OutOfTokens
        self._tokens_before_round = spent
        return await super().reflect(trials)

    def feedback_on(self, trial: Trial) -> str:
        return ""

    def stops_after(self, trial: Trial) -> bool:
        return False

    def best(self, trials: Sequence[Trial]) -> Trial:
        return trials[-1]
