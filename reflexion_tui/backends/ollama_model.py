"""A model on a local Ollama server."""

import ast
import asyncio
import contextlib
import dataclasses
import json
import os
import re
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Sequence
from typing import Any, Self

import httpx

from reflexion_tui.backends import hardware
from reflexion_tui.backends.connection import CONNECT_SECONDS
from reflexion_tui.backends.ollama import HOW_TO_START, describe, entry_for, host, missing, shown_host
from reflexion_tui.backends.ollama_template import OllamaTemplate
from reflexion_tui.backends.schemas import schema_of
from reflexion_tui.backends.server import ServerModel
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import Fault, Refusal
from reflexion_tui.core.model import (
    DEFAULT_CONTEXT,
    Chunk,
    Message,
    ModelInfo,
    Request,
    ToolCall,
    ToolMessage,
    Usage,
)

_REPEAT_LIMIT = 25  # Ollama ends a stream without `done` after about 30 identical tokens


class Modelfile:
    """What the model's maker or its user has set. A request replaces each setting that it names."""

    def __init__(self, shown: dict[str, Any]) -> None:
        self.system: str = shown.get("system") or ""
        self.messages = [Message(each["role"], each["content"]) for each in shown.get("messages") or ()]
        self.parameters: dict[str, list[Any]] = defaultdict(list)
        for name, value in re.findall(r"(?m)^(\w+) +(\S.*)", shown.get("parameters") or ""):
            with contextlib.suppress(ValueError, SyntaxError):
                self.parameters[name].append(ast.literal_eval(value))  # Go writes them as Python does

    def size(self, name: str) -> int | None:
        """Zero and less stand for no limit."""
        return next((int(each) for each in self.parameters[name] if each > 0), None)


def _context_of_environment() -> int:
    given = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip(" \"'")
    return int(given) if given.isdecimal() else 0


