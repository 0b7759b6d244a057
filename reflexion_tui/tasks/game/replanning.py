"""`auto` and `reflexion` in a game: remember what was seen, and reflect on the plan's step that failed."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

from reflexion_tui.agent.actors.stepwise import StepwiseEvaluator, opening_request
from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.reflexion import Reflexion
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.text import words
from reflexion_tui.core.trial import Trajectory, Trial
from reflexion_tui.tasks.game.plan import GameStep, GameTrajectory, verb
from reflexion_tui.tasks.game.player import Player
from reflexion_tui.tasks.game.walkthrough import Walkthrough, example_scope, nearest_walkthrough, walkthroughs

_STEPS_SHOWN = 4  # to the reflector
_FAIR_SHARE = 1 / 3  # of a trial's actions; a subgoal that had fewer may only have come too late


class Replanning(Reflexion):
    def __init__(self, evaluator: StepwiseEvaluator, client: ModelClient) -> None:
        super().__init__(evaluator.prompt_spec, client)
        self._evaluator, self._has_followed_example = evaluator, False

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        played = [GameTrajectory.of(trial.trajectory) for trial in trials]
        last, explored = played[-1], tuple(step for each in played for step in each.steps)
        player = functools.partial(Player, self._evaluator, self.client, explored)
        if verbs := self._verbs_to_follow(last):
            self._has_followed_example = True
            self.progress.notify(f"The next plan takes the worked example's steps: {', '.join(verbs)}.")
            return (await self.first()).but(actor=player(verbs=verbs))
        is_new = all(trial.trajectory.answer != last.answer for trial in trials[:-1])
        if is_new and _was_still_searching(last, self._request(last)):
            self.progress.notify(
                f"The plan is kept, since '{last.subgoals[last.reached]}' may yet be possible."
            )
            return (await self.first()).but(actor=player(subgoals=last.subgoals))
        trial_input = await super().reflect([_abridged(trial) for trial in trials])
        return trial_input.but(feedback=trials[-1].verdict.feedback, actor=player())

    def observe(self, trial: Trial) -> None:
        super().observe(trial)
        task, memory = self.progress.task, self.run.memory
        # One example serves a kind of goal, and a prompt that always has the same one stays cached.
        if trial.verdict.passed and not walkthroughs(memory.examples(task)):
            won = Walkthrough.of_win(self._request(trial.trajectory), task.prompt, trial.trajectory.steps)
            if memory.keep_solution(example_scope(task), won.request, won.solution):
                self.progress.notify(f"The win is kept as an example under {example_scope(task)}.")

    def _verbs_to_follow(self, failed: GameTrajectory) -> tuple[str, ...]:
        """The example's, if the plan had others. They get one turn, since this goal may need other steps."""
        example = nearest_walkthrough(self.run.memory.examples(self.progress.task), self._request(failed))
        if not example or self._has_followed_example or not self.client.opens_replies("actor"):
            return ()
        verbs = tuple(map(verb, example.subgoals))
        is_general = all(each.isalpha() for each in verbs)  # unlike the first numbers of sums
        return verbs if is_general and verbs != tuple(map(verb, failed.subgoals)) else ()

    def _request(self, trajectory: Trajectory) -> str:
        return opening_request(self.task_spec().statement, trajectory.opening)


def _was_still_searching(trajectory: GameTrajectory, request: str) -> bool:
    """Whether the actions ran out, and nothing that was seen speaks against the plan."""
    done, left = trajectory.subgoals[: trajectory.reached], trajectory.subgoals[trajectory.reached :]
    if not (trajectory.stuck and left):
        return False
    search = _last_steps_for(left[0], trajectory.steps)
    if len({step.action for step in search}) < len(search):
        return False
    if left[0] in done or len(search) < len(trajectory.steps) * _FAIR_SHARE:
        return True
    thing = words(left[0])[-1]
    return thing in words(request) and not any(thing in words(step.observation) for step in search)


def _last_steps_for(subgoal: str, steps: Sequence[GameStep]) -> list[GameStep]:
    return list(itertools.takewhile(lambda step: step.subgoal == subgoal, reversed(steps)))


def _abridged(trial: Trial) -> Trial:
    """The feedback tells of the plan, so the reflector needs only the end."""
    return dataclasses.replace(
        trial, trajectory=trial.trajectory.but(steps=trial.trajectory.steps[-_STEPS_SHOWN:])
    )
