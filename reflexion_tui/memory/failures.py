"""What a failure shows: something about its task or only the model's slip, and whether another is like it."""

import re
from collections.abc import Sequence

from reflexion_tui.core.lesson import FROM, WENT_WRONG, Lesson, Scope
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.rules import is_vague
from reflexion_tui.search import terms

_BROKEN_CODE = re.compile(r"\b(?:Syntax|Indentation|Tab|Name|UnboundLocal|Reference)Error\b|does not compile")
# The call, and the line that raised.
_OWN_CODE = re.compile(r"^.*?\S\(.*?\) (?=returned|raised)| at `[^`]*`?")
_SAY_LITTLE = {"true", "fals", "none", "null", "0", "1"}  # as stems
_SHARED = 0.5


def is_malformed_reply(trial: Trial, statement: str) -> bool:
    """Whether the reply was no usable answer at all. An error that the task itself is about is no slip."""
    trajectory = trial.trajectory
    if trajectory.violation or not (trajectory.answer or trajectory.steps):
        return True
    return any(error not in statement for error in _BROKEN_CODE.findall(trial.verdict.feedback))


def telling_failure(trials: Sequence[Trial], statement: str) -> Trial:
    """The trial to learn from: the latest that neither a slip nor a poor draft has spoiled."""
    if trials[-1].trajectory.steps:
        return trials[-1]  # each trial in steps sees more of its world
    sound = [trial for trial in trials if not is_malformed_reply(trial, statement)] or trials
    unspoiled = [trial for trial in sound if not _has_draft(trial) or has_gained(trials[: trial.number])]
    return (unspoiled or sound)[-1]


def has_gained(trials: Sequence[Trial]) -> bool:
    """Whether the last trial did better than all those before it."""
    *earlier, last = trials
    return last.verdict.passed or all(last.verdict.score > trial.verdict.score for trial in earlier)


def _has_draft(trial: Trial) -> bool:
    return any(lesson.is_draft for lesson in trial.lessons)


def learned_from(failure: Trial, text: str, scope: Scope) -> Lesson:
    """Its notes say what taught it. `scope` is that of the task or the job that failed."""
    went_wrong = shorten(one_line(failure.verdict.feedback.partition("\n")[0]), 240) or "no feedback"
    return Lesson(text, scope, notes=(WENT_WRONG + went_wrong, f"{FROM}{scope.name}, trial {failure.number}"))


def symptom(feedback: str) -> str:
    """What the first failed test gave and wanted."""
    return _OWN_CODE.sub("", feedback.partition("\n")[0])


def likeness(one: str, other: str) -> float:
    """Of two symptoms, from 0 for those that are not alike up to 1. A shared number alone is chance."""
    ours, theirs = set(terms(one)), set(terms(other))
    telling = [term for term in (ours & theirs) - _SAY_LITTLE if ours == theirs or not term.isdigit()]
    if not telling or is_vague(" ".join(telling)):
        return 0.0
    shared = 2 * len(ours & theirs) / (len(ours) + len(theirs))
    return shared if shared >= _SHARED else 0.0
