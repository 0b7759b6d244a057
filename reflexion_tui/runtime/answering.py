"""Answering a request: from the examples where they are clear, and else by the model."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.context import TaskProgress
from reflexion_tui.agent.loop import Loop
from reflexion_tui.core import events
from reflexion_tui.core.errors import BadInput, ModelFault
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.lesson import Lesson, Pick, request_scope
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Step
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW
from reflexion_tui.jobs.predictor import Advice, Predictor
from reflexion_tui.jobs.request_task import RequestActor, RequestEvaluator, WithAdvice, trial_input_of
from reflexion_tui.jobs.shapes.base import Guess, Shape, Trust, Unreadable
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import JudgedTask

Source = Literal["example", "guess", "model"]
Listener = Callable[[events.Event], None]
_REQUEST_CUT = "The model saw only a part of the request. Shorten it, or raise engine.context."


@dataclass(frozen=True)
class JobAnswer:
    outputs: Values
    source: Source
    confidence: float
    examples: tuple[Example, ...] = ()  # that it rests on, nearest first
    picks: tuple[Pick, ...] = ()
    trials: int = 0
    tokens: int = 0
    problem: str = ""  # why the model's answer failed, even if the guess now stands in for it
    is_error: bool = False  # the problem is not the model's doing
    doubt: str = ""  # why it is doubtful, if it is
    id: str = ""  # by which it can be corrected, once it has been given
    # Of a job with tools, whose one output is the program.
    steps: tuple[Step, ...] = ()  # its calls and their results
    printed: str = ""  # or the model's last words
    changes: str = ""  # as a diff; none is made yet
    proposal: str = ""  # the id by which they are accepted

    @property
    def failed(self) -> bool:
        """This very answer is cut off, or fails the job's checks."""
        return bool(self.problem) and self.source != "guess"

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW


