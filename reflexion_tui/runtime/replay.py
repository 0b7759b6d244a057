"""A model that answers a request it has had before with the reply that it gave then."""

import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Sequence

from reflexion_tui.backends.cache import cache_folder
from reflexion_tui.core.errors import BadInput, PassingFault
from reflexion_tui.core.example import digest
from reflexion_tui.core.model import Chunk, Message, Model, ModelInfo, Request, Usage
from reflexion_tui.store.replies import Replies, StoredReply


def open_replies() -> Replies:
    """They lie beside the models, so that every workspace shares them."""
    return Replies(cache_folder().with_name("replies") / "replies.db")


def require_digest(info: ModelInfo) -> None:
    if not info.digest:
        raise BadInput(f"{info.name} has no digest to tell its replies from another model's; drop --replay")


class ReplayingModel:
    def __init__(self, model: Model, replies: Replies) -> None:
        self._model, self._replies, self.info = model, replies, model.info

    async def count(self, messages: Sequence[Message]) -> int:
        return await self._model.count(messages)

    def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        stored = self._replies.find(self._key(request), request.max_tokens)
        return self._replay(request, stored) if stored else self._record(request)

    async def close(self) -> None:
        await self._model.close()

    def _key(self, request: Request) -> str:
        # A guess changes only the speed, and a seed changes nothing in a greedy reply.
        seed = request.seed if request.temperature else 0
        decisive = dataclasses.replace(request, max_tokens=0, likely="", seed=seed)
        return digest(self.info.digest, self.info.name, *self.info.sampling, dataclasses.asdict(decisive))

    async def _replay(self, request: Request, stored: StoredReply) -> AsyncGenerator[Chunk | Usage, None]:
        for chunk in stored.chunks:
            yield chunk
        if not stored.usage:
            self._replies.forget(self._key(request), request.max_tokens)
            raise PassingFault("only the start of this reply was stored")
        yield stored.usage

    async def _record(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        """A reply that breaks off or is cancelled is not kept. One that its reader ends is."""
        chunks: list[Chunk] = []
        usage = None
        async with contextlib.aclosing(self._model.stream(request)) as stream:
            with contextlib.suppress(GeneratorExit):
                async for item in stream:
                    if isinstance(item, Usage):
                        usage = item
                    else:
                        chunks.append(item)
                    yield item
        self._replies.keep(self._key(request), request.max_tokens, StoredReply(chunks, usage))
