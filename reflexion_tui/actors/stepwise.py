"""The actor that works in steps of thought, action and observation (ReAct)."""

import dataclasses
import re

from reflexion_tui.actors.prompt import actor_prompt, lessons_sent
from reflexion_tui.core.brief import Brief
from reflexion_tui.core.constraint import ThoughtAndAction
from reflexion_tui.core.environment import Environment, Observation
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Stepped
from reflexion_tui.core.model import Message
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.text import one_line
from reflexion_tui.core.trajectory import Step, Trajectory
from reflexion_tui.engine.caller import Caller, Sampling


class StepwiseActor:
    def __init__(self, evaluator: Evaluator, caller: Caller) -> None:
        self._evaluator, self._caller = evaluator, caller

    async def act(self, plan: Plan) -> Attempt:
        brief, environment, progress = (
            self._evaluator.brief(),
            self._evaluator.environment(),
            self._caller.progress,
        )
        seen = await environment.reset()
        prompt = actor_prompt(brief, plan, self._caller.run.templates)
        prompt.parts["statement"] = f"{brief.statement}\n\n{seen.text}".strip()
        steps: list[Step] = []
        stuck = ""
        while not (seen.done or seen.won or (stuck := _stuck(steps, environment))):
            sampling = Sampling(plan.temperature, progress.seed(len(steps)))
            reply = await self._caller.call("actor", prompt, _step_brief(brief, seen), sampling)
            thought, action = parse_step(reply)
            seen = await environment.step(action)
            steps.append(Step(thought=thought, action=action, observation=seen.text))
            prompt.parts["steps"] += (_turns(steps[-1]),)
            progress.emit(Stepped(**progress.where, step=steps[-1]))
        answer = self._evaluator.extract("\n".join(step.action for step in steps))
        trajectory = Trajectory(
            answer=answer, steps=tuple(steps), won=seen.won, reward=seen.reward, stuck=stuck
        )
        return Attempt(trajectory, lessons_sent(plan, prompt))


def _step_brief(brief: Brief, seen: Observation) -> Brief:
    constraint = ThoughtAndAction(seen.actions) if seen.actions else None
    return dataclasses.replace(brief, opening=seen.opening or brief.opening, constraint=constraint)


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
