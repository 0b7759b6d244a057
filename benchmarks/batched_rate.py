"""How near some work comes to the rate of llama.cpp alone, timed as `llama-batched-bench` does it."""

import contextlib
import functools
import time
from collections.abc import AsyncGenerator

from reflexion_tui.backends.embedded import native
from reflexion_tui.core.model import Chunk, Model, Request, Usage

_SEQUENCES, _PROMPT, _REPLY = 4, 256, 48


@functools.cache
def seconds_a_token(gguf: str) -> tuple[float, float]:
    """For reading four prompts, and for writing their replies together, with nothing sampled."""
    native.start()
    weights = native.Weights(gguf, gpu_layers=-1)
    context = native.Context(weights, _SEQUENCES * 2 * _PROMPT, _SEQUENCES, _PROMPT, threads=None)

    def timed(batches: list[list[native.BatchToken]]) -> float:
        started = time.perf_counter()
        for batch in batches:
            context.decode(batch)
        context.logits(-1)  # waits for a GPU
        return (time.perf_counter() - started) / sum(map(len, batches))

    def token(sequence: int, place: int) -> native.BatchToken:
        return native.BatchToken(sequence, place, 1000 + place, is_sampled_from=place >= _PROMPT - 1)

    sequences, reply = range(_SEQUENCES), range(_PROMPT, _PROMPT + _REPLY)
    reading = timed([[token(each, place) for place in range(_PROMPT)] for each in sequences])
    writing = timed([[token(each, place) for each in sequences] for place in reply])
    context.free()
    weights.free()
    return reading, writing


class Meter:
    """Counts the tokens that a model reads and writes from now on."""

    def __init__(self, model: Model) -> None:
        self.read = self.written = 0
        self._stream = model.stream
        model.stream = self._counting  # type: ignore[method-assign]

    async def _counting(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        async with contextlib.aclosing(self._stream(request)) as items:
            async for item in items:
                if isinstance(item, Usage):
                    self.read += item.computed_tokens or 0
                    self.written += item.reply_tokens
                yield item


def nearness(gguf: str, read: int, written: int, seconds: float) -> str:
    reading, writing = seconds_a_token(gguf)
    return (
        f"{(read * reading + written * writing) / seconds:.0%} of llama.cpp's rate for {read:,} tokens read "
        f"at {1 / reading:.0f} a second, and {written:,} written at {1 / writing:.0f}"
    )