class Answerer:
    """The model is left alone until an answer needs it."""

    def __init__(self, runtime: Runtime, listener: Listener = lambda _: None) -> None:
        self._runtime, self._listener = runtime, listener
        self._memory = runtime.memory()
        # A request keeps its place through its retries. Behind others, it would lose its cached prompt.
        self._places = asyncio.Semaphore(runtime.settings.parallel)

    async def answer(self, predictor: Predictor, inputs: Values) -> JobAnswer:
        if not any(inputs):
            raise BadInput("the request is empty; give some text to answer")
        if known := predictor.index.same(inputs):
            return JobAnswer(known.outputs, "example", 1.0, (known,))
        advice = self._with_draft(await self.advice(predictor, inputs), predictor.shape, inputs)
        guessed = await self.by_guess(predictor.shape, inputs, advice.guess)
        if guessed and is_enough(advice, predictor.job.ask_model_below):
            return guessed
        return or_guess(await self.by_model(predictor.shape, inputs, advice), guessed)

    async def advice(
        self, predictor: Predictor, inputs: Values, guess: Guess | None = None, drafts: Sequence[Lesson] = ()
    ) -> Advice:
        return await self._runtime.compute(
            lambda: predictor.advice(self._memory, inputs, guess or predictor.guess(inputs), drafts)
        )

    def _with_draft(self, advice: Advice, shape: Shape, inputs: Values) -> Advice:
        """Feedback may have left a draft about this very request, which only the model can follow."""
        if not (drafts := self._memory.drafts(request_scope(shape.job.name, request_key(inputs)))):
            return advice
        guess, named = advice.guess, shape.labels_in(drafts[-1].text)
        if guess.choices:
            guess = dataclasses.replace(guess, choices=tuple(dict.fromkeys([*guess.choices, *named])))
        return Advice(guess, (*advice.picks, Pick(drafts[-1], "drafted for this failure")), insists=True)

    async def by_guess(self, shape: Shape, inputs: Values, guess: Guess) -> JobAnswer | None:
        """None unless the guess accounts for all of the request, and passes the job's checks."""
        if guess.outputs is None or guess.score is None:
            return None
        if not await self.passes(shape, inputs, guess.outputs, guess):
            return None
        return JobAnswer(guess.outputs, "guess", guess.trust.confidence, guess.shown, doubt=guess.trust.doubt)

    async def passes(self, shape: Shape, inputs: Values, outputs: Values, guess: Guess) -> bool:
        if not (judges := self._judges(shape, inputs)):
            return (await shape.check(inputs, outputs, guess)).passed
        evaluator = RequestEvaluator(shape, inputs, guess, judges)
        async with self.client(evaluator.task) as client:
            return (await evaluator.check(outputs, client)).passed

    async def by_model(self, shape: Shape, inputs: Values, advice: Advice) -> JobAnswer:
        """The request is a task for the loop, which tries again while an answer fails the job's checks."""
        evaluator = RequestEvaluator(shape, inputs, advice.guess, self._judges(shape, inputs))
        verdicts: dict[int, events.Judged] = {}

        def hear(event: events.Event) -> None:
            if isinstance(event, events.Judged):
                verdicts[event.trial] = event
            self._listener(event)

        async with self._places, self.client(evaluator.task, hear) as client:
            actor = RequestActor(evaluator.prompt_spec(), client, shape.language)
            strategy = WithAdvice(evaluator.prompt_spec, client, trial_input_of(shape, advice))
            finished = await Loop(actor, evaluator, client).solve(strategy)
        outputs: Values = ("",) * len(shape.job.outputs)
        with contextlib.suppress(Unreadable):
            outputs = (
                evaluator.read(actor.answers[finished.kept_trial - 1]) if finished.kept_trial else outputs
            )
        problem = problem_of(finished, verdicts) or (_REQUEST_CUT if actor.request_was_cut else "")
        if client.run.halted:
            raise ModelFault(problem)
        trust = Trust(0.0, problem) if problem else await shape.trust(inputs, outputs, advice.guess)
        return JobAnswer(
            outputs,
            "model",
            trust.confidence,
            advice.guess.shown,
            advice.picks,
            finished.trials,
            finished.tokens,
            problem,
            is_error=finished.ended_by == "error",
            doubt=trust.doubt,
        )

    @contextlib.asynccontextmanager
    async def client(self, task: Task, listener: Listener | None = None) -> AsyncIterator[ModelClient]:
        await self._runtime.get_model_ready()
        async with self._runtime.context() as context:
            yield ModelClient(context, TaskProgress(task, listener or self._listener, context.settings.seed))

    def _judges(self, shape: Shape, inputs: Values) -> Evaluator | None:
        job = shape.job
        if not (job.command or job.rubric):
            return None
        home = str(self._runtime.workspace.root)
        task = JudgedTask(
            id=job.name, prompt=shape.request(inputs), home=home, command=job.command, rubric=job.rubric
        )
        return self._runtime.evaluators([task])[0]


def problem_of(finished: events.TaskFinished, verdicts: dict[int, events.Judged]) -> str:
    if finished.ended_by == "error":
        return verdicts[max(verdicts)].feedback
    if finished.solved:
        return ""
    if not finished.kept_trial:
        return "The time ran out."
    return verdicts[finished.kept_trial].feedback or "It was refused."


def is_enough(advice: Advice, ask_model_below: float) -> bool:
    """Whether the guess is the answer, with no word from the model."""
    return not advice.insists and not advice.guess.needs_the_model(ask_model_below)


def or_guess(modelled: JobAnswer, guessed: JobAnswer | None) -> JobAnswer:
    """The guess stands in for an answer that failed, but hides no fault of the server."""
    if not guessed or not modelled.problem or modelled.is_error:
        return modelled
    return dataclasses.replace(
        guessed,
        confidence=min(guessed.confidence, DOUBTFUL_BELOW) / 2,
        trials=modelled.trials,
        tokens=modelled.tokens,
        problem=modelled.problem,
        doubt=f"It is the examples' guess, since the model's answer failed. {modelled.problem}",
    )
