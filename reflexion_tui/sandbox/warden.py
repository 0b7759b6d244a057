"""Our end of a warden: it starts confined processes, and we hold them to their limits."""

import asyncio
import contextlib
import json
import os
import signal
import time
from pathlib import Path
from typing import Any, Self

import psutil

from reflexion_tui.config import SandboxSettings
from reflexion_tui.core.errors import Fault
from reflexion_tui.sandbox.toolchain import SYSTEM_PATH

_WATCH_EVERY = 0.03
_BOOT = "import sys; sys.path[0] = sys.argv.pop(); from guest.warden import main; del sys.path[0]; main()"
_ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "NO_COLOR": "1",
}


class Warden:
    def __init__(self, python: str, process: asyncio.subprocess.Process, limits: SandboxSettings) -> None:
        self._python, self._process, self._limits = python, process, limits

    @classmethod
    async def start(cls, python: str, limits: SandboxSettings) -> Self:
        try:
            process = await asyncio.create_subprocess_exec(
                *(python, "-c", _BOOT, str(Path(__file__).parent)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                env=_ENVIRONMENT,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise Fault(f"cannot start {python}: {error.strerror}; correct sandbox.python") from None
        return cls(python, process, limits)

    async def run(self, order: dict[str, Any], seconds: float) -> tuple[int, str]:
        """The exit status, and the limit that was broken, if any."""
        assert self._process.stdin
        self._process.stdin.write(json.dumps(order).encode() + b"\n")
        group = await self._number()
        deadline = time.monotonic() + seconds
        ending = asyncio.ensure_future(self._number())
        try:
            while not (await asyncio.wait([ending], timeout=_WATCH_EVERY))[0]:
                late = "timed out" if time.monotonic() > deadline else ""
                if broken := late or self._flooded(order) or self._overgrown(group):
                    with contextlib.suppress(OSError):
                        os.killpg(group, signal.SIGKILL)
                    return await ending, broken
            return ending.result(), self._flooded(order)
        finally:
            ending.cancel()

    async def close(self) -> None:
        """At the end of its input the warden kills what it started, and exits."""
        assert self._process.stdin
        self._process.stdin.close()
        await self._process.wait()

    async def _number(self) -> int:
        assert self._process.stdout
        try:
            return int(await self._process.stdout.readline())
        except ValueError:
            raise Fault(f"the sandbox stopped; check that {self._python} is Python 3.9 or later") from None

    def _flooded(self, order: dict[str, Any]) -> str:
        files = {order["output"], order["errors"]}
        size = sum(os.path.getsize(file) for file in files if os.path.exists(file))
        return (
            f"printed more than {self._limits.output_kb} KB" if size > self._limits.output_kb * 1024 else ""
        )

    def _overgrown(self, group: int) -> str:
        members = memory = 0
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(pid) == group:
                    members += 1
                    memory += psutil.Process(pid).memory_info().rss
            if members > self._limits.processes:
                return f"started more than {self._limits.processes} processes"
        return (
            f"used more than {self._limits.memory_mb} MB" if memory > self._limits.memory_mb * 2**20 else ""
        )
