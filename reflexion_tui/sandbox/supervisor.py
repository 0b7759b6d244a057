"""Our end of a supervisor: it starts confined processes, and we hold them to their limits."""

import asyncio
import contextlib
import json
import math
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import psutil

from reflexion_tui.config import SandboxSettings
from reflexion_tui.core.errors import Fault
from reflexion_tui.sandbox.toolchain import SYSTEM_PATH

_WATCH_EVERY = 0.03
_WATCH_IDLERS_EVERY = 0.5  # a process with no deadline mostly waits for the model, which needs the processor
_BOOT = "import sys; sys.path[0] = sys.argv.pop(); from guest.supervisor import main; del sys.path[0]; main()"
_ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "NO_COLOR": "1",
}


class SandboxSupervisor:
    def __init__(self, python: str, process: asyncio.subprocess.Process, limits: SandboxSettings) -> None:
        self._python, self._process, self._limits = python, process, limits
        self.abilities: list[str] = []  # known after the first run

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
        group, self.abilities = await self._news()
        deadline = time.monotonic() + seconds
        ending = asyncio.ensure_future(self._news())
        pause = _WATCH_IDLERS_EVERY if seconds == math.inf else _WATCH_EVERY
        try:
            while not (await asyncio.wait([ending], timeout=pause))[0]:
                late = "timed out" if time.monotonic() > deadline else ""
                if broken := late or self._flooded(order) or self._overgrown(group):
                    with contextlib.suppress(OSError):
                        os.killpg(group, signal.SIGKILL)
                    return (await ending)[0], broken
            status, peak_memory = ending.result()
            return status, self._flooded(order) or self._too_large(peak_memory)
        finally:
            ending.cancel()

    async def close(self) -> None:
        """At the end of its input the supervisor kills what it started, and exits."""
        assert self._process.stdin
        self._process.stdin.close()
        await self._process.wait()

    async def _news(self) -> Any:
        assert self._process.stdout
        try:
            return json.loads(await self._process.stdout.readline())
        except ValueError:
            raise Fault(f"the sandbox stopped; check that {self._python} is Python 3.9 or later") from None

    def _flooded(self, order: dict[str, Any]) -> str:
        files = {order["output"], order["errors"]}
        size = sum(os.path.getsize(file) for file in files if os.path.exists(file))
        return (
            f"printed more than {self._limits.output_kb} KB" if size > self._limits.output_kb * 1024 else ""
        )

    def _overgrown(self, group: int) -> str:
        memory = 0
        for members, pid in enumerate(_processes(group), start=1):
            with contextlib.suppress(psutil.Error):
                memory += psutil.Process(pid).memory_info().rss
            if members > self._limits.processes:
                return f"started more than {self._limits.processes} processes"
        return self._too_large(memory)

    def _too_large(self, memory: int) -> str:
        return (
            f"used more than {self._limits.memory_mb} MB" if memory > self._limits.memory_mb * 2**20 else ""
        )


def _processes(leader: int) -> Iterator[int]:
    """Those of the code. In namespaces of its own they may form groups, and the leader's is not theirs."""
    namespace = _namespace(leader)
    is_isolated = namespace not in ("", _namespace(os.getpid()))
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            in_group = os.getpgid(pid) == leader
            if (not in_group and _namespace(pid) == namespace) if is_isolated else in_group:
                yield pid


def _namespace(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/ns/user")
    except OSError:
        return ""
