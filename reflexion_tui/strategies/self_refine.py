"""`self-refine`: the model criticises its last attempt and revises it, in one conversation."""

from collections.abc import Sequence

from reflexion_tui.actors.prompt import actor_prompt
from reflexion_tui.core.model import Message
from reflexion_tui.core.plan import Plan
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.strategies.base import LONGEST_ATTEMPT, BaseStrategy

_CRITIQUE = "Without writing a new answer, say briefly what is wrong with that one."
_REVISE = "Now start again and give a better answer."


class SelfRefine(BaseStrategy):
    async def reflect(self, trials: Sequence[Trial]) -> Plan:
        attempt = shorten(trials[-1].trajectory.transcript, LONGEST_ATTEMPT)
        asked = (Message("assistant", attempt), Message("user", _CRITIQUE))
        conversation = actor_prompt(self.task_brief(), Plan(turns=asked), self.run.templates)
        critique = await self.reflector.critique(conversation)
        return self.resampling(trials).but(
            turns=(*asked, Message("assistant", critique), Message("user", _REVISE))
        )
