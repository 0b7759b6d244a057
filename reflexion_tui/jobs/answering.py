"""Answering a request: from the examples where they are clear, and else by the model."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.context import RunContext, TaskProgress
from reflexion_tui.agent.loop import Loop
from reflexion_tui.core import events
from reflexion_tui.core.errors import BadInput, ModelFault
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.example import Example, Values, digest
from reflexion_tui.core.lesson import Pick
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW
from reflexion_tui.jobs.knowledge import Advice, Knowledge
from reflexion_tui.jobs.shapes.base import Guess, Shape, Trust, Unreadable
from reflexion_tui.jobs.trials import RequestActor, RequestEvaluator, WithAdvice, trial_input_of
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.store.job_state import KeyValueTable
from reflexion_tui.tasks.judges import JudgedTask

Source = Literal["example", "guess", "model"]
Listener = Callable[[events.Event], None]
_REQUEST_CUT = "The model saw only a part of the request. Shorten it, or raise engine.context."
_RULES = 3  # of reading and checking replies; an outcome that was stored under other rules is not used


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

    @property
    def failed(self) -> bool:
        """This very answer is cut off, or fails the job's checks."""
        return bool(self.problem) and self.source == "model"

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW


class _Outcome(NamedTuple):
    """What the trials of one request came to, in a form that can be stored."""

    outputs: Values
    problem: str
    trials: int
    tokens: int
    is_error: bool = False


class Answerer:
    def __init__(self, runtime: Runtime, get_model_ready: Callable[[], Awaitable[None]]) -> None:
        """The model is left alone until an answer needs it."""
        self._runtime, self._get_model_ready = runtime, get_model_ready
        self._context: RunContext | None = None
        self._opening = asyncio.Lock()
        self.journal: KeyValueTable | None = (
            None  # keeps the model's answers, so that interrupted work resumes
        )
        self.listener: Listener = lambda _: None

    async def answer(self, knowledge: Knowledge, inputs: Values) -> JobAnswer:
        if not any(inputs):
            raise BadInput("the request is empty; give some text to answer")
        if known := knowledge.index.same(inputs):
            return JobAnswer(known.outputs, "example", 1.0, (known,))
        advice = knowledge.advice(inputs, knowledge.guess(inputs))
        guessed = await self.by_guess(knowledge.shape, inputs, advice.guess)
        if guessed and is_enough(advice, knowledge.job.ask_model_below):
            return guessed
        return or_guess(await self.by_model(knowledge.shape, inputs, advice), guessed)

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
        return (await evaluator.check(outputs, await self.client(evaluator.task))).passed

    async def by_model(self, shape: Shape, inputs: Values, advice: Advice) -> JobAnswer:
        evaluator = RequestEvaluator(shape, inputs, advice.guess, self._judges(shape, inputs))
        plan, context = trial_input_of(shape, advice), await self._open()
        model, job = context.models["actor"].info, shape.job
        settings = context.settings.model_dump(exclude={"parallel", "theme"})
        key = digest(
            _RULES,
            model.name,
            model.digest,
            settings,
            evaluator.prompt_spec(),
            plan.worked,
            [pick.lesson.text for pick in plan.picks],
            job.command,
            job.rubric,
        )
        if self.journal and (stored := self.journal.get(key)):
            outcome = _Outcome(tuple(stored[0]), *stored[1:])
        else:
            outcome = await self._solve(shape, evaluator, advice)
            if self.journal and not outcome.is_error:
                self.journal.put(key, outcome)
        if outcome.problem:
            trust = Trust(0.0, outcome.problem)
        else:
            trust = await shape.trust(inputs, outcome.outputs, advice.guess)
        return JobAnswer(
            source="model",
            examples=advice.guess.shown,
            picks=advice.picks,
            **outcome._asdict(),
            **trust._asdict(),
        )

    async def client(self, task: Task, listener: Listener | None = None) -> ModelClient:
        context = await self._open()
        return ModelClient(context, TaskProgress(task, listener or self.listener, context.settings.seed))

    async def _open(self) -> RunContext:
        async with self._opening:
            if not self._context or self._context.settings != self._runtime.settings:
                await self._get_model_ready()
                self._context = await self._runtime.context()
            # The app may have had other models loaded meanwhile.
            self._context.models = await self._runtime.models.by_role(self._runtime.settings)
            self._context.halted = False
            return self._context

    def _judges(self, shape: Shape, inputs: Values) -> Evaluator | None:
        job = shape.job
        if not (job.command or job.rubric):
            return None
        folder = str(self._runtime.workspace.root)
        task = JudgedTask(
            id=job.name, prompt=shape.request(inputs), folder=folder, command=job.command, rubric=job.rubric
        )
        return self._runtime.evaluators([task])[0]

    async def _solve(self, shape: Shape, evaluator: RequestEvaluator, advice: Advice) -> _Outcome:
        verdicts: dict[int, events.Judged] = {}
        trajectories: dict[int, Trajectory] = {}

        def hear(event: events.Event) -> None:
            if isinstance(event, events.Judged):
                verdicts[event.trial] = event
            elif isinstance(event, events.Attempted):
                trajectories[event.trial] = event.trajectory
            self.listener(event)

        client = await self.client(evaluator.task, hear)
        actor = RequestActor(evaluator.prompt_spec(), client)
        finished = await Loop(actor, evaluator, client).solve(
            WithAdvice(evaluator.prompt_spec, client, trial_input_of(shape, advice))
        )
        kept = trajectories.get(finished.kept_trial)
        outputs: Values = ("",) * len(shape.job.outputs)
        if kept:
            with contextlib.suppress(Unreadable):
                outputs = evaluator.read(kept.answer)
        if finished.ended_by == "error":
            cause = verdicts[max(verdicts)].feedback
            if client.run.halted:
                raise ModelFault(cause)
            return _Outcome(outputs, cause, finished.trials, finished.tokens, is_error=True)
        if not finished.solved:
            problem = (
                (verdicts[finished.kept_trial].feedback or "It was refused.") if kept else "The time ran out."
            )
        else:
            problem = _REQUEST_CUT if actor.request_was_cut else ""
        return _Outcome(outputs, problem, finished.trials, finished.tokens)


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
