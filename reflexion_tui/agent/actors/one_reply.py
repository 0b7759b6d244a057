"""The actor's prompt, and the actor that answers it in one reply."""

from typing import Any

from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.prompts import Prompt, Templates
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.model import Message
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.trial import Trajectory


def actor_prompt(spec: PromptSpec, trial_input: TrialInput, templates: Templates) -> Prompt:
    def compose(parts: dict[str, Any]) -> list[Message]:
        messages = [
            Message("system", spec.instructions),
            *(turn for pair in parts["worked examples"] for turn in pair),
            Message("user", templates.render("actor", **parts)),
        ]
        for reply_and_response in (*parts["turns"], *parts["steps"]):
            messages += reply_and_response
        return messages

    parts = {
        "steps": (),
        "worked examples": [
            (Message("user", request), Message("assistant", reply))
            for request, reply in (*spec.worked, *trial_input.worked)
        ],
        "attempt": trial_input.attempt,
        "turns": tuple(zip(trial_input.turns[::2], trial_input.turns[1::2], strict=True)),
        "context": spec.context,
        "feedback": trial_input.feedback,
        "examples": trial_input.examples,
        "lessons": [pick.lesson.text for pick in trial_input.picks],
        "statement": spec.statement,
    }
    return Prompt(parts, compose)


def lessons_sent(trial_input: TrialInput, prompt: Prompt) -> tuple[Lesson, ...]:
    """A prompt that is too long loses its first lessons."""
    dropped = len(trial_input.picks) - len(prompt.parts["lessons"])
    return tuple(pick.lesson for pick in trial_input.picks[dropped:])


_CUT_OFF = "The reply was cut off at its limit of tokens, within the answer. It must be shorter."


class OneReplyActor:
    def __init__(self, evaluator: Evaluator, client: ModelClient) -> None:
        self._evaluator, self._client = evaluator, client

    async def act(self, trial_input: TrialInput) -> Attempt:
        spec = self._evaluator.prompt_spec()
        prompt = actor_prompt(spec, trial_input, self._client.run.templates)
        sampling = Sampling(trial_input.temperature, self._client.progress.seed(), likely=trial_input.likely)
        answer = await self._client.reply("actor", prompt, spec, sampling)
        reply = answer.text
        if spec.constraint and (violation := spec.constraint.violation(reply)):
            trajectory = Trajectory(reply=reply, answer=reply.strip(), violation=violation)
        else:
            trajectory = Trajectory(reply=reply, answer=self._evaluator.extract(reply))
            loses_some = spec.needs_whole_reply or _runs_to_the_end(trajectory)
            if answer.cut_short and not spec.may_be_cut and loses_some:
                trajectory = trajectory.but(violation=_CUT_OFF)
        return Attempt(trajectory, lessons_sent(trial_input, prompt))


def _runs_to_the_end(trajectory: Trajectory) -> bool:
    last_line = trajectory.answer.strip().rpartition("\n")[2]
    return bool(last_line) and trajectory.reply.rstrip().endswith(last_line)