def as_ollama_call(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = dict(json.loads(call.arguments or "{}"))
    except (ValueError, TypeError):
        raise Refusal(f"the arguments in a call of {call.name} are not a JSON object") from None
    return {"id": call.id, "function": {"name": call.name, "arguments": arguments}}


class OllamaModel(ServerModel):
    how_to_start = HOW_TO_START

    def __init__(self, name: str, label: str, settings: EngineSettings, shown: dict[str, Any]) -> None:
        self._modelfile, self._template = Modelfile(shown), OllamaTemplate.of(shown)
        facts = shown.get("model_info") or {}
        trained = [size for key, size in facts.items() if key.endswith(".context_length")]
        context = settings.context or self._modelfile.size("num_ctx") or _context_of_environment()
        can_think = "thinking" in (shown.get("capabilities") or ())
        info = ModelInfo(
            name=label,
            context=min([context or DEFAULT_CONTEXT, *trained]),
            digest=shown["digest"][:16],
            thinks=None if "<think>" in self._template.source and not can_think else False,
            can_think=can_think,
            prefills=self._template.takes_opening,
            temperature=next(map(float, self._modelfile.parameters["temperature"]), None),
            details=f"Ollama at {shown_host()}",
        )
        if self._template.is_bare:
            info.details += (
                "; it shows no chat template, so if replies are poor, add a TEMPLATE to its Modelfile"
            )
        super().__init__(host(), name, info, settings.timeout, {})
        # The same in every request, since any change reloads the model.
        self._options: dict[str, float] = {"num_ctx": info.context}
        if settings.threads:
            self._options["num_thread"] = settings.threads
        if not self._modelfile.parameters["repeat_penalty"]:
            self._options["repeat_penalty"] = 1.0  # Ollama's own default harms code, which repeats itself
        self._think_off: bool | str = False
        self._think_on: bool | str = True
        if facts.get("general.architecture") in ("gptoss", "gpt-oss"):  # it takes only levels
            info.thinks, self._think_off, self._think_on = True, "low", "medium"

    @classmethod
    async def open(cls, name: str, label: str, settings: EngineSettings) -> Self:
        return cls(name, label, settings, await describe(name, min(settings.timeout, 30)))

    async def count(self, messages: Sequence[Message]) -> int:
        system = [Message("system", self._modelfile.system)] if self._modelfile.system else []
        return await super().count([*system, *self._modelfile.messages, *messages])

    def _body(self, request: Request) -> tuple[str, dict[str, Any]]:
        """The route, and what is sent there."""
        if request.must_call:
            raise Refusal("Ollama cannot be made to call a tool; leave tool_choice at auto")
        most = request.max_tokens or self.info.context
        options = {
            **self._options,
            **dict(request.sampling),
            "num_predict": min(most, self._modelfile.size("num_predict") or most),
            "temperature": request.temperature,
            "seed": request.seed,
        }
        turns = self._messages(request)
        if self._modelfile.system and turns[0]["role"] == "system":
            turns[0]["content"] = f"{self._modelfile.system}\n\n{turns[0]['content']}"
        path, conversation = self._template.conversation(turns)
        body = {
            "model": self._name,
            **conversation,
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": options,
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if self.info.can_think:
            body["think"] = self._think_on if request.thinking else self._think_off
        if request.constraint:
            body["format"] = schema_of(request.constraint)
        elif request.stop:
            body["options"] = {**options, "stop": [*request.stop, *self._modelfile.parameters["stop"]]}
        return path, body

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        recent: deque[str] = deque(maxlen=_REPEAT_LIMIT)
        calls: list[ToolCall] = []
        async with contextlib.aclosing(self._lines(*self._body(request))) as lines:
            async for line in lines:
                part = json.loads(line)
                if "error" in part:
                    raise self._refusal(500, part["error"])
                message = part.get("message") or {"content": part.get("response")}
                recent.append(str(message.get("content") or message.get("thinking") or "").strip())
                yield Chunk(message.get("thinking") or "", thinking=True)
                yield Chunk(message.get("content") or "")
                for call in message.get("tool_calls") or ():
                    name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
                    calls.append(ToolCall(name, json.dumps(arguments), call.get("id") or ""))
                if part.get("done"):
                    await self._note_device()
                    yield dataclasses.replace(self._usage(part), calls=tuple(calls))
        if len(recent) == _REPEAT_LIMIT and len(set(recent)) == 1:
            # The server is well, so the other tasks go on; and the same request would end the same way.
            raise Fault(f"{self.info.name} repeated one token until Ollama broke off its reply")

    def _usage(self, last_part: dict[str, Any]) -> Usage:
        prompt, reply = last_part.get("prompt_eval_count", 0), last_part.get("eval_count", 0)
        # A server that ignores `shift` goes on past its context, and forgets half of the prompt.
        overran = prompt + reply > self.info.context + 1
        return Usage(prompt, reply, cut_short=overran or last_part.get("done_reason", "stop") != "stop")

    def _tool_fields(self, turn: ToolMessage) -> dict[str, Any]:
        if turn.role == "tool":
            return {"tool_name": turn.calls[0].name, "tool_call_id": turn.calls[0].id}
        return {"tool_calls": [as_ollama_call(call) for call in turn.calls]}

    def _was_truncated(self, request: Request, prompt_tokens: int) -> bool:
        return prompt_tokens >= self.info.context - 1

    async def _note_device(self) -> None:
        if not self.info.device:
            self.info.device = await self._device()
            gpu_builds = await asyncio.to_thread(hardware.gpu_builds) if self.info.device == "CPU" else []
            if gpu_builds:
                self.info.idle_gpu = "Ollama leaves the GPU idle: update its driver, and see Ollama's log"

    async def _device(self) -> str:
        """Known only once the model is loaded."""
        with contextlib.suppress(httpx.HTTPError, ValueError, LookupError, TypeError, ArithmeticError):
            loaded = (await self._http.get("/api/ps", timeout=CONNECT_SECONDS)).json()["models"]
            entry = entry_for(self._name, loaded)
            share = entry["size_vram"] / entry["size"]
            if share == 0:
                return "CPU"
            return "GPU" if share == 1 else f"GPU ({share:.0%} of the model)"
        return "unknown device"

    def _refusal(self, status: int, reason: object) -> Exception:
        return missing(self._name) if status == httpx.codes.NOT_FOUND else super()._refusal(status, reason)
