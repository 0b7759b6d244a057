"""One request as a task for the loop: the evaluator checks what it can, and a failed answer is retried."""

import dataclasses
from collections.abc import Callable, Sequence

from reflexion_tui.agent.actors.one_reply import actor_prompt, lessons_sent
from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.strategies.baselines import Feedback
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.example import Values
from reflexion_tui.core.model import estimate_tokens
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Trajectory, Trial, Verdict
from reflexion_tui.jobs.predictor import Advice
from reflexion_tui.jobs.shapes.base import LONGEST_SHOWN_REQUEST, Guess, Shape, Unreadable

_CUT_OFF = "The reply was cut off before its end. A larger engine.context leaves it more room."


class RequestEvaluator(Evaluator):
    signal = "the job's checks"

    def __init__(self, shape: Shape, inputs: Values, guess: Guess, judges: Evaluator | None) -> None:
        """`judges` holds the job's command and rubric, if it has any."""
        self.task = Task(id=shape.job.name, prompt=shape.request(inputs))
        self._shape, self._inputs, self._guess, self._judges = shape, inputs, guess, judges

    def prompt_spec(self) -> PromptSpec:
        return self._shape.prompt_spec(self._inputs, self._guess)

    def read(self, reply: str) -> Values:
        outputs, settled = self._shape.read(self._inputs, reply), dict(self._guess.settled)
        return tuple(settled.get(place, value) for place, value in enumerate(outputs))

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        try:
            outputs = self.read(trajectory.answer)
        except Unreadable as fault:
            return Verdict.of(False, str(fault))
        return await self.check(outputs, services)

    async def check(self, outputs: Values, services: Services) -> Verdict:
        verdict = await self._shape.check(self._inputs, outputs, self._guess)
        if verdict.passed and self._judges:
            return await self._judges.evaluate(Trajectory(answer=self._shape.reply_for(outputs)), services)
        return verdict


class RequestActor:
    """Answers in one reply, and knows whether it saw all of the request and wrote all of its answer."""

    def __init__(self, spec: PromptSpec, client: ModelClient, language: str) -> None:
        self._spec, self._client, self._language = spec, client, language
        self.request_was_cut = False
        self.answers: list[str] = []  # of each trial

    async def act(self, trial_input: TrialInput) -> Attempt:
        spec = self._spec
        if trial_input.feedback and self._language:
            # Told of a failure, a model explains itself at length, unless its code is opened for it.
            spec = dataclasses.replace(spec, prefill=f"```{self._language}\n", closing="\n```")
        prompt = actor_prompt(spec, trial_input, self._client.run.templates)
        sampling = Sampling(trial_input.temperature, self._client.progress.seed(), likely=trial_input.likely)
        reply = await self._client.reply(
            "actor", prompt, dataclasses.replace(spec, may_be_cut=True), sampling
        )
        if reply.cut_short:
            roomy = dataclasses.replace(
                spec, max_tokens=2 * (spec.max_tokens + estimate_tokens(spec.statement))
            )
            again = dataclasses.replace(sampling, likely=reply.text)
            reply = await self._client.reply("actor", prompt, roomy, again)
        self.request_was_cut |= "statement" in prompt.trimmed
        violation = _CUT_OFF if reply.cut_short else ""
        trajectory = Trajectory(reply=reply.text, answer=reply.text.strip(), violation=violation)
        self.answers.append(trajectory.answer)
        return Attempt(trajectory, lessons_sent(trial_input, prompt))


class WithAdvice(Feedback):
    """Every trial gets the same examples and lessons, and a retry also sees what failed."""

    def __init__(
        self, task_spec: Callable[[], PromptSpec], client: ModelClient, trial_input: TrialInput
    ) -> None:
        super().__init__(task_spec, client)
        self._trial_input = trial_input

    async def first(self) -> TrialInput:
        return self._trial_input.but(temperature=self.client.first_temperature())

    def stops_after(self, trial: Trial) -> bool:
        """Told that it was cut off, a model might leave things out to make its answer fit."""
        return trial.verdict.passed or trial.trajectory.violation == _CUT_OFF

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        return (await super().reflect(trials)).but(
            picks=self._trial_input.picks, worked=self._trial_input.worked
        )


def trial_input_of(shape: Shape, advice: Advice) -> TrialInput:
    worked = (
        (shorten(shape.request(example.inputs), LONGEST_SHOWN_REQUEST), shape.reply_for(example.outputs))
        for example in reversed(advice.guess.shown)
    )
    return TrialInput(advice.picks, worked=tuple(worked))
