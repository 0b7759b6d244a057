"""`auto` for a question in steps: the model reflects on its wrong answers with what it has read in view."""

import dataclasses

from reflexion_tui.agent.actors.stepwise import Observation, StepwiseActor, step_turns
from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.auto import Auto, Remedy
from reflexion_tui.core.model import Message
from reflexion_tui.core.trial import Trial
from reflexion_tui.tasks.qa.evaluator import QaEvaluator

_RECONSIDER = (
    "Say what the question asks for, and what the text says about that. Then search for what is missing, "
    "or give a new answer: another fact, or the same one in a shorter or fuller form."
)


class QaAuto(Auto):
    def __init__(self, evaluator: QaEvaluator, client: ModelClient) -> None:
        super().__init__(evaluator.prompt_spec, client)
        self._evaluator = evaluator

    def aids(self, failure: Trial) -> list[Remedy]:
        # The long results of a tool's earlier calls would crowd out the new ones.
        if self._evaluator.task.tools or not failure.trajectory.steps:
            return super().aids(failure)
        turns = tuple(turn for trial in self._observed for turn in _as_turns(trial))
        actor = _Reconsidering(self._evaluator, self.client, self._observed[-1].trajectory.answer)
        reconsidering = Remedy(
            "reconsider",
            weight=10,
            weight_under_a_tag=6,
            change=lambda trial_input: trial_input.but(turns=turns, actor=actor),
        )
        return [reconsidering]


class _Reconsidering(StepwiseActor):
    """Its first thought is begun for it, so that it explains the wrong answer before it gives another."""

    def __init__(self, evaluator: QaEvaluator, client: ModelClient, wrong_answer: str) -> None:
        super().__init__(evaluator, client)
        self._wrong_answer = wrong_answer

    async def _choose(self, seen: Observation, number: int) -> tuple[str, str]:
        if self._wrong_answer and not number:
            opening = f'Thought: My answer "{self._wrong_answer}" was wrong, because the question asks for'
            seen = dataclasses.replace(seen, prefill=opening)
        return await super()._choose(seen, number)


def _as_turns(failure: Trial) -> list[Message]:
    """The trial's steps, with the verdict as the last observation."""
    *earlier, last = failure.trajectory.steps
    judged = last.but(observation=f"{failure.verdict.feedback} {_RECONSIDER}")
    return [turn for step in (*earlier, judged) for turn in step_turns(step)]
