"""The actor that works in an environment, a thought and an action at a time (ReAct)."""

import dataclasses
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from reflexion_tui.agent.actors.one_reply import actor_prompt, lessons_sent
from reflexion_tui.agent.actors.step_reply import parse_call, parse_step
from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.exchange import Answer
from reflexion_tui.core.constraint import ThoughtAndAction
from reflexion_tui.core.events import Stepped
from reflexion_tui.core.model import Message
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.trial import Step, Trajectory


@dataclasses.dataclass(frozen=True)
class Observation:
    """An environment's answer to an action."""

    text: str
    reward: float = 0.0  # progress so far, from 0 to 1
    done: bool = False
    won: bool = False
    actions: tuple[str, ...] = ()  # every valid next action, where they can be listed
    prefill: str = ""  # how the next reply should begin, if not as usual
    refused: bool = False  # the action was not valid, and changed nothing


class Environment(Protocol):
    max_steps: int
    max_repeats: int

    async def reset(self) -> Observation: ...

    async def step(self, action: str) -> Observation:
        """Any text may arrive here, so an invalid action must get an observation too."""


class StepwiseEvaluator(Protocol):
    def prompt_spec(self) -> PromptSpec: ...

    def environment(self) -> Environment | AbstractAsyncContextManager[Environment]:
        """A fresh one for each trial. One that must be closed afterwards comes as a context manager."""

    def extract(self, reply: str) -> str: ...


def opening_request(statement: str, opening: str) -> str:
    """What an actor is told before the first action."""
    return f"{statement}\n\n{opening}".strip()


class StepwiseActor:
    """Each prompt of a trial extends the last, so that the engine reads only what is new."""

    def __init__(self, evaluator: StepwiseEvaluator, client: ModelClient) -> None:
        self._evaluator, self._client = evaluator, client

    async def act(self, trial_input: TrialInput) -> Attempt:
        environment = self._evaluator.environment()
        if isinstance(environment, AbstractAsyncContextManager):
            async with environment as opened:
                return await self._act_in(opened, trial_input)
        return await self._act_in(environment, trial_input)

    async def _act_in(self, environment: Environment, trial_input: TrialInput) -> Attempt:
        progress = self._client.progress
        start = seen = await environment.reset()
        await self._begin(trial_input, start)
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
        return Attempt(self._with_answer(played), lessons_sent(trial_input, self._prompt))

    async def _begin(self, trial_input: TrialInput, start: Observation) -> None:
        """Opens the trial's conversation."""
        self._spec, self._temperature = self._evaluator.prompt_spec(), trial_input.temperature
        self._prompt = actor_prompt(self._spec, trial_input, self._client.run.templates)
        self._prompt.parts["statement"] = opening_request(self._spec.statement, start.text)

    async def _choose(self, seen: Observation, number: int) -> tuple[str, str]:
        """The next thought and action."""
        constraint = ThoughtAndAction(seen.actions) if seen.actions else None
        reply = await self._ask(number, prefill=seen.prefill or self._spec.prefill, constraint=constraint)
        return parse_step(reply.text) if constraint else parse_call(reply.text, reply.cut_short)

    def _note(self, thought: str, action: str, seen: Observation) -> Step:
        self._add("steps", f"Thought: {thought}\nAction: {action}", f"Observation: {seen.text}")
        return Step(thought=thought, action=action, observation=seen.text)

    def _with_answer(self, played: Trajectory) -> Trajectory:
        return played.but(answer=self._evaluator.extract(played.steps[-1].action if played.steps else ""))

    async def _ask(self, purpose: object, **changes: Any) -> Answer:
        sampling = Sampling(self._temperature, self._client.progress.seed(purpose))
        spec = dataclasses.replace(self._spec, **changes)
        return await self._client.reply("actor", self._prompt, spec, sampling)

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
