"""Actions that may ask questions and may fail, without taking the app down."""

import functools
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

from textual.dom import DOMNode
from textual.notifications import SeverityLevel

from reflexion_tui.core.errors import explain
from reflexion_tui.core.text import printable
from reflexion_tui.debug import log

P = ParamSpec("P")
N = TypeVar("N", bound=DOMNode)


def tell(node: DOMNode, text: str, severity: SeverityLevel = "information") -> None:
    node.app.notify(
        printable(text), severity=severity, markup=False, timeout=4 if severity == "information" else 10
    )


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
