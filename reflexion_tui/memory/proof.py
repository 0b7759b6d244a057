"""Proving a lesson: the same cases, whether tasks or rows, with it and without it."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from reflexion_tui.core.concurrency import Progress, in_order
from reflexion_tui.core.evidence import Pair, Paired
from reflexion_tui.core.lesson import Lesson

Case = TypeVar("Case")
CLEAR_GAIN = 2  # cases; one either way is what any change to a prompt brings
FIRST_SAMPLE = "first"  # the greedy one, which no seed changes


async def prove(
    lesson: Lesson,
    cases: Sequence[Case],
    try_both: Callable[[Case], Awaitable[Pair | None]],
    at_once: int,
    progress: Progress,
    is_over: Callable[[Paired, Sequence[Case]], bool] = lambda *_: False,
) -> Paired:
    """`try_both` gives None for a case that could not be judged. `is_over` is told the cases left."""
    proof, done = Paired(), 0
    progress(lesson.text, done, len(cases))
    async with contextlib.aclosing(in_order(try_both, cases, at_once)) as results:
        async for _, pair in results:
            proof.pairs += [pair] if pair else []
            progress(lesson.text, done := done + 1, len(cases))
            if cases[done:] and is_over(proof, cases[done:]):
                break
    return proof


def clearly_helps(proof: Paired) -> bool:
    return proof.won - proof.lost >= CLEAR_GAIN and proof.won >= 2 * proof.lost
