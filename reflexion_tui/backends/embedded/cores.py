"""How many threads to compute with.

llama.cpp's threads wait for each other hundreds of times a token. When two of them share a core, each wait
lasts a whole time slice, so one thread too many is far slower than one too few.
"""

import math
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from reflexion_tui.backends import hardware

_DEVICES = Path("/sys/devices")
_MOST_THREADS = 16
_LOOK_EVERY = 0.2  # seconds; the system counts processor time in hundredths
_NEGLIGIBLE_LOAD = 0.35  # of one core


def _allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def default_threads() -> int:
    """Physical cores: a second thread on a core only waits for the same memory.

    Efficiency cores are left out, since every thread waits for the slowest.
    """
    allowed = _allowed_cpus()
    fast = allowed - _cpus_in(_DEVICES / "cpu_atom/cpus") or allowed
    cores = {_cpus_in(_DEVICES / f"system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in fast}
    physical = (
        len(cores) if all(cores) else hardware.apple_performance_cores() or psutil.cpu_count(logical=False)
    )
    return min(physical or len(fast), len(fast), _MOST_THREADS)


def _cpus_in(listing: Path) -> frozenset[int]:
    """Linux lists them like `0-3,8`. None where the file is absent."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", listing.read_text() if listing.exists() else "")
    return frozenset(cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1))


@dataclass(frozen=True)
class Reading:
    clock: float
    used_by_others: float  # processor seconds so far, on the CPUs that we may use
    cpus: int

    @classmethod
    def now(cls) -> Self:
        allowed = _allowed_cpus()
        times = [each for cpu, each in enumerate(psutil.cpu_times(percpu=True)) if cpu in allowed]
        used = sum(each.user + each.nice + each.system for each in times)
        return cls(time.monotonic(), used - time.process_time(), len(allowed))


def free_cpus(earlier: Reading, later: Reading) -> int:
    load = (later.used_by_others - earlier.used_by_others) / (later.clock - earlier.clock)
    return later.cpus - math.ceil(load - _NEGLIGIBLE_LOAD)


class ThreadCount:
    """The number that the user fixed, or else as many as other programs have lately left CPUs free."""

    def __init__(self, fixed: int | None) -> None:
        self._fixed = fixed
        self.most = self._count = fixed or default_threads()
        self._reading = Reading.now()

    def current(self) -> int:
        if not self._fixed and time.monotonic() - self._reading.clock >= _LOOK_EVERY:
            earlier, self._reading = self._reading, Reading.now()
            self._count = max(1, min(self.most, free_cpus(earlier, self._reading)))
        return self._count
