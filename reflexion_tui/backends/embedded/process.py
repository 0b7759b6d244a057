"""Our end of the pipe to the child process."""

import asyncio
import contextlib
import importlib.util
import itertools
import json
import os
import shlex
import signal
import sys
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any, Self

from reflexion_tui.core.errors import ModelFault, PassingFault

INSTALL_COMMAND = f"{shlex.quote(sys.executable)} -m reflexion_tui.cli.install_engine"
INSTALL_HINT = f"install the `embedded` engine with `{INSTALL_COMMAND}`, or use an Ollama model"
# By default a waiting thread spins for long, which starves its partner when they share a core.
# GCC's OpenMP reads the first of these, and LLVM's the second.
_BRIEF_SPINNING = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1"}
# Attention reads a little from each of many pages, so large pages make a step quicker.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def is_installed() -> bool:
    return importlib.util.find_spec("llama_cpp") is not None


def _environment() -> dict[str, str]:
    """NVIDIA's packages hold the libraries that a CUDA wheel leaves out, where no loader looks."""
    environment = {**_BRIEF_SPINNING, **_HUGE_PAGES, **os.environ}
    nvidia = importlib.util.find_spec("nvidia")
    homes = (nvidia and nvidia.submodule_search_locations) or ()
    if folders := [str(folder) for home in homes for folder in sorted(Path(home).glob("*/lib"))]:
        own = environment.get("LD_LIBRARY_PATH")
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [own, *folders]))
    return environment


class ChildProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._ids = itertools.count()
        self._inboxes: dict[int, asyncio.Queue[dict[str, Any] | ModelFault]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls) -> Self:
        if not is_installed():
            raise ModelFault(f"llama-cpp-python is not installed; {INSTALL_HINT}")
        process = await asyncio.create_subprocess_exec(
            # -P keeps a workspace's own files from being imported.
            *(sys.executable, "-P", "-m", "reflexion_tui.backends.embedded.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
            env=_environment(),
        )
        return cls(process)

    @property
    def alive(self) -> bool:
        return not self._reader.done()

    async def answers(self, order: dict[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        """The child's messages about one order, until the caller stops listening."""
        if not self.alive:
            raise PassingFault("the embedded model's process has ended")
        number = next(self._ids)
        inbox = self._inboxes[number] = asyncio.Queue()
        self._send({**order, "id": number})
        try:
            while not isinstance(message := await inbox.get(), ModelFault):
                yield message
            raise message
        finally:
            del self._inboxes[number]
            if order["do"] == "generate":
                self._send({"do": "cancel", "id": number})

    async def ask(self, order: dict[str, Any]) -> dict[str, Any]:
        async with contextlib.aclosing(self.answers(order)) as answers:
            return await anext(answers)

    async def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        await self._reader

    def _send(self, order: dict[str, Any]) -> None:
        assert self._process.stdin
        if self.alive:
            self._process.stdin.write(json.dumps(order).encode() + b"\n")

    async def _read(self) -> None:
        assert self._process.stdout
        fault = None
        async for line in self._process.stdout:
            message: dict[str, Any] = json.loads(line) if line.endswith(b"\n") else {"id": None}
            if "fault" in message:
                fault = ModelFault(message["fault"])
            elif inbox := self._inboxes.get(message["id"]):
                inbox.put_nowait(message)
        status = await self._process.wait()
        cause = f"crashed (status {status})"
        if status == -signal.SIGKILL:
            cause = "was killed, most likely for lack of memory"
        fault = fault or PassingFault(f"the embedded model {cause}; try a smaller model or context")
        for inbox in self._inboxes.values():
            inbox.put_nowait(fault)


async def ask_once(order: dict[str, Any]) -> dict[str, Any]:
    child = await ChildProcess.start()
    try:
        return await child.ask(order)
    finally:
        await child.close()


async def usable_gpus() -> list[tuple[str, int]]:
    """The name and free bytes of each GPU that the installed engine can use."""
    if not is_installed():
        return []
    return [(name, free) for name, free, _ in (await ask_once({"do": "probe"}))["gpus"]]
