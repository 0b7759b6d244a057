"""A game that the operator plays, to show the model how one of its kind is won."""

from reflexion_tui.agent.actors.stepwise import Observation, opening_request
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import tidy_value
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import one_line
from reflexion_tui.core.trial import Step
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.game.evaluator import GameEvaluator, GameTask
from reflexion_tui.tasks.game.walkthrough import Walkthrough, example_scope
from reflexion_tui.tasks.judges import JudgedTask, without_judges


class Demonstration:
    """It needs no model, and has no limit on its actions."""

    def __init__(self, runtime: Runtime, task: JudgedTask) -> None:
        if not isinstance(task, GameTask):
            raise BadInput(f"{task.id} is not a game; select one to play it")
        evaluator = without_judges(runtime.evaluators([task])[0])
        assert isinstance(evaluator, GameEvaluator)
        self.task, self._evaluator = task, evaluator
        self._memory = runtime.memory()
        self.request, self.seen = "", Observation("")
        self.steps: list[Step] = []

    @property
    def scope(self) -> Scope:
        return example_scope(self.task)

    @property
    def is_kept_already(self) -> bool:
        return any(example.text == tidy_value(self.request) for example in self._memory.examples(self.task))

    async def start(self) -> None:
        self._environment = self._evaluator.environment()
        self.seen, self.steps = await self._environment.reset(), []
        self.request = opening_request(self._evaluator.prompt_spec().statement, self.seen.text)

    async def play(self, action: str) -> None:
        """An action that the game refuses is no part of the example."""
        self.seen = await self._environment.step(one_line(action))
        if not self.seen.refused:
            self.steps.append(Step(thought="", action=one_line(action), observation=self.seen.text))

    def draft(self) -> str:
        """The example, with the plan that the actions seem to follow."""
        return Walkthrough.of_win(self.request, self.task.prompt, self.steps).solution

    def keep(self, text: str) -> None:
        """`text` is the draft, as the operator has left it."""
        example = Walkthrough.read(self.request, text)
        if not example.subgoals:
            raise BadInput("the example has no plan; begin it with a line such as Plan: take key; open door")
        if stray := example.unfulfilled():
            raise BadInput(f"no action does the plan's step '{stray[0]}'; write it in the words of an action")
        if not self._memory.add_example(self.scope, example.request, example.solution):
            raise BadInput(
                f"{self.scope} has an example of this game already; edit or delete it in the notebook"
            )
