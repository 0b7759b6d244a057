"""One prompt and its reply, streamed as events. A model that reasons may need a second request to answer."""

import asyncio
import contextlib
import dataclasses
import time

from reflexion_tui.agent.context import TaskProgress
from reflexion_tui.agent.reply import Reply
from reflexion_tui.core.events import Prompted, Replied, Token
from reflexion_tui.core.model import Chunk, Message, Model, Request, Role, Usage
from reflexion_tui.debug import log

_LOOP_CHECK_EVERY = 32  # chunks
_REMINDER_TOKENS = 64  # around a thought that is sent back to the model


@dataclasses.dataclass(frozen=True)
class Question:
    request: Request  # for the answer alone, as a model that does not reason is sent it
    prompt_tokens: int
    thought_tokens: int  # further room, for reasoning
    stops_unopened: tuple[str, ...]  # those that hold even when the reply is not opened for the model


@dataclasses.dataclass(frozen=True)
class Answer:
    text: str
    thinking: str
    cut_short: bool


class Exchange:
    def __init__(self, model: Model, role: Role, progress: TaskProgress, question: Question) -> None:
        self._model, self._role, self._progress, self._question = model, role, progress, question
        self._usages: list[Usage] = []
        self._started = time.monotonic()
        self._first_chunk_at: float | None = None

    async def run(self) -> Answer:
        answer = await (self._think_first() if self._question.thought_tokens else self._answer_at_once())
        self._report(answer)
        return answer

    async def _answer_at_once(self) -> Answer:
        self._announce(self._question.request)
        return await self._stream(self._question.request, self._question.request.stop)

    async def _think_first(self) -> Answer:
        question = self._question
        # An opening would forestall the thought, and a stop could fall within it.
        request = dataclasses.replace(
            question.request,
            prefill="",
            stop=(),
            max_tokens=question.request.max_tokens + question.thought_tokens,
        )
        self._announce(request)
        first = await self._stream(request, question.stops_unopened, question.thought_tokens)
        if first.text.strip():
            return first
        second = await self._stream(self._request_after(first.thinking), question.request.stop)
        return Answer(second.text, first.thinking + second.thinking, second.cut_short)

    def _request_after(self, thought: str) -> Request:
        question, info = self._question, self._model.info
        request = dataclasses.replace(question.request, thinking=False, thought=thought.strip())
        if not info.thinks:
            return request
        # It may start to reason again.
        used = question.prompt_tokens + self._usages[0].reply_tokens + _REMINDER_TOKENS + request.max_tokens
        room = max(min(question.thought_tokens, info.context - used), 0)
        return dataclasses.replace(request, stop=(), max_tokens=request.max_tokens + room)

    async def _stream(self, request: Request, stops: tuple[str, ...], thought_limit: int = 0) -> Answer:
        reply = Reply(request.prefill, stops, self._model.info.markers)
        usage, chunks, loops = Usage(0, 0), 0, False
        try:
            async with contextlib.aclosing(self._model.stream(request)) as stream:
                async for item in stream:
                    if isinstance(item, Usage):
                        usage = item
                        continue
                    if item.read:
                        self._show([item])
                        continue
                    self._first_chunk_at = self._first_chunk_at or time.monotonic()
                    chunks += 1  # a chunk is about a token
                    self._show(reply.add(item))
                    if chunks == thought_limit:
                        self._show(reply.settle())
                        if not reply.text:
                            break
                    loops = chunks % _LOOP_CHECK_EVERY == 0 and reply.loops
                    # Where the back end knows the stops, it ends the reply itself, and counts its tokens.
                    if loops or (reply.stopped and not request.stop):
                        break
        except asyncio.CancelledError:
            self._progress.tokens += chunks + (0 if self._usages else self._question.prompt_tokens)
            raise
        self._show(reply.end())
        self._count(usage, chunks)
        if usage.cut_short and self._model.info.thinks and not (reply.thinking or request.prefill):
            # Its template opened the thought, and the marker that would have closed it never came.
            return Answer("", reply.text, cut_short=True)
        return Answer(reply.text, reply.thinking, usage.cut_short or loops)

    def _count(self, usage: Usage, chunks: int) -> None:
        """The prompt counts once, though it is sent again after a thought."""
        prompt_tokens = 0 if self._usages else usage.prompt_tokens or self._question.prompt_tokens
        usage = dataclasses.replace(
            usage, prompt_tokens=prompt_tokens, reply_tokens=usage.reply_tokens or chunks
        )
        self._usages.append(usage)
        self._progress.tokens += usage.prompt_tokens + usage.reply_tokens

    def _announce(self, request: Request) -> None:
        shown = (*request.messages, *([Message("assistant", request.prefill)] if request.prefill else ()))
        self._progress.emit(
            Prompted(
                **self._progress.where,
                role=self._role,
                messages=shown,
                tokens=self._question.prompt_tokens,
                context=self._model.info.context,
            )
        )

    def _show(self, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            self._progress.emit(Token(**self._progress.where, role=self._role, **vars(chunk)))

    def _report(self, answer: Answer) -> None:
        replied = Replied(
            **self._progress.where,
            role=self._role,
            text=answer.text,
            thinking=answer.thinking,
            prompt_tokens=self._usages[0].prompt_tokens,
            reply_tokens=sum(usage.reply_tokens for usage in self._usages),
            computed_tokens=self._usages[0].computed_tokens,
            seconds=round(time.monotonic() - self._started, 3),
        )
        self._progress.emit(replied)
        computed = "" if replied.computed_tokens is None else f" ({replied.computed_tokens} not cached)"
        waited = (self._first_chunk_at or self._started) - self._started
        log.debug(
            f"request: {replied.task}, trial {replied.trial}, {replied.role}: "
            f"{replied.prompt_tokens} prompt tokens{computed}, {replied.reply_tokens} reply tokens, "
            f"first after {waited:.3f} s, all after {replied.seconds:.3f} s"
        )
