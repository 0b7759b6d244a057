"""Asking the reflector for one rule that covers some like mistakes."""

from collections.abc import Sequence
from typing import NamedTuple

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.text import shorten
from reflexion_tui.engine.caller import Caller
from reflexion_tui.jobs.answering import JobAnswer
from reflexion_tui.jobs.shapes.base import Shape
from reflexion_tui.learning.drafting import as_rule, is_vague
from reflexion_tui.learning.repeats import is_repeat

_INSTRUCTIONS = "You study some like mistakes and write one rule that prevents them."
_OPENING = "When"


class Mistake(NamedTuple):
    row: Example
    answer: JobAnswer


async def draft_rule(
    caller: Caller, shape: Shape, mistakes: Sequence[Mistake], known: Sequence[Lesson]
) -> str:
    """Nothing if the draft is vague, a repeat, or a lesson that the operator has deleted or muted."""
    cases = "\n\n".join(_described(shape, mistake) for mistake in mistakes)
    brief = Brief(
        _INSTRUCTIONS,
        f'Write one general rule that gives the right answers, in one sentence that begins "{_OPENING}".',
        context=f"{shape.job.instruction}\n\n{cases}".strip(),
        opening=_OPENING,
        closing="\n",
        max_tokens=70,
    )
    draft = as_rule(await caller.ask("reflector", brief), _OPENING)
    if is_vague(draft, beyond=_OPENING) or is_repeat(draft, [lesson.text for lesson in known]):
        return ""
    return "" if caller.run.memory.refuses(draft) else draft


def _described(shape: Shape, mistake: Mistake) -> str:
    lines = [
        f"Request: {shorten(shape.request(mistake.row.inputs), 600)}",
        f"Wrong answer: {shorten(shape.reply_for(mistake.answer.outputs), 600)}",
        f"Why: {shorten(mistake.answer.problem, 300)}" if mistake.answer.problem else "",
        f"Right answer: {shorten(shape.reply_for(mistake.row.outputs), 600)}",
    ]
    return "\n".join(filter(None, lines))
