"""Servers with the OpenAI chat API: llama-server, vLLM, LM Studio."""

import contextlib
import json
import os
import re
from collections import defaultdict
from collections.abc import AsyncGenerator
from typing import Any, Self

import httpx

from reflexion_tui.backends.connection import CONNECT_SECONDS, without_login
from reflexion_tui.backends.schemas import schema_of
from reflexion_tui.backends.server import ServerModel
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import BadInput, ModelFault
from reflexion_tui.core.model import DEFAULT_CONTEXT, Chunk, ModelInfo, Request, ToolCall, ToolMessage, Usage

_MAX_STOPS = 4  # the API's limit; the loop cuts at the others
_NATURAL_ENDINGS = ("stop", "stop_sequence", "eos", "eos_token", "end_turn", "tool_calls")
_SMALLEST_CONTEXT = 256
_ABOUT_TEMPLATE_OPTIONS = re.compile(r"chat.?template|enable_thinking", re.IGNORECASE)


class _TemplateRefused(ModelFault):
    pass


def as_openai_call(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


class OpenAIModel(ServerModel):
    how_to_start = "start it, or correct --url"
    _takes_template_options = True

    @classmethod
    async def open(cls, name: str, label: str, address: str | None, settings: EngineSettings) -> Self:
        try:
            url = httpx.URL(address or "")
            if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
                raise ValueError
        except (httpx.InvalidURL, ValueError):
            raise BadInput(f"openai:{name} needs --url, such as http://127.0.0.1:8080/v1") from None
        base = str(url.copy_with(path=url.path.rstrip("/") or "/v1"))
        # These servers disagree on whether a last assistant turn is continued, so none is sent.
        info = ModelInfo(
            label, DEFAULT_CONTEXT, thinks=None, can_think=True, prefills=False, details=without_login(base)
        )
        key = os.environ.get("REFLEXION_API_KEY", "").strip()
        model = cls(base, name, info, settings.timeout, {"Authorization": f"Bearer {key}"} if key else {})
        info.context = settings.context or await model._served_context() or DEFAULT_CONTEXT
        return model

    async def _served_context(self) -> int | None:
        """vLLM and llama-server list it. What is wrong with a server shows at the first prompt."""
        with contextlib.suppress(httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            listed = (await self._http.get("/models", timeout=CONNECT_SECONDS)).json()["data"]
            [entry] = [each for each in listed if each["id"] == self._name] or listed
            return max(int(entry.get("max_model_len") or entry["meta"]["n_ctx"]), 0)
        return None

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        if self._takes_template_options:
            options = {"chat_template_kwargs": {"enable_thinking": request.thinking}}
            try:
                async with contextlib.aclosing(self._streamed(self._body(request) | options)) as reply:
                    async for item in reply:
                        yield item
                return
            except _TemplateRefused:
                self._takes_template_options = False  # they are no part of the standard API
        async with contextlib.aclosing(self._streamed(self._body(request))) as reply:
            async for item in reply:
                yield item

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._name,
            "messages": self._messages(request),
            **dict(request.sampling),
            "temperature": request.temperature,
            "seed": request.seed,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.max_tokens:
            body["max_tokens"] = request.max_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.must_call:
            body["tool_choice"] = "required"
        if request.constraint:
            schema = {"name": "reply", "schema": schema_of(request.constraint)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.stop:
            body["stop"] = request.stop[:_MAX_STOPS]
        return body

    async def _streamed(self, body: dict[str, Any]) -> AsyncGenerator[Chunk | Usage, None]:
        usage: dict[str, int] = {}
        calls: dict[int, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": "", "id": ""})
        ending = computed = None
        async with contextlib.aclosing(self._lines("/chat/completions", body)) as lines:
            async for line in lines:
                label, _, data = line.partition(":")
                if label != "data" or data.strip() == "[DONE]":
                    continue
                part = json.loads(data)
                if part.get("error"):
                    raise self._refusal(500, part["error"])
                usage = part.get("usage") or usage
                computed = (part.get("timings") or {}).get("prompt_n", computed)
                for choice in part.get("choices") or ():
                    delta = choice.get("delta") or {}
                    yield Chunk(delta.get("reasoning_content") or delta.get("reasoning") or "", thinking=True)
                    yield Chunk(delta.get("content") or "")
                    for place, piece in enumerate(delta.get("tool_calls") or ()):
                        call, function = calls[piece.get("index", place)], piece.get("function") or {}
                        call["id"] = piece.get("id") or call["id"]
                        call["name"] = function.get("name") or call["name"]
                        call["arguments"] += function.get("arguments") or ""
                    ending = choice.get("finish_reason") or ending
        if ending:
            prompt, reply = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
            made = tuple(ToolCall(**call) for call in calls.values())
            yield Usage(prompt, reply, ending not in _NATURAL_ENDINGS, computed, made)

    def _tool_fields(self, turn: ToolMessage) -> dict[str, Any]:
        if turn.role == "tool":
            return {"tool_call_id": turn.calls[0].id}
        return {"tool_calls": [as_openai_call(call) for call in turn.calls]}

    def _was_truncated(self, request: Request, prompt_tokens: int) -> bool:
        """The server's context may be smaller than we take it for, but a word takes at least a token."""
        words = sum(len(re.findall(r"(?<!\S)\S{3}", turn.content)) for turn in request.messages)
        return prompt_tokens == self.info.context or _SMALLEST_CONTEXT <= prompt_tokens < words

    def _refusal(self, status: int, reason: object) -> Exception:
        refusal = super()._refusal(status, reason)
        is_about_template = isinstance(refusal, ModelFault) and _ABOUT_TEMPLATE_OPTIONS.search(str(reason))
        return _TemplateRefused(str(refusal)) if is_about_template else refusal
