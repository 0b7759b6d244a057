"""The actor that works in an environment, a thought and an action at a time (ReAct)."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Protocol

from reflexion_tui.actors.prompt import actor_prompt, lessons_sent
from reflexion_tui.actors.step_reply import parse_call, parse_step
from reflexion_tui.core.brief import Brief
from reflexion_tui.core.constraint import ThoughtAndAction
from reflexion_tui.core.events import Stepped
from reflexion_tui.core.model import Message
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.trajectory import Step, Trajectory
from reflexion_tui.engine.caller import Caller, Sampling
from reflexion_tui.engine.exchange import Answer


@dataclasses.dataclass(frozen=True)
class Observation:
    """An environment's answer to an action."""

    text: str
    reward: float = 0.0  # progress so far, from 0 to 1
    done: bool = False
    won: bool = False
    actions: tuple[str, ...] = ()  # every valid next action, where they can be listed
    opening: str = ""  # how the next reply should begin, if not as usual
    refused: bool = False  # the action was not valid, and changed nothing


class Environment(Protocol):
    max_steps: int
    max_repeats: int

    async def reset(self) -> Observation: ...

    async def step(self, action: str) -> Observation:
        """Any text may arrive here, so an invalid action must get an observation too."""


class StepwiseEvaluator(Protocol):
    def brief(self) -> Brief: ...

    def environment(self) -> Environment:
        """A fresh one for each trial."""

    def extract(self, reply: str) -> str: ...


def opening_request(statement: str, opening: str) -> str:
    """What an actor is told before the first action."""
    return f"{statement}\n\n{opening}".strip()


class StepwiseActor:
    """Each prompt of a trial extends the last, so that the engine reads only what is new."""

    def __init__(self, evaluator: StepwiseEvaluator, caller: Caller) -> None:
        self._evaluator, self._caller = evaluator, caller

    async def act(self, plan: Plan) -> Attempt:
        environment, progress = self._evaluator.environment(), self._caller.progress
        start = seen = await environment.reset()
        await self._begin(plan, start)
        steps: list[Step] = []
        stuck = ""
        while not (seen.done or seen.won or (stuck := _stuck(steps, environment))):
            thought, action = await self._choose(seen, len(steps))
            seen = await environment.step(action)
            steps.append(self._note(thought, action, seen))
            progress.emit(Stepped(**progress.where, step=steps[-1]))
        played = Trajectory(
            steps=tuple(steps), opening=start.text, won=seen.won, reward=seen.reward, stuck=stuck
        )
        return Attempt(self._with_answer(played), lessons_sent(plan, self._prompt))

    async def _begin(self, plan: Plan, start: Observation) -> None:
        """Opens the trial's conversation."""
        self._brief, self._temperature = self._evaluator.brief(), plan.temperature
        self._prompt = actor_prompt(self._brief, plan, self._caller.run.templates)
        self._prompt.parts["statement"] = opening_request(self._brief.statement, start.text)

    async def _choose(self, seen: Observation, number: int) -> tuple[str, str]:
        """The next thought and action."""
        constraint = ThoughtAndAction(seen.actions) if seen.actions else None
        reply = await self._ask(number, opening=seen.opening or self._brief.opening, constraint=constraint)
        return parse_step(reply.text) if constraint else parse_call(reply.text, reply.cut_short)

    def _note(self, thought: str, action: str, seen: Observation) -> Step:
        self._add("steps", f"Thought: {thought}\nAction: {action}", f"Observation: {seen.text}")
        return Step(thought=thought, action=action, observation=seen.text)

    def _with_answer(self, played: Trajectory) -> Trajectory:
        return played.but(answer=self._evaluator.extract(played.steps[-1].action if played.steps else ""))

    async def _ask(self, purpose: object, **changes: Any) -> Answer:
        sampling = Sampling(self._temperature, self._caller.progress.seed(purpose))
        brief = dataclasses.replace(self._brief, **changes)
        return await self._caller.reply("actor", self._prompt, brief, sampling)

    def _add(self, part: str, reply: str, response: str) -> None:
        self._prompt.parts[part] += ((Message("assistant", reply), Message("user", response)),)


def _stuck(steps: Sequence[Step], environment: Environment) -> str:
    """The paper's heuristic."""
    if len(steps) >= environment.max_steps:
        return f"All {environment.max_steps} actions were used up."
    last = [(step.action, step.observation) for step in steps[-environment.max_repeats - 1 :]]
    if len(last) > environment.max_repeats and len(set(last)) == 1:
        return f"The action '{last[0][0]}' was repeated {len(last)} times with the same result."
    return ""
