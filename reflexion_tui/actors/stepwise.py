"""The actor that works in steps of thought, action and observation."""

from reflexion_tui.actors.planned import PlannedDialogue
from reflexion_tui.actors.prompt import lessons_sent
from reflexion_tui.actors.react import Dialogue
from reflexion_tui.core.environment import Environment
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Stepped
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.trajectory import Step, Trajectory
from reflexion_tui.engine.caller import Caller


class StepwiseActor:
    def __init__(self, evaluator: Evaluator, caller: Caller) -> None:
        self._evaluator, self._caller = evaluator, caller

    async def act(self, plan: Plan) -> Attempt:
        brief, environment = self._evaluator.brief(), self._evaluator.environment()
        progress = self._caller.progress
        start = seen = await environment.reset()
        dialogue = (PlannedDialogue if brief.planned else Dialogue)(self._caller, brief, plan, start)
        await dialogue.begin()
        steps: list[Step] = []
        stuck = ""
        while not (seen.done or seen.won or (stuck := _stuck(steps, environment))):
            thought, action = await dialogue.choose(seen, len(steps))
            seen = await environment.step(action)
            steps.append(dialogue.note(thought, action, seen))
            progress.emit(Stepped(**progress.where, step=steps[-1]))
        answering = steps if brief.planned else steps[-1:]  # a game is answered by all of its moves
        trajectory = Trajectory(
            answer=self._evaluator.extract("\n".join(step.action for step in answering)),
            steps=tuple(steps),
            opening=start.text,
            won=seen.won,
            reward=seen.reward,
            stuck=stuck,
        )
        return Attempt(dialogue.complete(trajectory), lessons_sent(plan, dialogue.prompt))


def _stuck(steps: list[Step], environment: Environment) -> str:
    """The paper's heuristic."""
    if len(steps) >= environment.max_steps:
        return f"All {environment.max_steps} actions were used up."
    last = [(step.action, step.observation) for step in steps[-environment.max_repeats - 1 :]]
    if len(last) > environment.max_repeats and len(set(last)) == 1:
        return f"The action '{last[0][0]}' was repeated {len(last)} times with the same result."
    return ""
