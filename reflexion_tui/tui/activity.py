"""Work that takes a while: how far it has come, and a way to stop it."""

import asyncio
import time

from reflexion_tui.core.text import one_line, shorten

_BAR_WIDTH = 10
_LONGEST_LABEL = 28  # beside a bar


class Activity:
    """Make it in the task that does the work."""

    def __init__(self, label: str) -> None:
        self._task = asyncio.current_task()
        self._progress = label, 0, 0
        self._started = time.monotonic()
        self._stopped = False

    def report(self, label: str, done: int = 0, total: int = 0) -> None:
        """Any thread may call it. Work that never awaits is stopped here."""
        if self._stopped:
            raise asyncio.CancelledError
        self._progress = label, done, total

    def stop(self) -> None:
        self._stopped = True
        if self._task:
            self._task.cancel()

    @property
    def line(self) -> str:
        label, done, total = self._progress
        seconds = f"{time.monotonic() - self._started:.0f} s"
        if not total:
            return one_line(f"{label} {done:,} · {seconds}" if done else f"{label} · {seconds}")
        filled = min(done * _BAR_WIDTH // total, _BAR_WIDTH)
        bar = "█" * filled + "░" * (_BAR_WIDTH - filled)
        count = f"{done}/{total}" if total < 10**5 else f"{done / total:.0%}"
        return f"{bar} {count} {shorten(one_line(label), _LONGEST_LABEL)} · {seconds}"
