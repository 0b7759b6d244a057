"""The actor's prompt: the task, and what the plan adds to it."""

from typing import Any

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.model import Message
from reflexion_tui.core.plan import Plan
from reflexion_tui.engine.prompts import Prompt, Templates


def actor_prompt(brief: Brief, plan: Plan, templates: Templates) -> Prompt:
    def compose(parts: dict[str, Any]) -> list[Message]:
        messages = [
            Message("system", brief.instructions),
            *(turn for pair in parts["worked examples"] for turn in pair),
            Message("user", templates.render("actor", **parts)),
        ]
        for reply_and_response in (*parts["turns"], *parts["steps"]):
            messages += reply_and_response
        return messages

    parts = {
        "steps": (),
        "worked examples": [
            (Message("user", request), Message("assistant", reply))
            for request, reply in (*brief.worked, *plan.worked)
        ],
        "attempt": plan.attempt,
        "turns": tuple(zip(plan.turns[::2], plan.turns[1::2], strict=True)),
        "context": brief.context,
        "feedback": plan.feedback,
        "examples": plan.examples,
        "lessons": [pick.lesson.text for pick in plan.picks],
        "statement": brief.statement,
    }
    return Prompt(parts, compose)


def lessons_sent(plan: Plan, prompt: Prompt) -> tuple[Lesson, ...]:
    """A prompt that is too long loses its first lessons."""
    dropped = len(plan.picks) - len(prompt.parts["lessons"])
    return tuple(pick.lesson for pick in plan.picks[dropped:])
