"""Exchanging lines of JSON with a sandboxed process that stays alive between them."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any


class Ended(Exception):
    """The process gave no answer. The message says what it did instead, as in "took more than 10 seconds"."""


class Conversation:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport, run: asyncio.Future[str], kb: int
    ) -> None:
        self._reader, self._writer, self._run, self._kb = reader, writer, run, kb

    async def ask(self, message: object, seconds: float) -> dict[str, Any]:
        self._writer.write(json.dumps(message).encode() + b"\n")
        line = asyncio.ensure_future(self._reader.readline())
        awaited: list[asyncio.Future[Any]] = [line, self._run]
        try:
            await asyncio.wait(awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not line.done():
                raise Ended(self._run.result() if self._run.done() else f"took more than {seconds:g} seconds")
            if line.exception():
                raise Ended(f"gave more than {self._kb} KB")
            return dict(json.loads(line.result()))
        except (ValueError, TypeError, RecursionError):
            raise Ended("gave an answer that cannot be read") from None
        finally:
            line.cancel()


@contextlib.asynccontextmanager
async def conversing(
    run: Callable[[], Awaitable[str]], streams: Path, most_kb: int
) -> AsyncIterator[Conversation]:
    """`run` starts the process on the pipes `input` and `output` in `streams`, and says how it ended."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(most_kb * 1024)
    with contextlib.ExitStack() as stack:
        ends = {}
        for name in ("input", "output"):
            os.mkfifo(streams / name)
            # With both ends open here, no opening blocks, and no pipe ends before the process has begun.
            for mode, flags in (("rb", os.O_RDONLY), ("wb", os.O_WRONLY)):
                descriptor = os.open(streams / name, flags | os.O_NONBLOCK)
                ends[name, mode] = stack.enter_context(os.fdopen(descriptor, mode, buffering=0))
        protocol = asyncio.StreamReaderProtocol(reader)
        stack.callback((await loop.connect_read_pipe(lambda: protocol, ends["output", "rb"]))[0].close)
        writer, _ = await loop.connect_write_pipe(asyncio.Protocol, ends["input", "wb"])
        stack.callback(writer.abort)
        running = asyncio.ensure_future(run())
        try:
            yield Conversation(reader, writer, running, most_kb)
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
