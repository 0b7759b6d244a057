"""Actions that may ask questions, take a while or fail, without taking the app down."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

from textual.dom import DOMNode
from textual.notifications import SeverityLevel

from reflexion_tui.core.errors import explain
from reflexion_tui.core.text import one_line, printable, shorten
from reflexion_tui.debug import log

P = ParamSpec("P")
N = TypeVar("N", bound=DOMNode)
_BAR_WIDTH = 10
_LONGEST_LABEL = 28  # beside a bar


def tell(node: DOMNode, text: str, severity: SeverityLevel = "information") -> None:
    seconds = 4 if severity == "information" else 10
    node.app.notify(printable(text), severity=severity, markup=False, timeout=seconds)


def guarded(action: Callable[Concatenate[N, P], Awaitable[None]]) -> Callable[Concatenate[N, P], None]:
    """Runs as a worker, where a dialog can be awaited; an error becomes a notification."""

    @functools.wraps(action)
    def start(node: N, /, *args: P.args, **keywords: P.kwargs) -> None:
        async def attempt() -> None:
            try:
                await action(node, *args, **keywords)
            except Exception as error:
                log.error(f"{action.__name__} failed", exc_info=True)
                tell(node, explain(error), "error")

        node.run_worker(attempt, group=action.__name__)  # type: ignore[arg-type]

    return start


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
