"""One task's calls to models: budgeted, retried, and reported as events."""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.errors import Overflow, PassingFault
from reflexion_tui.core.events import Prompted, Replied, Token, Working
from reflexion_tui.core.model import Message, Request, Role, Usage, estimate_tokens
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.debug import log
from reflexion_tui.engine.context import RunContext, TaskProgress
from reflexion_tui.engine.prompts import Prompt
from reflexion_tui.engine.reply import Reply

RETRY_PAUSES: Sequence[float] = (0.5, 2, 5)
_THINKING_TOKENS = 3072
_THINKING_TEMPERATURE = 0.6  # greedy reasoning tends to loop
_PART_NAMES = {"statement": "task", "steps": "earlier steps", "turns": "critique", "attempt": "last attempt"}


class OutOfTokens(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Sampling:
    """The part of a request that neither the prompt nor the brief decides."""

    temperature: float
    seed: int
    likely: str = ""


class Caller:
    def __init__(self, run: RunContext, progress: TaskProgress) -> None:
        self.run, self.progress = run, progress
        self._models, self._settings = run.models, run.settings

    def first_temperature(self, role: Role = "actor") -> float:
        info = self._models[role].info
        choices = (
            self._settings.temperature,
            info.temperature,
            _THINKING_TEMPERATURE if info.thinks else 0.0,
        )
        return next(choice for choice in choices if choice is not None)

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
        return await self.run.steering.judge(self.progress.task, trajectory)

    async def ask(self, role: Role, brief: Brief) -> str:
        prompt = Prompt(
            {"context": brief.context, "statement": brief.statement},
            lambda parts: [
                Message("system", brief.instructions),
                Message("user", "\n\n".join(filter(None, parts.values()))),
            ],
        )
        sampling = Sampling(self.first_temperature(role), self.progress.seed(role))
        return await self.call(role, prompt, brief, sampling)

    async def call(self, role: Role, prompt: Prompt, brief: Brief, sampling: Sampling) -> str:
        model, pauses, share = self._models[role], list(RETRY_PAUSES), 1.0
        while True:
            thought_before = model.info.thinks
            try:
                reply = await self._stream(
                    role, *await self._request(role, prompt, brief, sampling, share), brief
                )
            except PassingFault as fault:
                log.warning("a request failed", exc_info=True)
                if not pauses:
                    raise
                self.notify(f"Trying again: {fault}")
                await asyncio.sleep(pauses.pop(0))
            except Overflow:  # a server counts for itself
                if (share := share * 0.7) < 0.2:
                    raise
            else:
                model.info.thinks |= bool(reply.thinking)
                # A model that turns out to think may have been cut off in mid-thought.
                if reply.text.strip() or model.info.thinks == thought_before:
                    return reply.text

    async def _request(
        self, role: Role, prompt: Prompt, brief: Brief, sampling: Sampling, share: float
    ) -> tuple[Request, int]:
        model = self._models[role]
        info, reported = model.info, len(prompt.trimmed)
        wanted = (role == "actor" and self._settings.reply_tokens) or brief.max_tokens
        max_tokens = min(wanted + _THINKING_TOKENS * info.thinks, info.context // 2)
        room = int((info.context - max_tokens) * share) - estimate_tokens(brief.opening)
        messages, size = await prompt.fit(model, room)
        if cut := [_PART_NAMES.get(name, name) for name in prompt.trimmed[reported:]]:
            self.notify(f"To fit the context, the {role}'s prompt left out some or all of: {', '.join(cut)}")
        if self._settings.max_tokens and self.progress.tokens:
            max_tokens = min(
                max_tokens,
                self._settings.max_tokens - self.progress.tokens - size - estimate_tokens(brief.opening),
            )
            if max_tokens < min(16, wanted):
                raise OutOfTokens
        prefill = brief.opening if info.prefills and not info.thinks else ""
        # A stop could fall within a thought, so a thinking model's are applied here instead.
        stop = () if info.thinks else _stops(brief, prefill)
        request = Request(
            messages,
            max_tokens,
            sampling.temperature,
            sampling.seed,
            prefill,
            stop,
            constraint=None if info.thinks else brief.constraint,
            likely=sampling.likely,
        )
        return request, size

    async def _stream(self, role: Role, request: Request, size: int, brief: Brief) -> Reply:
        model = self._models[role]
        shown = (*request.messages, *([Message("assistant", request.prefill)] if request.prefill else ()))
        self.progress.emit(
            Prompted(
                **self.progress.where, role=role, messages=shown, tokens=size, context=model.info.context
            )
        )
        reply, started = Reply(request.prefill, _stops(brief, request.prefill)), time.monotonic()
        usage, chunks, first_chunk_at = Usage(0, 0), 0, started
        try:
            async with contextlib.aclosing(model.stream(request)) as stream:
                async for item in stream:
                    if isinstance(item, Usage):
                        usage = item
                        continue
                    if not chunks:
                        first_chunk_at = time.monotonic()
                    chunks += 1
                    for new in reply.add(item):
                        self.progress.emit(
                            Token(**self.progress.where, role=role, text=new.text, thinking=new.thinking)
                        )
                    if (reply.stopped and model.info.thinks) or (chunks % 32 == 0 and reply.loops):
                        break
        except asyncio.CancelledError:
            self.progress.tokens += size + chunks
            raise
        prompt_tokens, reply_tokens = usage.prompt_tokens or size, usage.reply_tokens or chunks
        self.progress.tokens += prompt_tokens + reply_tokens
        replied = Replied(
            **self.progress.where,
            role=role,
            text=reply.text,
            thinking=reply.thinking,
            prompt_tokens=prompt_tokens,
            reply_tokens=reply_tokens,
            computed_tokens=usage.computed_tokens,
            seconds=round(time.monotonic() - started, 3),
        )
        self.progress.emit(replied)
        _log_timing(replied, first_chunk_at - started)
        if usage.cut_short and role == "actor":
            self.notify(f"The reply was cut off at its limit of {request.max_tokens} tokens.")
        return reply


def _log_timing(reply: Replied, seconds_to_first_token: float) -> None:
    computed = "" if reply.computed_tokens is None else f" ({reply.computed_tokens} not cached)"
    log.debug(
        f"request: {reply.task}, trial {reply.trial}, {reply.role}: "
        f"{reply.prompt_tokens} prompt tokens{computed}, {reply.reply_tokens} reply tokens, "
        f"first after {seconds_to_first_token:.3f} s, all after {reply.seconds:.3f} s"
    )


def _stops(brief: Brief, prefill: str) -> tuple[str, ...]:
    return (brief.closing, *brief.stop) if prefill and brief.closing else brief.stop
