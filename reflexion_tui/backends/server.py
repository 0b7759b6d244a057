"""What the back ends that speak HTTP share."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from typing import Any

import httpx

from reflexion_tui.backends import connection
from reflexion_tui.backends.schemas import JsonReply
from reflexion_tui.core.errors import ModelFault, ModelRefusal, Overflow, PassingFault
from reflexion_tui.core.model import Chunk, Message, ModelInfo, Request, ToolMessage, Usage, estimate_tokens
from reflexion_tui.core.text import one_line, shorten

_TEMPLATE_TOKENS = 8  # around each message
_OVERFLOW = re.compile(r"context (length|size|window)|context_size|n_ctx|too long", re.IGNORECASE)
_AFTER_THOUGHT = (
    "Your reasoning so far:\n{}\n\nDo not reason any further. Give the answer now, in the form asked for."
)


class ServerModel(ABC):
    how_to_start: str

    def __init__(self, url: str, name: str, info: ModelInfo, timeout: float, headers: dict[str, str]) -> None:
        self.url, self._name, self.info, self._timeout = connection.without_login(url), name, info, timeout
        self._http = connection.client(url, timeout, headers)

    @abstractmethod
    def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]: ...

    @abstractmethod
    def _tool_fields(self, turn: ToolMessage) -> dict[str, Any]:
        """What such a message has beyond its role and its content."""

    @abstractmethod
    def _was_truncated(self, request: Request, prompt_tokens: int) -> bool:
        """Whether the server's count shows that it cut the prompt, as some do without a word."""

    async def count(self, messages: Sequence[Message]) -> int:
        return sum(estimate_tokens(turn.content) + _TEMPLATE_TOKENS for turn in messages)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        held = JsonReply(request.constraint) if request.constraint else None
        with connection.named_faults(self.url, self.how_to_start):
            async with contextlib.aclosing(self._reply(request)) as reply:
                async for item in reply:
                    if isinstance(item, Chunk):
                        chunk = held.add(item) if held else item
                        if chunk.text:
                            yield chunk
                        continue
                    if self._was_truncated(request, item.prompt_tokens):
                        raise Overflow(
                            f"the server at {self.url} cut the prompt to {item.prompt_tokens} tokens; "
                            "give it a larger context, or set engine.context to the one that it has"
                        )
                    for chunk in held.end() if held else ():
                        yield chunk
                    yield item
                    return
        raise PassingFault(f"the server at {self.url} closed its reply before the end; check its log")

    async def close(self) -> None:
        await self._http.aclose()

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        turns = list(request.messages)
        if request.thought:  # no API lets us put it back where the model wrote it
            reminder = _AFTER_THOUGHT.format(request.thought)
            turns[-1] = Message(turns[-1].role, f"{turns[-1].content}\n\n{reminder}")
        if request.prefill and not request.constraint:
            turns.append(Message("assistant", request.prefill))
        # A zero-width space keeps text that spells a control token from becoming one.
        return [
            {"role": turn.role, "content": re.sub(r"<(?=\|\w+\|>)", "<\u200b", turn.content)}
            | (self._tool_fields(turn) if isinstance(turn, ToolMessage) else {})
            for turn in turns
        ]

    async def _lines(self, path: str, body: dict[str, Any]) -> AsyncGenerator[str, None]:
        response = await connection.send(self._http, path, body, self._timeout)
        async with contextlib.aclosing(response):
            if response.status_code != httpx.codes.OK:
                raise self._refusal(response.status_code, response.text)
            # Not aiter_lines, which also splits at the Unicode line separators that JSON may hold.
            pending = ""
            async for text in response.aiter_text():
                *lines, pending = (pending + text).split("\n")
                for line in filter(str.strip, lines):
                    yield line
            if pending.rstrip().endswith(("}", "]")):
                yield pending

    def _refusal(self, status: int, reason: object) -> Exception:
        said = shorten(one_line(str(reason)), 200)
        if _OVERFLOW.search(str(reason)):
            return Overflow(f"the prompt does not fit the server's context ({said})")
        kind = PassingFault if status >= 500 or status == httpx.codes.TOO_MANY_REQUESTS else ModelFault
        if status in (httpx.codes.BAD_REQUEST, httpx.codes.UNPROCESSABLE_ENTITY):
            kind = ModelRefusal
        return kind(
            f"the server at {self.url} answered {status} for {self.info.name} ({said}); check its log"
        )
