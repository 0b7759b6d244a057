"""The embedded engine alone: against the same build's own chat call, its cache, and its memory."""

import argparse
import asyncio
import itertools
import time
from pathlib import Path

import gguf
import llama_cpp
import psutil

from benchmarks.common import fresh_runtime, play, report, seconds
from reflexion_tui.agent.actors.stepwise import Observation
from reflexion_tui.backends.embedded.cores import default_threads
from reflexion_tui.core.events import Replied
from reflexion_tui.core.model import Message, Model, Request, Usage
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading.load import load_tasks

_SAMPLES, _REPLY = 4, 48


class Corridor:
    """A game that lasts as long as it is allowed to."""

    def __init__(self) -> None:
        self._doors = itertools.count(1)

    def reset(self) -> Observation:
        return self.step("")

    def step(self, action: str) -> Observation:
        return Observation(f"You reach door {next(self._doors)}.", actions=("go on",))


async def ask(model: Model, text: str, max_tokens: int, seed: int = 0) -> Usage:
    items = [item async for item in model.stream(Request((Message("user", text),), max_tokens, 0.8, seed))]
    assert isinstance(items[-1], Usage)
    return items[-1]


def _kv_bytes(path: Path, cells: int) -> int:
    fields = {name.partition(".")[2]: field for name, field in gguf.GGUFReader(path).fields.items()}
    layers, width, heads, kv_heads = (
        int(fields[name].contents())
        for name in ("block_count", "embedding_length", "attention.head_count", "attention.head_count_kv")
    )
    return cells * layers * (width // heads * kv_heads) * 2 * 2  # keys and values, 16 bits each


async def main(path: Path, prompt: str) -> None:
    threads = default_threads()
    llama = llama_cpp.Llama(str(path), n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False)
    messages = [{"role": "user", "content": prompt}]
    llama.create_chat_completion([{"role": "user", "content": "Hello."}], max_tokens=1)
    theirs = seconds(
        lambda: [
            llama.create_chat_completion(messages, max_tokens=_REPLY, temperature=0.8, seed=n)
            for n in range(_SAMPLES)
        ]
    )
    llama.close()

    async with fresh_runtime(model=str(path), parallel=_SAMPLES, max_trials=1) as runtime:
        model = await runtime.load_models()
        await ask(model, "Hello.", 1)
        started = time.perf_counter()
        await asyncio.gather(*(ask(model, prompt, _REPLY, seed) for seed in range(_SAMPLES)))
        report(
            f"{_SAMPLES} samples, against `create_chat_completion` on the same build",
            f"{theirs / (time.perf_counter() - started):.1f} times faster",
        )

        runtime.consent.trusting = True
        task = parse_task(
            {"id": "corridor", "game": "benchmarks.engine.Corridor", "max_steps": 15}, "the benchmark"
        )
        replies = [event async for event in play(runtime, [task]) if isinstance(event, Replied)]
        computed = sum(reply.computed_tokens or 0 for reply in replies)
        report(
            f"Prompt tokens computed in a {len(replies)}-step ReAct trial",
            f"{computed / replies[-1].prompt_tokens:.2f} times the distinct ones",
        )

        child = max(each.memory_info().rss for each in psutil.Process().children())
        beyond = child - path.stat().st_size - _kv_bytes(path, model.info.context)
        report("The model's process, beyond the file and the KV cache", f"{beyond / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("tasks", help="the first one's prompt is sampled from")
    args = parser.parse_args()
    asyncio.run(main(args.gguf.absolute(), load_tasks([args.tasks], 1)[0].prompt))
