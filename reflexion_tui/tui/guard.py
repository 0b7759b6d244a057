"""Actions that may ask questions and may fail, without taking the app down."""

import functools
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

from textual.notifications import SeverityLevel
from textual.widget import Widget

from reflexion_tui.core.errors import explain
from reflexion_tui.core.text import printable
from reflexion_tui.debug import log

P = ParamSpec("P")
W = TypeVar("W", bound=Widget)


def tell(widget: Widget, text: str, severity: SeverityLevel = "information") -> None:
    widget.notify(
        printable(text), severity=severity, markup=False, timeout=4 if severity == "information" else 10
    )


def guarded(action: Callable[Concatenate[W, P], Awaitable[None]]) -> Callable[Concatenate[W, P], None]:
    """Runs as a worker, where a dialog can be awaited; an error becomes a notification."""

    @functools.wraps(action)
    def start(widget: W, /, *args: P.args, **keywords: P.kwargs) -> None:
        async def attempt() -> None:
            try:
                await action(widget, *args, **keywords)
            except Exception as error:
                log.error(f"{action.__name__} failed", exc_info=True)
                tell(widget, explain(error), "error")

        widget.run_worker(attempt, group=action.__name__)  # type: ignore[arg-type]

    return start
