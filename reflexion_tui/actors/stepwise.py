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

_LABEL = r"(?: ?\d{1,3})?[*_ ]{0,3}:[*_]{0,2}"
_THOUGHT = re.compile(rf"(?i)\W*thought{_LABEL}")
# A thought may speak of an action too. The surest sign of the real one comes first.
_ACTION_LABELS = (
    re.compile(rf"(?m)^[-*_#>`\d.) \t]{{0,12}}(?:Action|ACTION){_LABEL}"),
    re.compile(rf"(?im)^[-*_#>`\d.) \t]{{0,12}}(?:next |final )?action{_LABEL}"),
    re.compile(rf"\b(?:Action|ACTION){_LABEL}(?!.{{0,500}}\bAction:)"),
    re.compile(rf"(?i)\baction{_LABEL}(?=.{{0,500}}\Z)(?!.*\baction:)"),
)
_ACTION_INPUT = re.compile(rf"(?i)\W*action input{_LABEL}(.*)")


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
    text = reply.strip()
    if opening := _THOUGHT.match(text):
        text = text[opening.end() :]
    label = next(filter(None, (pattern.search(text) for pattern in _ACTION_LABELS)), None)
    lines = text[label.end() if label else 0 :].split("\n")
    lines = [line for line in lines if line.strip() and not re.fullmatch(r"\s*```\w*\s*", line)] or [""]
    if not label:
        return one_line(" ".join(lines[:-1])), _undecorated(lines[-1])
    action = _undecorated(lines[0])
    # Some models are trained to give the action's text on a line of its own.
    if action.isidentifier() and len(lines) > 1 and (given := _ACTION_INPUT.match(lines[1])):
        action = f"{action}[{_undecorated(given[1])}]"
    return one_line(text[: label.start()].rstrip("*")), action


def _undecorated(action: str) -> str:
    return one_line(action).strip("`*> ")


def _stuck(steps: list[Step], environment: Environment) -> str:
    """The paper's heuristic."""
    if len(steps) >= environment.max_steps:
        return f"All {environment.max_steps} actions were used up."
    last = [(step.action, step.observation) for step in steps[-environment.max_repeats - 1 :]]
    if len(last) > environment.max_repeats and len(set(last)) == 1:
        return f"The action '{last[0][0]}' was repeated {len(last)} times with the same result."
    return ""
