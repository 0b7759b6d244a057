"""A model on a local Ollama server."""

import asyncio
import contextlib
import json
import re
from collections import deque
from collections.abc import AsyncGenerator
from typing import Any, Self

import httpx

from reflexion_tui.backends import hardware
from reflexion_tui.backends.ollama import HOW_TO_START, describe, entry_for, host, missing
from reflexion_tui.backends.schemas import schema_of
from reflexion_tui.backends.server import CONNECT_SECONDS, ServerModel
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.model import DEFAULT_CONTEXT, Chunk, ModelInfo, Request, Usage

_REPEAT_LIMIT = 25  # Ollama ends a stream without `done` after about 30 identical tokens


class OllamaModel(ServerModel):
    how_to_start = HOW_TO_START
    _options: dict[str, float]
    _think_off: bool | str = False
    _think_on: bool | str = True
    _closed_template = ""  # the server's, if it ends every turn that it is given

    @classmethod
    async def open(cls, name: str, label: str, settings: EngineSettings) -> Self:
        shown = await describe(name, min(settings.timeout, 30))
        facts, template = shown.get("model_info") or {}, shown.get("template") or ""
        trained = [size for key, size in facts.items() if key.endswith(".context_length")]
        parameters = dict(re.findall(r"(?m)^(\w+)\s+(\S+)", shown.get("parameters") or ""))
        continues = bool(re.search(r"\$last|\.Response", template))
        can_think = "thinking" in (shown.get("capabilities") or ())
        info = ModelInfo(
            name=label,
            context=min([settings.context or DEFAULT_CONTEXT, *trained]),
            digest=shown["digest"][:16],
            thinks=None if "<think>" in template and not can_think else False,
            can_think=can_think,
            prefills=continues or "range .Messages" in template,
            temperature=float(parameters["temperature"]) if "temperature" in parameters else None,
            details=f"Ollama at {host()}",
        )
        if template.strip() == "{{ .Prompt }}" and "RENDERER" not in shown.get("modelfile", ""):
            info.details += (
                "; it shows no chat template, so if replies are poor, add a TEMPLATE to its Modelfile"
            )
        model = cls(host(), name, info, settings.timeout, {})
        model._closed_template = "" if continues else template
        # The same in every request, since any change reloads the model.
        model._options = {"num_ctx": info.context}
        if settings.threads:
            model._options["num_thread"] = settings.threads
        if "repeat_penalty" not in parameters:
            model._options["repeat_penalty"] = 1.0  # Ollama's own default harms code, which repeats itself
        if facts.get("general.architecture") in ("gptoss", "gpt-oss"):  # it takes only levels
            info.thinks, model._think_off, model._think_on = True, "low", "medium"
        return model

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        options = {
            **self._options,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        path, conversation = self._conversation(request)
        body = {
            "model": self._name,
            **conversation,
            "stream": True,
            "truncate": False,
            "shift": False,
            "keep_alive": "30m",
            "options": options,
        }
        if self.info.can_think:
            body["think"] = self._think_on if request.thinking else self._think_off
        if request.constraint:
            body["format"] = schema_of(request.constraint)
        elif request.stop:
            body["options"] = {**options, "stop": request.stop}
        recent: deque[str] = deque(maxlen=_REPEAT_LIMIT)
        async with contextlib.aclosing(self._lines(path, body)) as lines:
            async for line in lines:
                part = json.loads(line)
                if "error" in part:
                    raise self._refusal(500, part["error"])
                message = part.get("message") or {"content": part.get("response")}
                recent.append(str(message.get("content") or message.get("thinking") or "").strip())
                yield Chunk(message.get("thinking") or "", thinking=True)
                yield Chunk(message.get("content") or "")
                if part.get("done"):
                    await self._note_device()
                    cut_short = part.get("done_reason") == "length"
                    yield Usage(part.get("prompt_eval_count", 0), part.get("eval_count", 0), cut_short)
        if len(recent) == _REPEAT_LIMIT and len(set(recent)) == 1:
            # The server is well, so the other tasks go on; and the same request would end the same way.
            raise Fault(f"{self.info.name} repeated one token until Ollama broke off its reply")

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
            return "CPU" if share == 0 else "GPU" if share == 1 else f"GPU ({share:.0%} of the model)"
        return "unknown device"

    def _conversation(self, request: Request) -> tuple[str, dict[str, Any]]:
        """The route, and the prompt in its form."""
        turns = self._messages(request)
        if not self._closed_template or turns[-1]["role"] != "assistant":
            return "/api/chat", {"messages": turns}
        *earlier, opening = (turn["content"] for turn in turns)
        if [turn["role"] for turn in turns[:-1]] != ["system", "user"]:
            return "/api/chat", {"messages": turns[:-1]}
        # Only this route takes a template, and so a reply's opening after it; but it takes just one turn.
        literal = json.dumps(opening, ensure_ascii=False)
        template = self._closed_template + "{{ " + literal + " }}"
        return "/api/generate", {"system": earlier[0], "prompt": earlier[1], "template": template}

    def _refusal(self, status: int, reason: object) -> Exception:
        return missing(self._name) if status == httpx.codes.NOT_FOUND else super()._refusal(status, reason)
