"""Asking the reflector for one rule that covers some like mistakes."""

from collections.abc import Sequence
from typing import NamedTuple

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import shorten
from reflexion_tui.jobs.answering import JobAnswer
from reflexion_tui.jobs.shapes.base import Shape
from reflexion_tui.memory.rules import as_rule, is_repeat, is_vague

_INSTRUCTIONS = "You study some like mistakes and write one rule that prevents them."
_OPENING = "When"


class Mistake(NamedTuple):
    row: Example
    answer: JobAnswer


async def draft_rule(
    client: ModelClient, shape: Shape, mistakes: Sequence[Mistake], known: Sequence[Lesson]
) -> str:
    """Nothing if the draft is vague, a repeat, or a lesson that the operator has deleted or muted."""
    cases = "\n\n".join(_described(shape, mistake) for mistake in mistakes)
    spec = PromptSpec(
        _INSTRUCTIONS,
        f'Write one general rule that gives the right answers, in one sentence that begins "{_OPENING}".',
        context=f"{shape.job.instruction}\n\n{cases}".strip(),
        prefill=_OPENING,
        closing="\n",
        max_tokens=70,
    )
    draft = as_rule(await client.ask("reflector", spec), _OPENING)
    if is_vague(draft, beyond=_OPENING) or is_repeat(draft, [lesson.text for lesson in known]):
        return ""
    return "" if client.run.memory.refuses(draft) else draft


def _described(shape: Shape, mistake: Mistake) -> str:
    lines = [
        f"Request: {shorten(shape.request(mistake.row.inputs), 600)}",
        f"Wrong answer: {shorten(shape.reply_for(mistake.answer.outputs), 600)}",
        f"Why: {shorten(mistake.answer.problem, 300)}" if mistake.answer.problem else "",
        f"Right answer: {shorten(shape.reply_for(mistake.row.outputs), 600)}",
    ]
    return "\n".join(filter(None, lines))
