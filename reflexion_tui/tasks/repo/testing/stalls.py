"""Stopping a command that has ceased to make progress, in whatever language.

Progress is more output, more reports, the reading of more files, or a compiler at work.
"""

import asyncio
import contextlib
import os
import re
import signal
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

_COMPILER = re.compile(r"rustc|cc1|clang|ld\b|lld|lto|compile$|link$|javac|kotlinc|swift|ghc|esbuild")
_LEAST_PATIENCE = 3  # seconds, in which any interpreter has started
_MUCH_READ = 2**18  # bytes
_BUSY = 0.2  # of one core; a machine under load gives a busy process no more
_IDLE_PATIENCE = 3  # times that with a busy one: a test may be waiting for good reason


class StallWatch:
    def __init__(self, folder: Path, reports: Path, patience: float) -> None:
        self._folder, self._reports, self._patience = folder, reports, max(patience, _LEAST_PATIENCE)
        self.stopped = False

    async def watch(self) -> None:
        """Until it is cancelled, or has stopped the command."""
        progress, since, used_before = 0, time.monotonic(), dict[int, float]()
        while True:
            await asyncio.sleep(min(self._patience / 10, 0.5))
            processes = self._processes()
            used = dict(_processor_seconds(processes))
            latest = self._progress(processes)
            if latest != progress or not processes or any(map(_is_compiler, processes)):
                progress, since, used_before = latest, time.monotonic(), used
                continue
            quiet = time.monotonic() - since
            spent = {pid: seconds - used_before.get(pid, 0) for pid, seconds in used.items()}
            is_busy = sum(spent.values()) > quiet * _BUSY
            if quiet > self._patience * (1 if is_busy else _IDLE_PATIENCE):
                # The youngest process is the one that the others wait for.
                culprit = max(reversed(processes), key=lambda each: spent.get(each.pid, 0) if is_busy else 0)
                await self._stop(culprit, processes[0])
                return

    async def _stop(self, culprit: psutil.Process, first: psutil.Process) -> None:
        self.stopped = True
        with contextlib.suppress(OSError, psutil.Error):
            group = os.getpgid(first.pid)
            culprit.send_signal(signal.SIGABRT)  # Python and Go then say where they were
            await asyncio.sleep(1)
            os.killpg(group, signal.SIGKILL)

    def _processes(self) -> list[psutil.Process]:
        """The command's, oldest first: the first of our descendants that is in its folder, and its own."""
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(child.pid) != os.getpgrp() and Path(child.cwd()).is_relative_to(self._folder):
                    return [child, *child.children(recursive=True)]
        return []

    def _progress(self, processes: Sequence[psutil.Process]) -> int:
        size = 0
        with contextlib.suppress(OSError, psutil.Error):
            size += sum(path.lstat().st_size for path in self._reports.iterdir())
            streams = {file.path for each in processes[:1] for file in each.open_files()}
            size += sum(map(os.path.getsize, streams))
        return size + sum(map(_bytes_read, processes)) // _MUCH_READ


def _processor_seconds(processes: Sequence[psutil.Process]) -> Iterator[tuple[int, float]]:
    """With those of the children that each has waited for."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            yield process.pid, sum(process.cpu_times()[:4])


def _bytes_read(process: psutil.Process) -> int:
    """Only Linux tells. A shell's count holds its children's, so it grows in an endless loop too."""
    with contextlib.suppress(psutil.Error, AttributeError):
        return 0 if process.name().endswith("sh") else process.io_counters().read_chars
    return 0


def _is_compiler(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(_COMPILER.match(process.name()))
    return False
