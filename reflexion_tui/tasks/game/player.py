"""A game's actor: it sees a worked example, writes a plan, and acts after each account of the state."""

from collections.abc import Sequence

from reflexion_tui.agent.actors.step_reply import parse_step
from reflexion_tui.agent.actors.stepwise import Observation, StepwiseActor, StepwiseEvaluator
from reflexion_tui.agent.client import ModelClient
from reflexion_tui.core.constraint import OneOf, ThoughtAndAction
from reflexion_tui.core.model import Message
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.trial import Step, Trajectory
from reflexion_tui.tasks.game.plan import LABEL, GameStep, GameTrajectory, PlanTracker, read_subgoals, written
from reflexion_tui.tasks.game.walkthrough import Walkthrough, nearest_walkthrough

_MOST_SUBGOALS = 12


class Player(StepwiseActor):
    """It finds its example itself, so that every strategy has the same one, blind retry too."""

    def __init__(
        self,
        evaluator: StepwiseEvaluator,
        client: ModelClient,
        explored: Sequence[GameStep] = (),  # what earlier trials did and saw
        subgoals: Sequence[str] = (),  # a plan to keep, in place of writing another
        verbs: Sequence[str] = (),  # with which the steps of a new plan are to begin
    ) -> None:
        super().__init__(evaluator, client)
        self._explored, self._kept_subgoals, self._verbs = explored, subgoals, verbs

    async def _begin(self, trial_input: TrialInput, start: Observation) -> None:
        await super()._begin(trial_input, start)
        examples = self._client.run.memory.examples(self._client.progress.task)
        self._example = nearest_walkthrough(examples, self._prompt.parts["statement"])
        if self._example:
            self._prompt.parts["worked examples"] += _as_turns(self._example)
        subgoals = self._kept_subgoals or await self._write_plan()
        plan_verbs = self._example.plan_verbs if self._example else ()
        self._tracker = PlanTracker(subgoals, start, self._explored, plan_verbs)
        # Unlike the steps, the plan stays when a long trial is trimmed.
        self._add("turns", written(subgoals), self._tracker.account() or "Begin.")

    async def _write_plan(self) -> tuple[str, ...]:
        if self._verbs:
            return await self._complete_steps()
        reply = await self._ask("plan", prefill=LABEL, stop=(*self._spec.stop, "\nAction", "\n>"))
        return read_subgoals(reply.text)[:_MOST_SUBGOALS]

    async def _complete_steps(self) -> tuple[str, ...]:
        """Each step is begun with its verb, and the model says what it is done to."""
        subgoals: tuple[str, ...] = ()
        for place, verb in enumerate(self._verbs[:_MOST_SUBGOALS]):
            reply = await self._ask(("plan", place), prefill=written([*subgoals, verb]), stop=(";", "\n"))
            subgoals = read_subgoals(reply.text)[: place + 1]
        return subgoals

    async def _choose(self, seen: Observation, number: int) -> tuple[str, str]:
        choices, account = self._tracker.choices(), self._tracker.account()
        if len(self._tracker.ready()) == 1:  # the plan has chosen already
            return account, choices[0]
        if self._example:  # which has no thoughts
            reply = await self._ask(number, prefill="", constraint=OneOf(choices) if choices else None)
            return account, parse_step(reply.text)[1]
        reply = await self._ask(number, constraint=ThoughtAndAction(choices) if choices else None)
        return parse_step(reply.text)

    def _note(self, thought: str, action: str, seen: Observation) -> Step:
        step = self._tracker.note(thought, action, seen)
        said = action if self._example else f"Thought: {thought}\nAction: {action}"
        self._add("steps", said, _response(seen.text, self._tracker))
        return step

    def _with_answer(self, played: Trajectory) -> Trajectory:
        """A game is answered by all of its moves."""
        moves = self._evaluator.extract("\n".join(step.action for step in played.steps))
        fields = dict(played.but(answer=moves))
        return GameTrajectory(**fields, subgoals=self._tracker.subgoals, reached=self._tracker.reached)


def _response(observation: str, tracker: PlanTracker) -> str:
    return f"{observation}\n{tracker.account()}".strip()


def _as_turns(example: Walkthrough) -> list[tuple[Message, Message]]:
    """As the conversation would have gone, had the model played it."""
    tracker = PlanTracker(example.subgoals, Observation(""))
    turns, prompted = [(example.request, written(example.subgoals))], tracker.account()
    for step in example.steps:
        turns.append((prompted, step.action))
        tracker.note("", step.action, Observation(step.observation))
        prompted = _response(step.observation, tracker)
    return [(Message("user", asked), Message("assistant", said)) for asked, said in turns]
