"""One task's calls to models: budgeted, retried, and reported as events."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from reflexion_tui.agent.budget import Clock
from reflexion_tui.agent.context import RunContext, TaskProgress
from reflexion_tui.agent.exchange import Answer, Exchange, Question
from reflexion_tui.agent.prompts import Prompt
from reflexion_tui.config import THINKING_TOKENS
from reflexion_tui.core.errors import Fault, Overflow, PassingFault
from reflexion_tui.core.events import Working
from reflexion_tui.core.model import Message, ModelInfo, Request, Role, estimate_tokens
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.debug import log

RETRY_PAUSES: Sequence[float] = (0.5, 2, 5)
_THINKING_TEMPERATURE = 0.6  # greedy reasoning tends to loop
_PART_NAMES = {"statement": "task", "steps": "earlier steps", "turns": "critique", "attempt": "last attempt"}


class OutOfTokens(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Sampling:
    """The part of a request that neither the prompt nor its spec decides."""

    temperature: float
    seed: int
    likely: str = ""


class ModelClient:
    def __init__(self, run: RunContext, progress: TaskProgress) -> None:
        self.run, self.progress = run, progress
        self._models, self._settings = run.models, run.settings
        self.clock = Clock(run.settings.max_seconds)

    def first_temperature(self, role: Role = "actor") -> float:
        info = self._models[role].info
        choices = (
            self._settings.temperature,
            info.temperature,
            _THINKING_TEMPERATURE if info.thinks or self._is_asked_to_think(role) else 0.0,
        )
        return next(choice for choice in choices if choice is not None)

    def opens_replies(self, role: Role) -> bool:
        """Whether the model writes on from a prefill."""
        return self._models[role].info.prefills and not self._thinking_budget(role)

    def notify(self, text: str) -> None:
        self.progress.notify(text)

    @contextlib.contextmanager
    def working(self, text: str) -> Iterator[None]:
        self.progress.emit(Working(**self.progress.where, text=text))
        try:
            yield
        finally:
            self.progress.emit(Working(**self.progress.where, text=""))

    async def ask_operator(self, trajectory: Trajectory) -> Verdict:
        return await self.run.hooks.judge(self.progress.task, trajectory)

    async def ask(self, role: Role, spec: PromptSpec, sampling: Sampling | None = None) -> str:
        prompt = Prompt(
            {"context": spec.context, "statement": spec.statement},
            lambda parts: [
                Message("system", spec.instructions),
                Message("user", "\n\n".join(filter(None, parts.values()))),
            ],
        )
        sampling = sampling or Sampling(self.first_temperature(role), self.progress.seed(role))
        return await self.call(role, prompt, spec, sampling)

    async def call(self, role: Role, prompt: Prompt, spec: PromptSpec, sampling: Sampling) -> str:
        """The answer, without any reasoning."""
        return (await self.reply(role, prompt, spec, sampling)).text

    async def reply(self, role: Role, prompt: Prompt, spec: PromptSpec, sampling: Sampling) -> Answer:
        pauses, share = list(RETRY_PAUSES), 1.0
        while True:
            try:
                return await self._call_once(role, prompt, spec, sampling, share)
            except PassingFault as fault:
                log.warning("a request failed", exc_info=True)
                if not pauses:
                    raise
                self.notify(f"Trying again: {fault}")
                await asyncio.sleep(pauses.pop(0))
            except Overflow:  # a server counts for itself
                if (share := share * 0.7) < 0.2:
                    raise

    async def _call_once(
        self, role: Role, prompt: Prompt, spec: PromptSpec, sampling: Sampling, share: float
    ) -> Answer:
        model = self._models[role]
        budget = self._thinking_budget(role)
        while True:
            question = await self._question(role, prompt, spec, sampling, share, budget)
            tokens_before = self.progress.tokens
            try:
                answer = await Exchange(model, role, self.progress, question).run()
            finally:
                if role == "reflector" and model is not self._models["actor"]:  # which makes it the teacher
                    self.progress.teacher_tokens += self.progress.tokens - tokens_before
            may_have_been_thinking = _learn_habit(model.info, question, answer)
            if budget or not may_have_been_thinking:
                return dataclasses.replace(answer, text=self._usable_text(role, spec, question, answer))
            budget = THINKING_TOKENS

    def _is_asked_to_think(self, role: Role) -> bool:
        return self._models[role].info.can_think and self._settings.thinking_tokens(role) > 0

    def _thinking_budget(self, role: Role) -> int:
        if self._is_asked_to_think(role) or self._models[role].info.thinks:
            return self._settings.thinking_tokens(role) or THINKING_TOKENS
        return 0

    async def _question(
        self, role: Role, prompt: Prompt, spec: PromptSpec, sampling: Sampling, share: float, budget: int
    ) -> Question:
        """The prompt gets `share` of the room that the reply leaves it, and a thought `budget` tokens."""
        model = self._models[role]
        info, reported = model.info, len(prompt.trimmed)
        wanted = (role == "actor" and self._settings.reply_tokens) or spec.max_tokens
        max_tokens = min(wanted + budget, info.context // 2)
        prompt_room = int((info.context - max_tokens) * share) - estimate_tokens(spec.prefill)
        messages, size = await prompt.fit(model, prompt_room)
        if cut := [_PART_NAMES.get(name, name) for name in prompt.trimmed[reported:]]:
            self.notify(f"To fit the context, the {role}'s prompt left out some or all of: {', '.join(cut)}")
        if self._settings.max_tokens and self.progress.tokens:
            left = self._settings.max_tokens - self.progress.tokens - size - estimate_tokens(spec.prefill)
            max_tokens = min(max_tokens, left)
            if max_tokens < min(16, wanted):
                raise OutOfTokens
        # Where there is too little room for both, the thought gets at least half of it.
        thought_tokens = min(budget, max(max_tokens - wanted, max_tokens // 2))
        prefill = spec.prefill if info.prefills else ""
        request = Request(
            messages,
            max_tokens - thought_tokens,
            sampling.temperature,
            sampling.seed,
            prefill,
            stop=(spec.closing, *spec.stop) if prefill and spec.closing else spec.stop,
            constraint=spec.constraint,
            likely=sampling.likely,
            thinking=self._is_asked_to_think(role),
            saves_instructions=True,
        )
        return Question(request, size, thought_tokens, spec.stop)

    def _usable_text(self, role: Role, spec: PromptSpec, question: Question, answer: Answer) -> str:
        if answer.thinking.strip() and not answer.text.strip():
            raise Fault(
                f"{self._models[role].info.name} reasoned but gave no answer; "
                "raise `thinking` and engine.context, or choose another model"
            )
        if answer.cut_short and role == "actor" and not spec.may_be_cut:
            self.notify(f"The reply was cut off at its limit of {question.request.max_tokens} tokens.")
        if answer.cut_short and role == "reflector" and spec.prefill:
            return ""  # half a rule is no rule, and may be reasoning whose end never came
        return answer.text


def _learn_habit(info: ModelInfo, question: Question, answer: Answer) -> bool:
    """Note whether the model reasons unasked. True if the reply may have ended within a thought."""
    if question.request.thinking:
        return False
    if answer.thinking.strip():
        info.thinks = True
        return not answer.text.strip()
    # A thought that the template opened looks like an answer until it closes.
    if info.thinks is None and answer.cut_short and not question.thought_tokens:
        return True
    if not question.request.constraint:  # one can keep a model from reasoning
        info.thinks = False
    return False
