"""The actor attempts a task: in one reply, or as thoughts, actions and observations."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Any

from reflexion_tui.core.events import Stepped
from reflexion_tui.core.harness import Environment, Harness
from reflexion_tui.core.lesson import Pick
from reflexion_tui.core.model import Message
from reflexion_tui.core.text import one_line
from reflexion_tui.core.trajectory import Step, Trajectory
from reflexion_tui.engine.caller import Caller, Sampling
from reflexion_tui.engine.prompts import Prompt, Templates


@dataclass(frozen=True)
class Plan:
    """All that one trial sees beyond its task."""

    picks: tuple[Pick, ...] = ()
    temperature: float = 0.0
    examples: tuple[str, ...] = ()
    attempt: str = ""
    feedback: str = ""
    turns: tuple[Message, ...] = ()
    likely: str = ""


class Actor:
    def __init__(self, harness: Harness, caller: Caller, templates: Templates) -> None:
        self._harness, self._caller, self._templates = harness, caller, templates

    async def act(self, plan: Plan) -> tuple[Trajectory, tuple[Pick, ...]]:
        """Also returns the picks that survived trimming."""
        prompt = self.prompt(plan)
        if environment := self._harness.environment():
            trajectory = await self._react(environment, prompt, plan)
        else:
            sampling = Sampling(plan.temperature, self._caller.seed(), likely=plan.likely)
            reply = await self._caller.call("actor", prompt, self._harness.brief(), sampling)
            trajectory = Trajectory(reply=reply, answer=self._harness.extract(reply))
        return trajectory, plan.picks[len(plan.picks) - len(prompt.parts["lessons"]) :]

    def prompt(self, plan: Plan) -> Prompt:
        brief = self._harness.brief()

        def compose(parts: dict[str, Any]) -> list[Message]:
            opening = [
                Message("system", brief.instructions),
                Message("user", self._templates.render("actor", **parts)),
            ]
            steps = [turn for step in parts["steps"] for turn in _turns(step)]
            return [*opening, *(turn for pair in parts["turns"] for turn in pair), *steps]

        parts = {
            "steps": (),
            "attempt": plan.attempt,
            "turns": tuple(zip(plan.turns[::2], plan.turns[1::2], strict=True)),
            "context": brief.context,
            "feedback": plan.feedback,
            "examples": plan.examples,
            "lessons": [pick.lesson.text for pick in plan.picks],
            "statement": brief.statement,
        }
        return Prompt(parts, compose)

    async def _react(self, environment: Environment, prompt: Prompt, plan: Plan) -> Trajectory:
        seen, brief = await environment.reset(), self._harness.brief()
        prompt.parts["statement"] = f"{prompt.parts['statement']}\n\n{seen.text}".strip()
        steps: list[Step] = []
        stuck = ""
        while not (seen.done or seen.won or (stuck := _stuck(steps, environment))):
            sampling = Sampling(plan.temperature, self._caller.seed(len(steps)), actions=seen.actions)
            opened = dataclasses.replace(brief, opening=seen.opening or brief.opening)
            thought, action = parse_step(await self._caller.call("actor", prompt, opened, sampling))
            seen = await environment.step(action)
            steps.append(Step(thought=thought, action=action, observation=seen.text))
            prompt.parts["steps"] += (steps[-1],)
            self._caller.emit(Stepped(**self._caller.where, step=steps[-1]))
        answer = self._harness.extract("\n".join(step.action for step in steps))
        return Trajectory(answer=answer, steps=tuple(steps), won=seen.won, reward=seen.reward, stuck=stuck)


def _turns(step: Step) -> tuple[Message, Message]:
    said = f"Thought: {step.thought}\nAction: {step.action}"
    return Message("assistant", said), Message("user", f"Observation: {step.observation}")


def parse_step(reply: str) -> tuple[str, str]:
    """The thought and the action. With no label, the last line is the action."""
    text = re.sub(r"(?i)^\W*thought(\s*\d+)?\W*:\**", "", reply.strip())
    if found := re.search(r"(?i)\baction(\s*\d+)?\**\s*:\**\s*(.+)", text):
        thought, action = text[: found.start()].rstrip("*"), found[2]
    else:
        thought, _, action = text.strip().rpartition("\n")
    return one_line(thought), one_line(action).strip("`*> ")


def _stuck(steps: list[Step], environment: Environment) -> str:
    """The paper's heuristic."""
    if len(steps) >= environment.max_steps:
        return f"All {environment.max_steps} actions were used up."
    last = [(step.action, step.observation) for step in steps[-environment.max_repeats - 1 :]]
    if len(last) > environment.max_repeats and len(set(last)) == 1:
        return f"The action '{last[0][0]}' was repeated {len(last)} times with the same result."
    return ""
