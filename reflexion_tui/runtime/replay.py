"""A model that answers a request it has had before with the reply that it gave then."""

import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.backends.cache import cache_folder
from reflexion_tui.core.errors import BadInput, PassingFault
from reflexion_tui.core.example import digest
from reflexion_tui.core.model import Chunk, Message, Model, ModelInfo, Request, Usage
from reflexion_tui.store.key_values import KeyValueStore, KeyValueTable


@contextlib.contextmanager
def shared_replies() -> Iterator[KeyValueTable]:
    """They lie beside the models, so that every workspace shares them. Deleting them loses only time."""
    with contextlib.closing(KeyValueStore(cache_folder().with_name("replies") / "cache.db")) as store:
        yield store.table("", "replies")


def require_digest(info: ModelInfo) -> None:
    if not info.digest:
        raise BadInput(f"{info.name} has no digest to tell its replies from another model's; drop --replay")


class _Reply(NamedTuple):
    chunks: list[Chunk]
    usage: Usage | None  # none if its reader had heard enough before it ended


class ReplayingModel:
    def __init__(self, model: Model, replies: KeyValueTable) -> None:
        self._model, self._replies, self.info = model, replies, model.info

    async def count(self, messages: Sequence[Message]) -> int:
        return await self._model.count(messages)

    def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        stored = self._find(request)
        return self._replay(request, stored) if stored else self._record(request)

    async def close(self) -> None:
        await self._model.close()

    def _find(self, request: Request) -> _Reply | None:
        """A reply that ended by itself would have been the same under any limit that it fits."""
        for key, (chunks, usage) in self._replies.items(self._digest(request)):
            reply = _Reply([Chunk(*chunk) for chunk in chunks], usage and Usage(*usage))
            fits = reply.usage and not reply.usage.cut_short and reply.usage.reply_tokens < request.max_tokens
            if fits or key == self._key(request):
                return reply
        return None

    def _key(self, request: Request) -> str:
        return f"{self._digest(request)} {request.max_tokens}"

    def _digest(self, request: Request) -> str:
        # A guess changes only the speed, and a seed changes nothing in a greedy reply.
        seed = request.seed if request.temperature else 0
        decisive = dataclasses.asdict(dataclasses.replace(request, max_tokens=0, likely="", seed=seed))
        for name in ("sampling", "tools", "must_call"):  # only served requests set them, and none is stored
            del decisive[name]
        del decisive["saves_instructions"]  # it changes only the speed
        return digest(self.info.digest, self.info.name, *self.info.sampling, decisive)

    async def _replay(self, request: Request, stored: _Reply) -> AsyncGenerator[Chunk | Usage, None]:
        for chunk in stored.chunks:
            yield chunk
        if not stored.usage:
            self._replies.remove(self._key(request))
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
                    elif not item.read:
                        chunks.append(item)
                    yield item
        counts = usage and (usage.prompt_tokens, usage.reply_tokens, usage.cut_short)
        self._replies.put(self._key(request), [[(each.text, each.thinking) for each in chunks], counts])
