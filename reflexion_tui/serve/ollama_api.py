"""Ollama's protocol: chat, generate, and what it tells of its models."""

import hashlib
import json
import time
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from reflexion_tui.backends.ollama_model import as_ollama_call
from reflexion_tui.core.model import DEFAULT_CONTEXT, Chunk, Usage
from reflexion_tui.serve.protocols import Body, Exchange, Json, Sampling, Tool, Turn, messages_of
from reflexion_tui.serve.service import ANY_JSON, Chat, Service

VERSION = "0.12.0"  # of the Ollama whose fields we speak; clients compare it to see what they may send
_DETAILS = {"format": "", "family": "reflexion", "parameter_size": "", "quantization_level": ""}


class _Options(Sampling):
    num_predict: Annotated[int, Field(lt=2**31)] = 0


class _Request(Body):
    model: str
    messages: list[Turn] = Field(default_factory=list)
    prompt: str = ""
    system: str = ""
    stream: bool = True
    format: Literal["", "json"] | Json = ""
    options: _Options = Field(default_factory=_Options)
    tools: list[Tool] = Field(default_factory=list)
    think: bool | str | None = None


class OllamaChat(Exchange):
    media_type = "application/x-ndjson"

    def __init__(self, data: Json) -> None:
        request = _Request.read(data)
        request.refuse("images", "raw", "suffix", "template", "context", "logprobs")
        self.streams, self._started = request.stream, time.monotonic_ns()
        self._first_piece_at = 0
        self.chat = Chat(
            request.model,
            messages_of(self._turns(request)),
            max_tokens=max(request.options.num_predict, 0),
            schema=ANY_JSON if request.format == "json" else request.format or None,
            tools=tuple(tool.described() for tool in request.tools),
            thinking=None if request.think is None else bool(request.think),
            **request.options.for_chat(),
        )

    def loaded(self) -> Json:
        """The reply to a request with no message, by which a client has a model loaded."""
        return self._part("", "", done=True, done_reason="load")

    def whole(self, text: str, thinking: str, usage: Usage) -> Json:
        now = time.monotonic_ns()
        writing = now - (self._first_piece_at or self._started)
        part = self._part(
            text,
            thinking,
            done=True,
            done_reason="length" if usage.cut_short else "stop",
            total_duration=now - self._started,
            load_duration=0,
            prompt_eval_count=usage.prompt_tokens,
            prompt_eval_duration=now - self._started - writing,
            eval_count=usage.reply_tokens,
            eval_duration=writing,
            id=self.served.id,
            reflexion=self.served.grounds,
        )
        if usage.calls and "message" in part:
            part["message"]["tool_calls"] = [as_ollama_call(call) for call in usage.calls]
        return part

    def piece(self, chunk: Chunk) -> str:
        self._first_piece_at = self._first_piece_at or time.monotonic_ns()
        text, thinking = ("", chunk.text) if chunk.thinking else (chunk.text, "")
        return self.framed(self._part(text, thinking, done=False, id=self.served.id))

    def end(self, usage: Usage) -> str:
        return self.framed(self.whole("", "", usage))

    def framed(self, part: Json) -> str:
        return json.dumps(part) + "\n"

    def _turns(self, request: _Request) -> list[Turn]:
        return request.messages

    def _said(self, text: str, thought: Json) -> Json:
        return {"message": {"role": "assistant", "content": text, **thought}}

    def _part(self, text: str, thinking: str, **more: object) -> Json:
        said = self._said(text, {"thinking": thinking} if thinking else {})
        return {"model": self.chat.name, "created_at": _now(), **said, **more}


class OllamaGenerate(OllamaChat):
    def _turns(self, request: _Request) -> list[Turn]:
        turns = [Turn(role="system", content=request.system), Turn(role="user", content=request.prompt)]
        return [turn for turn in turns if turn.content and request.prompt]

    def _said(self, text: str, thought: Json) -> Json:
        return {"response": text, **thought}


def _now() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def model(name: str) -> Json:
    digest = hashlib.sha256(name.encode()).hexdigest()
    return {
        "name": name,
        "model": name,
        "modified_at": _now(),
        "size": 0,
        "digest": digest,
        "details": _DETAILS,
    }


def show(service: Service, data: Json) -> Json:
    name = service.find(str(data.get("model") or data.get("name") or ""))
    loaded = service.runtime.models.loaded.get(service.runtime.settings.model or "")
    capabilities = ["completion"]
    if not service.job(name):
        capabilities += ["tools", "thinking"] if loaded and loaded.info.can_think else ["tools"]
    context = loaded.info.context if loaded else DEFAULT_CONTEXT
    return {
        "modelfile": "",
        "template": "",
        "modified_at": _now(),
        "details": _DETAILS,
        "model_info": {"general.architecture": "reflexion", "reflexion.context_length": context},
        "capabilities": capabilities,
    }
