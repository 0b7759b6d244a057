"""What code can tell of a failed trial with tools."""

from collections.abc import Iterator, Sequence

from reflexion_tui.core.text import shorten
from reflexion_tui.tasks.tools.guidance import made_up
from reflexion_tui.tools.calls import Call

_MOST_CALLS, _LONGEST_OUTCOME = 4, 300


def remarks_on(calls: Sequence[Call], known: str) -> Iterator[str]:
    """`known` is what the model was told before it made the calls."""
    for call in list({call.code: call for call in calls}.values())[-_MOST_CALLS:]:
        yield f"{call.code} gave: {shorten(call.outcome, _LONGEST_OUTCOME)}"
    for call in calls:
        if address := made_up(call.code, known):
            yield f"{address} was made up. Get it from a function."
        known += f" {call.code} {call.result}"
