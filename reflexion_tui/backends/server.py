"""What the back ends that speak HTTP share."""

import asyncio
import contextlib
import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import Any

import httpx

from reflexion_tui.backends.schemas import reply_from_json
from reflexion_tui.core.errors import ModelFault, Overflow, PassingFault
from reflexion_tui.core.model import Chunk, Message, ModelInfo, Request, Usage, estimate_tokens
from reflexion_tui.core.text import one_line, shorten

CONNECT_SECONDS = 5
_TEMPLATE_TOKENS = 8  # around each message
_OVERFLOW = re.compile(r"context (length|size|window)|context_size|n_ctx|too long", re.IGNORECASE)
_LOADING_PAUSE = 1  # second
_AFTER_THOUGHT = (
    "Your reasoning so far:\n{}\n\nDo not reason any further. Give the answer now, in the form asked for."
)


@contextlib.contextmanager
def named_faults(url: str, how_to_start: str) -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, ConnectionError):
        raise PassingFault(f"no model server answers at {url}; {how_to_start}") from None
    except httpx.TimeoutException:
        raise PassingFault(f"the server at {url} hangs; restart it, or raise engine.timeout") from None
    except httpx.HTTPError as error:
        raise PassingFault(f"the server at {url} broke off its reply ({error}); check its log") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ModelFault(f"{url} does not answer as a model server would; check the address") from None


class ServerModel(ABC):
    how_to_start: str

    def __init__(self, url: str, name: str, info: ModelInfo, timeout: float, headers: dict[str, str]) -> None:
        self.url, self._name, self.info, self._timeout = url, name, info, timeout
        # No proxy and no redirect: a prompt goes to the named server or nowhere.
        self._http = httpx.AsyncClient(
            base_url=url,
            headers=headers,
            trust_env=False,
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
        )

    @abstractmethod
    def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]: ...

    async def count(self, messages: Sequence[Message]) -> int:
        return sum(estimate_tokens(turn.content) + _TEMPLATE_TOKENS for turn in messages)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        held = ""  # a constrained reply is JSON, and is passed on once it is whole
        with named_faults(self.url, self.how_to_start):
            async with contextlib.aclosing(self._reply(request)) as reply:
                async for item in reply:
                    if isinstance(item, Usage):
                        if request.constraint and held:
                            yield Chunk(reply_from_json(request.constraint, held))
                        yield item
                        return
                    if request.constraint and not item.thinking:
                        held += item.text
                    elif item.text:
                        yield item
        raise PassingFault(f"the server at {self.url} closed its reply before the end; check its log")

    async def close(self) -> None:
        await self._http.aclose()

    @staticmethod
    def _messages(request: Request) -> list[dict[str, str]]:
        turns = list(request.messages)
        if request.thought:  # no API lets us put it back where the model wrote it
            reminder = _AFTER_THOUGHT.format(request.thought)
            turns[-1] = Message(turns[-1].role, f"{turns[-1].content}\n\n{reminder}")
        if request.prefill and not request.constraint:
            turns.append(Message("assistant", request.prefill))
        # A zero-width space keeps text that spells a control token from becoming one.
        return [
            {"role": turn.role, "content": re.sub(r"<(?=\|\w+\|>)", "<\u200b", turn.content)}
            for turn in turns
        ]

    async def _lines(self, path: str, body: dict[str, Any]) -> AsyncGenerator[str, None]:
        async with contextlib.aclosing(await self._post(path, body)) as response:
            # Not aiter_lines, which also splits at the Unicode line separators that JSON may hold.
            pending = ""
            async for text in response.aiter_text():
                *lines, pending = (pending + text).split("\n")
                for line in filter(str.strip, lines):
                    yield line
            if pending.rstrip().endswith(("}", "]")):
                yield pending

    async def _post(self, path: str, body: dict[str, Any]) -> httpx.Response:
        """Waits for a server that is still loading its model."""
        headers = {"Content-Type": "application/json"}
        request = self._http.build_request("POST", path, content=json.dumps(body), headers=headers)
        deadline = time.monotonic() + self._timeout
        while (response := await self._http.send(request, stream=True)).status_code != httpx.codes.OK:
            await response.aread()
            if (
                response.status_code != httpx.codes.SERVICE_UNAVAILABLE
                or "loading" not in response.text.lower()
            ):
                raise self._refusal(response.status_code, response.text)
            if time.monotonic() > deadline:
                raise ModelFault(f"the server at {self.url} is still loading its model; raise engine.timeout")
            await asyncio.sleep(_LOADING_PAUSE)
        return response

    def _refusal(self, status: int, reason: object) -> Exception:
        said = shorten(one_line(str(reason)), 200)
        if _OVERFLOW.search(str(reason)):
            return Overflow(f"the prompt does not fit the server's context ({said})")
        kind = PassingFault if status >= 500 or status == httpx.codes.TOO_MANY_REQUESTS else ModelFault
        return kind(
            f"the server at {self.url} answered {status} for {self.info.name} ({said}); check its log"
        )
