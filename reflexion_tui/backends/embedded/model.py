"""The embedded back end, as the loop sees it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from reflexion_tui.backends import gguf_file
from reflexion_tui.backends.embedded.process import ChildProcess
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import ModelFault, Overflow, PassingFault
from reflexion_tui.core.model import Chunk, Message, ModelInfo, Request, Usage


class EmbeddedModel:
    def __init__(self, path: Path, info: ModelInfo, settings: EngineSettings, parallel: int) -> None:
        gguf_file.check_parts(path)
        path = gguf_file.parts(path)[0]
        self.info = info
        self._order = {
            "do": "load",
            "path": str(path),
            "context": info.context,
            "parallel": parallel,
            "threads": settings.threads,
            "gpu_layers": settings.gpu_layers,
            "speculate": settings.speculate,
        }
        info.digest = gguf_file.fingerprint(path)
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
            except BaseException as error:
                await child.close()
                if isinstance(error, ModelFault) and not isinstance(error, PassingFault):
                    raise ModelFault(f"{error}; if the file is cut short, download it again") from None
                raise
            self.info.context, self.info.details = loaded["context"], loaded["details"]
            self.info.thinks |= loaded["thinks"]
            self._child = child
            return child

    async def count(self, messages: Sequence[Message]) -> int:
        child = await self.load()
        answer = await child.ask({"do": "count", "messages": [dataclasses.asdict(turn) for turn in messages]})
        return int(answer["tokens"])

    async def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        child = await self.load()
        async with contextlib.aclosing(
            child.answers({"do": "generate", **dataclasses.asdict(request)})
        ) as answers:
            async for answer in answers:
                if "overflow" in answer:
                    raise Overflow(f"a prompt of {answer['overflow']} tokens exceeds the context")
                if "usage" in answer:
                    yield Usage(*answer["usage"])
                    return
                yield Chunk(answer["text"])

    async def close(self) -> None:
        if self._child:
            await self._child.close()
