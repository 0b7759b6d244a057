"""OpenAI's protocol: chat completions, and the list of models."""

import json
from typing import Annotated, Literal

from pydantic import Field

from reflexion_tui.backends.openai import as_openai_call
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.model import Chunk, Usage
from reflexion_tui.serve.protocols import Body, Exchange, Json, Sampling, Tool, Turn, messages_of
from reflexion_tui.serve.service import ANY_JSON, Chat

_Limit = Annotated[int, Field(ge=-1, lt=2**31)]


class _Schema(Body):
    given: Json = Field(alias="schema")


class _Format(Body):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _Schema | None = None


class _Request(Sampling):
    model: str
    messages: list[Turn]
    stream: bool = False
    stream_options: Json = Field(default_factory=dict)
    max_tokens: _Limit = 0
    max_completion_tokens: _Limit = 0
    n: Literal[1] = 1
    response_format: _Format = Field(default_factory=_Format)
    tools: list[Tool] = Field(default_factory=list)
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    reasoning_effort: str = ""

    def offered(self) -> list[Tool]:
        """To name a tool is to require it, and offer no other."""
        choice = self.tool_choice
        if isinstance(choice, Tool):
            return [tool for tool in self.tools if tool.function.name == choice.function.name]
        return [] if choice == "none" else self.tools

    def wanted_schema(self) -> Json | None:
        form = self.response_format
        if form.type != "json_schema":
            return ANY_JSON if form.type == "json_object" else None
        if not form.json_schema:
            raise BadInput("response_format.json_schema is missing")
        return form.json_schema.given


class Completion(Exchange):
    media_type = "text/event-stream"

    def __init__(self, data: Json) -> None:
        self._request = request = _Request.read(data)
        request.refuse("logprobs", "logit_bias", "audio", "functions", "web_search_options")
        self.streams, self._has_begun = request.stream, False
        self.chat = Chat(
            request.model,
            messages_of(request.messages),
            max_tokens=max(request.max_completion_tokens or request.max_tokens, 0),
            schema=request.wanted_schema(),
            tools=tuple(tool.described() for tool in request.offered()),
            must_call=request.tool_choice not in ("auto", "none"),
            thinking=request.reasoning_effort != "none" if request.reasoning_effort else None,
            **request.for_chat(),
        )
        if self.chat.must_call and not self.chat.tools:
            raise BadInput("tool_choice asks for a tool that is not in `tools`")

    def whole(self, text: str, thinking: str, usage: Usage) -> Json:
        message: Json = {"role": "assistant", "content": text or (None if usage.calls else "")}
        if thinking:
            message["reasoning_content"] = thinking
        if usage.calls:
            message["tool_calls"] = [as_openai_call(call) for call in usage.calls]
        choice = {"index": 0, "message": message, "finish_reason": _ending(usage)}
        return self._part("chat.completion", [choice], usage=_counts(usage), reflexion=self.served.grounds)

    def piece(self, chunk: Chunk) -> str:
        return self._delta({"reasoning_content" if chunk.thinking else "content": chunk.text})

    def end(self, usage: Usage) -> str:
        calls = [{"index": place, **as_openai_call(call)} for place, call in enumerate(usage.calls)]
        text = self._delta({"tool_calls": calls}) if calls else ""
        text += self._delta({}, _ending(usage), reflexion=self.served.grounds)
        if self._request.stream_options.get("include_usage"):
            text += self.framed(self._part("chat.completion.chunk", [], usage=_counts(usage)))
        return f"{text}data: [DONE]\n\n"

    def framed(self, part: Json) -> str:
        return f"data: {json.dumps(part)}\n\n"

    def _delta(self, delta: Json, ending: str | None = None, **more: Json) -> str:
        role, self._has_begun = {} if self._has_begun else {"role": "assistant"}, True
        choice = {"index": 0, "delta": role | delta, "finish_reason": ending}
        return self.framed(self._part("chat.completion.chunk", [choice], **more))

    def _part(self, kind: str, choices: list[Json], **more: Json) -> Json:
        about = {"id": self.served.id, "object": kind, "created": int(self.served.time)}
        return {**about, "model": self.chat.name, "choices": choices, **more}


def _ending(usage: Usage) -> str:
    return "length" if usage.cut_short else "tool_calls" if usage.calls else "stop"


def _counts(usage: Usage) -> Json:
    prompt, reply = usage.prompt_tokens, usage.reply_tokens
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}


def model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "reflexion"}


def error(message: str, status: int, code: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
