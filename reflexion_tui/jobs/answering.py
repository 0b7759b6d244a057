"""Answering a request: from the examples where they are clear, and else by the model."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reflexion_tui.core import events
from reflexion_tui.core.errors import BadInput, ModelFault
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.example import Example, Values, digest
from reflexion_tui.core.lesson import Pick
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.engine.caller import Caller
from reflexion_tui.engine.context import RunContext, TaskProgress
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW
from reflexion_tui.jobs.knowledge import Advice, Knowledge
from reflexion_tui.jobs.shapes.base import Guess, Shape
from reflexion_tui.jobs.trials import RequestEvaluator, WithAdvice, plan_of
from reflexion_tui.runner.assembly import loop_for
from reflexion_tui.runner.runner import Runner
from reflexion_tui.store.job_state import Shelf
from reflexion_tui.tasks.judges import JudgedTask

Source = Literal["example", "guess", "model"]
Listener = Callable[[events.Event], None]
_AGREEMENT = 0.2  # the confidence that a guess gains when the model gives the same answer


@dataclass(frozen=True)
class JobAnswer:
    outputs: Values
    source: Source
    confidence: float
    examples: tuple[Example, ...] = ()  # that it rests on, nearest first
    picks: tuple[Pick, ...] = ()
    trials: int = 0
    tokens: int = 0
    problem: str = ""  # the check that it still fails
    is_error: bool = False  # the problem is not the model's doing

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
    def __init__(self, runner: Runner, get_model_ready: Callable[[], Awaitable[None]]) -> None:
        """The model is left alone until an answer needs it."""
        self._runner, self._get_model_ready = runner, get_model_ready
        self._context: RunContext | None = None
        self._opening = asyncio.Lock()
        self.journal: Shelf | None = None  # keeps the model's answers, so that interrupted work resumes
        self.listener: Listener = lambda _: None

    async def answer(self, knowledge: Knowledge, inputs: Values) -> JobAnswer:
        if not any(inputs):
            raise BadInput("the request is empty; give some text to answer")
        if known := knowledge.index.same(inputs):
            return JobAnswer(known.outputs, "example", 1.0, (known,))
        advice = knowledge.advice(inputs, knowledge.guess(inputs))
        guessed = await self.by_guess(knowledge.shape, inputs, advice.guess)
        if guessed and not advice.insists and is_sure(guessed.confidence, knowledge.job.ask_model_below):
            return guessed
        return await self.weighed(
            knowledge.shape, guessed, await self.by_model(knowledge.shape, inputs, advice)
        )

    async def by_guess(self, shape: Shape, inputs: Values, guess: Guess) -> JobAnswer | None:
        """None if there is no guess, or if it fails the job's checks."""
        if guess.outputs is None:
            return None
        if not await self.passes(shape, inputs, guess.outputs, guess):
            return None
        return JobAnswer(guess.outputs, "guess", guess.confidence, guess.shown)

    async def passes(self, shape: Shape, inputs: Values, outputs: Values, guess: Guess) -> bool:
        if not (judges := self._judges(shape, inputs)):
            return (await shape.check(inputs, outputs, guess)).passed
        evaluator = RequestEvaluator(shape, inputs, guess, judges)
        trajectory = Trajectory(answer=shape.reply_for(outputs))
        return (await evaluator.evaluate(trajectory, await self.caller(evaluator.task))).passed

    async def by_model(self, shape: Shape, inputs: Values, advice: Advice) -> JobAnswer:
        evaluator = RequestEvaluator(shape, inputs, advice.guess, self._judges(shape, inputs))
        plan, context = plan_of(shape, advice), await self._open()
        model, job = context.models["actor"].info, shape.job
        settings = context.settings.model_dump(exclude={"parallel", "theme"})
        key = digest(
            model.name,
            model.digest,
            settings,
            evaluator.brief(),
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
        confidence = 0.0 if outcome.problem else DOUBTFUL_BELOW
        return JobAnswer(
            source="model",
            confidence=confidence,
            examples=advice.guess.shown,
            picks=advice.picks,
            **outcome._asdict(),
        )

    @staticmethod
    async def weighed(shape: Shape, guessed: JobAnswer | None, modelled: JobAnswer) -> JobAnswer:
        """The model's answer stands unless it failed, and is the surer for agreeing with the guess."""
        if not guessed:
            # Where examples usually give a guess, having none is itself a warning.
            is_novel = shape.guesses and bool(modelled.examples)
            return dataclasses.replace(modelled, confidence=modelled.confidence / 2) if is_novel else modelled
        if modelled.problem:
            confidence = min(guessed.confidence, DOUBTFUL_BELOW) / 2
            return dataclasses.replace(
                guessed, confidence=confidence, trials=modelled.trials, tokens=modelled.tokens
            )
        if await shape.agree(modelled.outputs, guessed.outputs):
            return dataclasses.replace(modelled, confidence=min(guessed.confidence + _AGREEMENT, 1))
        return dataclasses.replace(modelled, confidence=min(guessed.confidence, DOUBTFUL_BELOW) / 2)

    async def caller(self, task: Task, listener: Listener | None = None) -> Caller:
        context = await self._open()
        return Caller(context, TaskProgress(task, listener or self.listener, context.settings.seed))

    async def _open(self) -> RunContext:
        async with self._opening:
            if not self._context or self._context.settings != self._runner.settings:
                await self._get_model_ready()
                self._context = await self._runner.context()
            # The app may have had other models loaded meanwhile.
            self._context.models = await self._runner.models.by_role(self._runner.settings)
            self._context.halted = False
            return self._context

    def _judges(self, shape: Shape, inputs: Values) -> Evaluator | None:
        job = shape.job
        if not (job.command or job.rubric):
            return None
        folder = str(self._runner.workspace.root)
        task = JudgedTask(
            id=job.name, prompt=shape.request(inputs), folder=folder, command=job.command, rubric=job.rubric
        )
        return self._runner.evaluators([task])[0]

    async def _solve(self, shape: Shape, evaluator: Evaluator, advice: Advice) -> _Outcome:
        verdicts: dict[int, events.Judged] = {}
        trajectories: dict[int, Trajectory] = {}

        def hear(event: events.Event) -> None:
            if isinstance(event, events.Judged):
                verdicts[event.trial] = event
            elif isinstance(event, events.Attempted):
                trajectories[event.trial] = event.trajectory
            self.listener(event)

        caller = await self.caller(evaluator.task, hear)
        finished = await loop_for(evaluator, caller).solve(
            WithAdvice(evaluator.brief, caller, plan_of(shape, advice))
        )
        kept = trajectories.get(finished.kept_trial)
        outputs = shape.read(kept.answer) if kept and not kept.violation else ("",) * len(shape.job.outputs)
        if finished.ended_by == "error":
            cause = verdicts[max(verdicts)].feedback
            if caller.run.halted:
                raise ModelFault(cause)
            return _Outcome(outputs, cause, finished.trials, finished.tokens, is_error=True)
        problem = (
            (verdicts[finished.kept_trial].feedback or "It was refused.") if kept else "The time ran out."
        )
        return _Outcome(outputs, "" if finished.solved else problem, finished.trials, finished.tokens)


def is_sure(confidence: float, ask_model_below: float) -> bool:
    """At 1, the setting means that the model is always asked."""
    return ask_model_below <= confidence and ask_model_below < 1
