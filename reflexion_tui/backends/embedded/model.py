"""The embedded back end, as the loop sees it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reflexion_tui.backends import cache, gguf_file, hardware
from reflexion_tui.backends.embedded.process import INSTALL_COMMAND, ChildProcess
from reflexion_tui.backends.embedded.tool_calls import in_words, with_calls
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import ModelRefusal, Overflow, Refusal
from reflexion_tui.core.model import Chunk, Markers, Message, ModelInfo, Request, Usage


class EmbeddedModel:
    def __init__(
        self,
        path: Path,
        info: ModelInfo,
        settings: EngineSettings,
        parallel: int,
        sampling: Mapping[str, float] | None = None,
    ) -> None:
        gguf_file.check_parts(path)
        path = gguf_file.parts(path)[0]
        self.info = info
        self._order = {
            "do": "load",
            "path": str(path),
            "prefixes": str(cache.cache_folder().with_name("prefixes")),
            "context": info.context,
            "context_is_fixed": settings.context is not None,
            "sampling": dict(sampling or {}),
            "parallel": parallel,
            "threads": settings.threads,
            "gpu_layers": settings.gpu_layers,
            "speculate": settings.speculate,
        }
        info.digest, info.sampling = gguf_file.fingerprint(path), tuple(sorted((sampling or {}).items()))
        self._child: ChildProcess | None = None
        self._loading = asyncio.Lock()

    async def load(self) -> ChildProcess:
        """Start the child, or start it again after a crash."""
        async with self._loading:
            if self._child and self._child.alive:
                return self._child
            child = await ChildProcess.start()
            try:
                loaded = await child.ask(self._order)
            except BaseException:
                await child.close()
                raise
            self._note(loaded)
            wanted_gpu = loaded["device"] == "CPU" and self._order["gpu_layers"] != 0
            if wanted_gpu and (builds := await asyncio.to_thread(hardware.gpu_builds)):
                self.info.idle_gpu = f"llama.cpp cannot use {builds[0].device}: run `{INSTALL_COMMAND}`"
            self._child = child
            return child

    def _note(self, facts: dict[str, Any]) -> None:
        info = self.info
        info.context, info.temperature = facts["context"], facts["temperature"]
        info.can_think = facts["can_think"]
        info.markers = Markers(**facts["markers"]) if facts["markers"] else None
        info.device, info.details = facts["device"], facts["details"]

    async def count(self, messages: Sequence[Message]) -> int:
        child = await self.load()
        answer = await child.ask({"do": "count", "messages": [dataclasses.asdict(turn) for turn in messages]})
        return int(answer["tokens"])

    def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        reply = self._reply(in_words(request))
        return with_calls(reply, request) if request.tools and not request.thinking else reply

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        child = await self.load()
        order = {"do": "generate", **dataclasses.asdict(request)}
        async with contextlib.aclosing(child.answers(order)) as answers:
            async for answer in answers:
                if "overflow" in answer:
                    raise Overflow(f"a prompt of {answer['overflow']} tokens exceeds the context")
                if "refused" in answer:
                    raise (ModelRefusal if answer.get("by_the_model") else Refusal)(answer["refused"])
                if "usage" in answer:
                    yield Usage(*answer["usage"])
                    return
                yield Chunk(answer.get("text", ""), read=answer.get("read", 0))

    async def close(self) -> None:
        if self._child:
            await self._child.close()
