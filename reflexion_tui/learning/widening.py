"""When a lesson that has passed may leave its task, and where it goes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trial

_EDGE_VALUES = {"", "0", "1", "-1", "none", "true", "false"}  # a rule may well name these


class Widening(NamedTuple):
    scope: Scope
    copies: Sequence[Lesson]  # the items that move there, and become one


def may_widen(lesson: Lesson, passing: Trial) -> bool:
    is_saved_draft = lesson.learned and lesson.scope.kind == "task" and not lesson.unsaved
    return is_saved_draft and not lesson.pinned and not memorises(lesson.text, passing)


def widening(lesson: Lesson, task: Task, proven_copies: Sequence[Lesson]) -> Widening | None:
    """One pass takes a lesson to its task's tag. With no tag, it takes passes on two tasks of one file."""
    if task.tags:
        return Widening(Scope("tag", task.tags[0]), [lesson])
    if task.suite and len(proven_copies) > 1:
        return Widening(Scope("tag", task.suite), proven_copies)
    return None


def memorises(text: str, passing: Trial) -> bool:
    """Whether a lesson spells out one test's input and output, or the task's answer."""

    def bare(source: str) -> str:
        return " ".join(re.findall(r"-?\w+(?:[./]\w+)*", source.casefold()))

    def states(value: str) -> bool:
        return f" {bare(value)} " in f" {bare(text)} "

    for check in passing.verdict.checks:
        particular = [each for each in check.inputs if bare(each) not in _EDGE_VALUES]
        function = re.match(r"\w+\(", check.name)
        named = (particular and all(map(states, particular))) or (
            function and function[0] in text and all(each in text for each in check.inputs)
        )
        if named and states(check.expected):
            return True
    answer = passing.trajectory.answer
    return not passing.verdict.checks and bool(bare(answer)) and states(answer)
