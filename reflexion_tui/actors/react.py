"""One trial's conversation with the model, a thought and an action at a time (ReAct)."""

import dataclasses
from typing import Any

from reflexion_tui.actors.prompt import actor_prompt
from reflexion_tui.actors.step_reply import parse_call, parse_step
from reflexion_tui.core.brief import Brief
from reflexion_tui.core.constraint import ThoughtAndAction
from reflexion_tui.core.environment import Observation
from reflexion_tui.core.model import Message
from reflexion_tui.core.plan import Plan
from reflexion_tui.core.trajectory import Step, Trajectory
from reflexion_tui.core.walkthrough import opening_request
from reflexion_tui.engine.caller import Caller, Sampling
from reflexion_tui.engine.exchange import Answer


class Dialogue:
    """Each prompt extends the last, so that the engine reads only what is new."""

    def __init__(self, caller: Caller, brief: Brief, plan: Plan, start: Observation) -> None:
        self._caller, self._brief, self._plan, self._start = caller, brief, plan, start
        self._request = opening_request(brief.statement, start.text)
        self.prompt = actor_prompt(brief, plan, caller.run.templates)
        self.prompt.parts["statement"] = self._request

    async def begin(self) -> None:
        """Whatever comes before the first action."""

    async def choose(self, seen: Observation, number: int) -> tuple[str, str]:
        """The next thought and action."""
        constraint = ThoughtAndAction(seen.actions) if seen.actions else None
        reply = await self._reply(number, opening=seen.opening or self._brief.opening, constraint=constraint)
        return parse_step(reply.text) if constraint else parse_call(reply.text, reply.cut_short)

    def note(self, thought: str, action: str, seen: Observation) -> Step:
        self._add("steps", f"Thought: {thought}\nAction: {action}", f"Observation: {seen.text}")
        return Step(thought=thought, action=action, observation=seen.text)

    def complete(self, trajectory: Trajectory) -> Trajectory:
        """With what only the conversation knows."""
        return trajectory

    async def _ask(self, purpose: object, **changes: Any) -> str:
        return (await self._reply(purpose, **changes)).text

    async def _reply(self, purpose: object, **changes: Any) -> Answer:
        sampling = Sampling(self._plan.temperature, self._caller.progress.seed(purpose))
        brief = dataclasses.replace(self._brief, **changes)
        return await self._caller.reply("actor", self.prompt, brief, sampling)

    def _add(self, part: str, reply: str, response: str) -> None:
        self.prompt.parts[part] += ((Message("assistant", reply), Message("user", response)),)
