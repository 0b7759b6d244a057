"""What `reflexion serve` adds to a request, and how it bears many clients and a long life. It needs no model.

The real command runs in a process of its own, with `--url` naming a back end that answers at once.
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import socket
import statistics
import string
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from benchmarks.common import report
from reflexion_tui.backends import embedding

LESSONS, EXAMPLES, CLIENTS, ROUNDS, REQUESTS, TIMED = 1000, 200, 64, 5, 10_000, 300
_RANDOM = random.Random(0)
_WORDS = ["".join(_RANDOM.choices(string.ascii_lowercase, k=_RANDOM.randint(3, 9))) for _ in range(3000)]


def _sentence() -> str:
    return " ".join(_RANDOM.choices(_WORDS, k=8))


def _notebook(examples: int) -> tuple[str, list[str]]:
    """All lessons are under one tag, which is the worst case. Every second is a learned one."""
    topics = [_sentence() for _ in range(LESSONS)]
    lessons = "".join(
        f"- The answer must {topic}.\n" + f"  - Went wrong: {_sentence()}\n  - From: t, trial 1\n" * (n % 2)
        for n, topic in enumerate(topics)
    )
    rows = "".join(f"| {_sentence()} | {_sentence()} |\n" for _ in range(examples))
    table = f"\n<!-- examples -->\n| input | answer |\n|---|---|\n{rows}" if rows else ""
    return f"## Tag: all\n\n{lessons}{table}", topics


class BackEnd:
    """It speaks as llama-server does. Its reply is the last number in the prompt, which is the request's."""

    def __init__(self) -> None:
        self.seconds = 0.0  # that a reply takes
        self.at_once = self.most_at_once = 0

    async def complete(self, request: Request) -> Response:
        number = re.findall(r"#\d+", (await request.json())["messages"][-1]["content"])[-1]
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        await asyncio.sleep(self.seconds)
        self.at_once -= 1
        choices = ({"delta": {"content": number}}, {"finish_reason": "stop"})
        events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
        return Response(f"{events}data: [DONE]\n\n", media_type="text/event-stream")

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = Starlette(routes=[Route("/v1/chat/completions", self.complete, methods=["POST"])])
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_keep_alive=600))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = True
            await serving


@dataclass
class Bench:
    back_end: BackEnd
    direct_url: str
    url: str
    http: httpx.AsyncClient
    process: psutil.Process
    notebook: Path
    topics: list[str]

    def request(self, number: int) -> str:
        """It is new, and half of its words are those of one lesson."""
        return f"{' '.join(_RANDOM.choice(self.topics).split()[:4] + _RANDOM.choices(_WORDS, k=4))} #{number}"

    async def ask(self, text: str, url: str = "") -> httpx.Response:
        body = {"model": "all", "messages": [{"role": "user", "content": text}]}
        return (await self.http.post(f"{url or self.url}/chat/completions", json=body)).raise_for_status()

    async def feedback(self, **body: Any) -> None:
        (await self.http.post(f"{self.url}/feedback", json=body)).raise_for_status()


@contextlib.asynccontextmanager
async def serving(examples: int = 0) -> AsyncIterator[Bench]:
    back_end, (text, topics) = BackEnd(), _notebook(examples)
    async with back_end.listening() as direct, httpx.AsyncClient(trust_env=False, timeout=120) as http:
        with tempfile.TemporaryDirectory() as folder:
            (notebook := Path(folder, "notebook.md")).write_text(text)
            words = ("-m", "reflexion_tui", "serve", "--port", "0", "--model", "openai:echo", "--url", direct)
            server = await asyncio.create_subprocess_exec(
                sys.executable, *words, cwd=folder, stderr=asyncio.subprocess.PIPE
            )
            try:
                assert server.stderr
                url = (await server.stderr.readuntil(b"/v1 for")).split()[-2].decode()
                yield Bench(back_end, direct, url, http, psutil.Process(server.pid), notebook, topics)
            finally:
                server.terminate()
                await server.communicate()


async def _report_added(bench: Bench, case: str, judges: bool = False) -> None:
    """Each request goes straight to the back end and then through the server, so both meet the same noise."""
    added, advised = [], 0
    for number in range(TIMED):
        text, started = bench.request(number), time.perf_counter()
        await bench.ask(text, bench.direct_url)
        between = time.perf_counter()
        reply = (await bench.ask(text)).json()
        added.append((time.perf_counter() - between - (between - started)) * 1000)
        advised += bool(reply["reflexion"]["lessons"])
        if judges:
            await bench.feedback(id=reply["id"], passed=True)
    median, tail = statistics.median(added), statistics.quantiles(added, n=100)[98]
    report(f"Added, {case}", f"{median:.1f} ms; {tail:.0f} ms at p99; {advised} of {TIMED} got a lesson")


async def latency() -> None:
    async with serving() as bench:
        await _report_added(bench, f"with {LESSONS:,} lessons")
        await _report_added(bench, "with feedback on each request", judges=True)
    async with serving(EXAMPLES) as bench:
        how = "by meaning" if embedding.is_ready() else "by words alone"
        await _report_added(bench, f"with {EXAMPLES} examples too, found {how}")


async def crowd() -> None:
    async with serving() as bench:
        bench.back_end.seconds = 2

        async def client(first: int) -> int:
            crossed = 0
            for number in range(first, first + ROUNDS):
                reply = (await bench.ask(bench.request(number))).json()
                crossed += reply["choices"][0]["message"]["content"] != f"#{number}"
                await bench.feedback(id=reply["id"], answer=f"right {number}")
            return crossed

        total = CLIENTS * ROUNDS
        crossed = sum(await asyncio.gather(*map(client, range(0, total, ROUNDS))))
        kept = set(re.findall(r"#(\d+) \(corrected\) \| right \1 \|", bench.notebook.read_text()))
        report(
            f"{CLIENTS} clients, {total} requests, each corrected",
            f"{crossed} crossed answers, {total - len(kept)} lost corrections, "
            f"{bench.back_end.most_at_once} at the back end at once",
        )


async def memory() -> None:
    """One request in ten gets feedback, so the lessons' evidence grows too."""
    async with serving() as bench:

        async def one(number: int) -> None:
            reply = (await bench.ask(bench.request(number))).json()
            if number % 10 == 0:
                await bench.feedback(id=reply["id"], passed=True)

        sizes = {}
        for done in range(4, REQUESTS + 1, 4):
            await asyncio.gather(*map(one, range(done - 4, done)))
            if done in (REQUESTS // 10, REQUESTS // 2, REQUESTS):
                sizes[done] = bench.process.memory_info().rss / 1e6
        report("Memory", ", ".join(f"{size:.0f} MB after {done:,}" for done, size in sizes.items()))
        await _report_added(bench, "after those, with feedback on each request", judges=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (latency, crowd, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        asyncio.run(parts[name]())
