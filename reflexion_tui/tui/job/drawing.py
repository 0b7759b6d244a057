"""A job's requests and answers as styled text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.content import Content

from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.narration import step_line
from reflexion_tui.core.text import counted, rounded_down, shorten
from reflexion_tui.core.trial import Step
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import NO_LABEL, as_request
from reflexion_tui.tui.drawing import changes, lines, plain, steps
from reflexion_tui.tui.excerpts import telling_part

if TYPE_CHECKING:
    from reflexion_tui.runtime.answering import JobAnswer

_SOURCES = {
    "example": "The notebook has this very request.",
    "guess": "Guessed, with no model, from:",
    "model": "The model was shown:",
}
_REQUEST_LINES, _REQUEST_LENGTH = 3, 240  # while it is folded
_LONGEST = 20_000
_LONGEST_IN_A_LINE = 90
_CALLS_KEPT = 3  # in view, of an answer that is settled


def request(job: Job, inputs: Values, unfolded: bool = False) -> Content:
    text = as_request(job.inputs, inputs)
    start = "\n".join(text[:_REQUEST_LENGTH].split("\n")[:_REQUEST_LINES])
    shown = plain("› ", "dim") + plain((shorten(text, _LONGEST) if unfolded else start).replace("\n", "\n  "))
    if unfolded or start == text:
        return shown
    return shown + plain(f" … {counted(len(text) - len(start), 'more character')}", "dim")


def outputs(job: Job, values: Values) -> Content:
    text = shorten(as_request(job.outputs, values), _LONGEST) or NO_LABEL
    return plain("→ ", "dim") + plain(text.replace("\n", "\n  "), "bold")


def confidence(value: float, doubtful: bool) -> Content:
    shown = f"{rounded_down(value):.2f}"
    return plain(f"doubtful ({shown})", "$text-warning") if doubtful else plain(f"confidence {shown}", "dim")


def examples(job: Job, shown: Sequence[Example]) -> list[Content]:
    def brief(names: Sequence[str], all_values: Sequence[Values]) -> list[str]:
        texts = [as_request(names, values) for values in all_values]
        return [
            telling_part(text, (*texts[:place], *texts[place + 1 :]), _LONGEST_IN_A_LINE)
            for place, text in enumerate(texts)
        ]

    requests = brief(job.inputs, [each.inputs for each in shown])
    answers = brief(job.outputs, [each.outputs for each in shown])
    return [
        plain(f"  {asked} → ", "dim") + plain(given + (" (corrected)" if example.corrected else ""))
        for example, asked, given in zip(shown, requests, answers, strict=True)
    ]


def last_calls(made: Sequence[Step]) -> list[Content]:
    return [plain(f"> {shorten(step_line(step), _LONGEST_IN_A_LINE)}") for step in made[-_CALLS_KEPT:]]


def answer(job: Job, given: "JobAnswer", unfolded: bool) -> Content:
    """With the lessons and examples that it rests on."""
    if job.tools:
        parts = steps(given.steps, unfolded)
        parts += [outputs(job, (given.printed,))] if given.printed else []
        parts += [] if given.failed else [changes(given.changes, brief=True)]
    else:
        parts = [outputs(job, given.outputs) + plain("   ") + confidence(given.confidence, given.doubtful)]
    if given.failed:
        failure = f"After {counted(given.trials, 'trial')} it still fails: {given.problem}"
        parts.append(plain(failure, "$text-error"))
    elif given.doubtful and given.doubt:
        parts.append(plain(given.doubt, "$text-warning"))
    if not given.examples and not given.picks:
        alone = plain("The model had the instruction alone: there is no example yet.", "dim")
        return lines(parts if given.source == "example" else [*parts, alone])
    parts.append(plain(_SOURCES[given.source], "dim"))
    parts += [plain(f"  Lesson: {pick.lesson.text}", "$text-accent") for pick in given.picks]
    return lines([*parts, *examples(job, given.examples if given.source != "example" else ())])
