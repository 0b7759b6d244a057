"""Text games: anything with `reset` and `step`."""

import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field

from reflexion_tui.agent.actors.stepwise import Environment, Observation
from reflexion_tui.config import Count
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.schema import nearest
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.tasks.evaluator_context import EvaluatorContext
from reflexion_tui.tasks.game.alfworld import AlfWorld, has_known_grammar
from reflexion_tui.tasks.game.builtin import Farm, Target
from reflexion_tui.tasks.game.plan import FEW_ACTIONS, GameTrajectory
from reflexion_tui.tasks.judges import JudgedTask

_GAMES: dict[str, Any] = {"target": Target, "farm": Farm, "alfworld": AlfWorld}
_INSTRUCTIONS = (
    "You play a text game. First write a plan in one line: the few actions that win, each a verb and a "
    'thing, such as "Plan: take key; unlock door; ring bell". Leave out moving and searching. Then give one '
    "action in each reply. Search the likeliest places first."
)


class GameTask(JudgedTask):
    prompt: str = "Win the game."
    game: str  # a built-in name, or a class by dotted path
    options: dict[str, Any] = Field(default_factory=dict)  # for its constructor
    max_steps: Count = 30
    max_repeats: Count = 3


class GameEvaluator(Evaluator):
    task: GameTask
    signal = "the game"
    repeatable = False

    def __init__(self, task: GameTask, context: EvaluatorContext) -> None:
        self.task = task
        if "." not in task.game and ":" not in task.game and task.game.lower() not in _GAMES:
            raise BadInput(f"{task.id}: no game is named '{task.game}'; {nearest(task.game, _GAMES)}")
        self._game = _GAMES.get(task.game.lower()) or context.load_class(task, task.game)
        try:
            self._game(**task.options)
            if self._game is AlfWorld and not has_known_grammar(source := task.options["source"]):
                context.consent.require(
                    f"run the grammar of {task.id} as Python, outside the sandbox", source.encode()
                )
        except (TypeError, ValueError, KeyError) as error:
            raise BadInput(
                f"{task.id}: the game {task.game} cannot start with these options: {error}"
            ) from None

    def prompt_spec(self) -> PromptSpec:
        return PromptSpec(
            _INSTRUCTIONS,
            self.task.prompt.strip(),
            prefill="Thought:",
            stop=("\nObservation",),
            max_tokens=90,
        )

    def environment(self) -> Environment:
        return _Referee(self._game(**self.task.options), self.task)

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        if trajectory.won:
            return Verdict.of(True)
        steps = trajectory.steps
        ending = f"After '{steps[-1].action}': {steps[-1].observation}" if steps else ""
        feedback = trajectory.stuck or f"The game ended without a win. {shorten(ending, 400)}"
        fate = _fate_of_plan(GameTrajectory.of(trajectory))
        return Verdict.of(False, fate + feedback, min(max(trajectory.reward, 0.0), 0.99))


def _fate_of_plan(trajectory: GameTrajectory) -> str:
    subgoals, reached = trajectory.subgoals, trajectory.reached
    if not subgoals:
        return ""
    if reached == len(subgoals):
        fate = "All of it was done"
    elif trajectory.stuck:
        fate = f"Step {reached + 1}, '{subgoals[reached]}', was never done"
    else:
        fate = f"It went wrong before step {reached + 1}, '{subgoals[reached]}'"
    return f"The plan was: {'; '.join(subgoals)}. {fate}. "


class _Referee:
    """Answers an invalid action itself, with the valid ones."""

    def __init__(self, game: Any, task: GameTask) -> None:
        self._game, self._threshold = game, task.threshold
        self.max_steps, self.max_repeats = task.max_steps, task.max_repeats
        self._seen = Observation("")

    async def reset(self) -> Observation:
        return await self._play(self._game.reset)

    async def step(self, action: str) -> Observation:
        valid = {_squeezed(each): each for each in self._seen.actions}
        if valid and _squeezed(action) not in valid:
            refusal = f"That is not a valid action. {self._choices()}"
            return dataclasses.replace(self._seen, text=refusal, refused=True)
        return await self._play(self._game.step, valid.get(_squeezed(action), action))

    async def _play(self, move: Callable[..., Any], *action: str) -> Observation:
        result = await asyncio.to_thread(move, *action)
        seen = _as_observation(await result if inspect.isawaitable(result) else result)
        reached = self._threshold is not None and bool(action) and seen.reward >= self._threshold
        self._seen = seen = dataclasses.replace(seen, won=seen.won or reached)
        listed = 0 < len(seen.actions) <= FEW_ACTIONS and not (seen.done or seen.won)
        return dataclasses.replace(seen, text=f"{seen.text} {self._choices()}") if listed else seen

    def _choices(self) -> str:
        return f"Valid actions: {', '.join(self._seen.actions)}."


def _squeezed(action: str) -> str:
    return "".join(action.casefold().split()).strip(".\"'")


def _as_observation(result: Any) -> Observation:
    match result:
        case Observation():
            return result
        case str():
            return Observation(result)
        case Mapping() if "text" in result:
            names = (field.name for field in dataclasses.fields(Observation))
            known = {name: result[name] for name in names if name in result}
            return Observation(**{**known, "actions": tuple(known.get("actions", ()))})
        case (str(text), int(reward) | float(reward), done, Mapping() as info):
            return _as_observation({**info, "text": text, "reward": reward, "done": bool(done)})
    raise Fault(
        f"the game gave {shorten(repr(result), 80)}; "
        "it must give text, or a dict with text, reward, done and won"
    )
