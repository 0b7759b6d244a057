"""Servers with the OpenAI chat API: llama-server, vLLM, LM Studio."""

import contextlib
import json
import os
from collections.abc import AsyncGenerator
from typing import Any, Self

import httpx

from reflexion_tui.backends.schemas import schema_of
from reflexion_tui.backends.server import ServerModel
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import BadInput, PassingFault
from reflexion_tui.core.model import DEFAULT_CONTEXT, Chunk, ModelInfo, Request, Usage

_MAX_STOPS = 4  # the API's limit; the loop cuts at the others
_TEMPLATE_OPTIONS = "chat_template_kwargs"


class OpenAIModel(ServerModel):
    how_to_start = "start it, or correct --url"
    _takes_template_options = True

    @classmethod
    def open(cls, name: str, label: str, address: str | None, settings: EngineSettings) -> Self:
        try:
            url = httpx.URL(address or "")
            if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
                raise ValueError
        except (httpx.InvalidURL, ValueError):
            raise BadInput(f"openai:{name} needs --url, such as http://127.0.0.1:8080/v1") from None
        base = str(url.copy_with(path=url.path.rstrip("/") or "/v1"))
        # These servers disagree on whether a last assistant turn is continued, so none is sent.
        context = settings.context or DEFAULT_CONTEXT
        info = ModelInfo(label, context, thinks=None, can_think=True, prefills=False, details=base)
        key = os.environ.get("REFLEXION_API_KEY", "").strip()
        return cls(base, name, info, settings.timeout, {"Authorization": f"Bearer {key}"} if key else {})

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        body: dict[str, Any] = {
            "model": self._name,
            "messages": self._messages(request),
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self._takes_template_options:
            body[_TEMPLATE_OPTIONS] = {"enable_thinking": request.thinking}
        if request.constraint:
            schema = {"name": "reply", "schema": schema_of(request.constraint)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.stop:
            body["stop"] = request.stop[:_MAX_STOPS]
        usage: dict[str, int] = {}
        ending = computed = None
        async with contextlib.aclosing(self._lines("/chat/completions", body)) as lines:
            async for line in lines:
                label, _, data = line.partition(":")
                if label != "data" or data.strip() == "[DONE]":
                    continue
                part = json.loads(data)
                if "error" in part:
                    raise self._refusal(500, part["error"])
                usage = part.get("usage") or usage
                computed = part.get("timings", {}).get("prompt_n", computed)
                for choice in part.get("choices") or ():
                    delta = choice.get("delta") or {}
                    yield Chunk(delta.get("reasoning_content") or delta.get("reasoning") or "", thinking=True)
                    yield Chunk(delta.get("content") or "")
                    ending = choice.get("finish_reason") or ending
        if ending:
            yield Usage(
                usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0), ending == "length", computed
            )

    def _refusal(self, status: int, reason: object) -> Exception:
        if _TEMPLATE_OPTIONS not in str(reason):
            return super()._refusal(status, reason)
        self._takes_template_options = False  # they are no part of the standard API
        return PassingFault(f"the server at {self.url} cannot be told whether to think")
