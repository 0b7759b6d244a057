"""Telling a failure that shows something about the task from one that shows only the model's slip."""

import re
from collections.abc import Sequence

from reflexion_tui.core.trajectory import Trial

_BROKEN_CODE = re.compile(r"\b(?:Syntax|Indentation|Tab|Name|UnboundLocal|Reference)Error\b|does not compile")


def is_slip(trial: Trial, statement: str) -> bool:
    """Whether the reply was no usable answer at all. An error that the task itself is about is no slip."""
    trajectory = trial.trajectory
    if trajectory.violation or not (trajectory.answer or trajectory.steps):
        return True
    return any(error not in statement for error in _BROKEN_CODE.findall(trial.verdict.feedback))


def telling_failure(trials: Sequence[Trial], statement: str) -> Trial:
    """The trial to learn from: the latest that neither a slip nor a poor draft has spoiled."""
    if trials[-1].trajectory.steps:
        return trials[-1]  # each trial in steps sees more of its world
    sound = [trial for trial in trials if not is_slip(trial, statement)] or trials
    unspoiled = [trial for trial in sound if not _has_draft(trial) or has_gained(trials[: trial.number])]
    return (unspoiled or sound)[-1]


def has_gained(trials: Sequence[Trial]) -> bool:
    """Whether the last trial did better than all those before it."""
    *earlier, last = trials
    return last.verdict.passed or all(last.verdict.score > trial.verdict.score for trial in earlier)


def _has_draft(trial: Trial) -> bool:
    return any(lesson.is_draft for lesson in trial.lessons)
