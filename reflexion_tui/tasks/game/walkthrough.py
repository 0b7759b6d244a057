"""A won game as a worked example: its plan, and then each action with what the game answered."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from reflexion_tui.core.example import Example, likeness
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line, words
from reflexion_tui.core.trial import Step
from reflexion_tui.tasks.game.plan import LABEL, fulfils, read_subgoals, verb, written

_ACTION_MARK = re.compile(r"(?m)^[ \t]*>")
_LONGEST_SEARCH = 6  # actions before a subgoal


def example_scope(task: Task) -> Scope:
    """A game's first tag is its kind of goal."""
    return Scope("tag", task.tags[0]) if task.tags else Scope("task", task.id)


@dataclass(frozen=True)
class Walkthrough:
    request: str
    subgoals: tuple[str, ...]
    steps: tuple[Step, ...]

    @classmethod
    def of_win(cls, request: str, goal: str, steps: Sequence[Step]) -> Self:
        """A long search is cut down to its end, since every trial of this kind will have to read it."""
        subgoals = _likely_subgoals(goal, [step.action for step in steps])
        marks = [place for place, step in enumerate(steps) if _fulfils_any(step, subgoals)]
        shown = [
            step
            for place, step in enumerate(steps)
            if any(0 <= mark - place <= _LONGEST_SEARCH for mark in marks)
        ]
        return cls(request, subgoals, tuple(shown))

    @classmethod
    def read(cls, request: str, solution: str) -> Self:
        plan, *moves = _ACTION_MARK.split(solution)
        steps = []
        for move in moves:
            action, _, observation = move.partition("\n")
            steps.append(Step(thought="", action=one_line(action), observation=one_line(observation)))
        return cls(request, read_subgoals(plan), tuple(steps))

    @property
    def solution(self) -> str:
        moves = (f"> {step.action}\n{one_line(step.observation)}" for step in self.steps)
        return "\n".join([written(self.subgoals), *moves])

    def unfulfilled(self) -> list[str]:
        """The subgoals that none of its actions carries out."""
        return [each for each in self.subgoals if not any(fulfils(step.action, each) for step in self.steps)]

    @property
    def plan_verbs(self) -> frozenset[str]:
        """The verbs that it uses for its subgoals, and never on the way to one."""
        on_the_way = {verb(step.action) for step in self.steps if not _fulfils_any(step, self.subgoals)}
        return frozenset(map(verb, self.subgoals)) - on_the_way


def _fulfils_any(step: Step, subgoals: Iterable[str]) -> bool:
    return any(fulfils(step.action, each) for each in subgoals)


def walkthroughs(examples: Iterable[Example]) -> list[Walkthrough]:
    """A game's scopes may also hold examples of other kinds of task."""
    return [
        Walkthrough.read(example.inputs[0], example.outputs[0])
        for example in examples
        if example.outputs[0].lstrip("*_").casefold().startswith(LABEL.casefold().rstrip(":"))
    ]


def nearest_walkthrough(examples: Iterable[Example], request: str) -> Walkthrough | None:
    return max(walkthroughs(examples), key=lambda each: likeness(request, each.request), default=None)


def _likely_subgoals(goal: str, actions: Sequence[str]) -> tuple[str, ...]:
    """The plan that a win seems to follow: its actions on the things that the goal names, and its last."""
    named = {word for word in words(goal) if word.isalpha()}
    things = [words(action)[1:] for action in actions]
    if not any(named.intersection(own) for own in things):
        return tuple(actions)
    # A verb that is ever used on other things, or to prepare a later action, is only a way of getting about.
    getting_about = {
        verb(actions[place])
        for place, own in enumerate(things)
        if not named.intersection(own) or any(_prepares(own, later) for later in things[place + 1 :])
    }
    chosen = [action for action in actions[:-1] if verb(action) not in getting_about]
    return tuple(_without_details(action, named) for action in [*chosen, actions[-1]])


def _prepares(things: list[str], later: list[str]) -> bool:
    """As `open box` does `put key in box`."""
    return len(things) < len(later) and later[-len(things) :] == things


def _without_details(action: str, named: set[str]) -> str:
    parts = [part for part in action.split() if not part.isdecimal()]
    last = max((place for place, part in enumerate(parts) if place and part.casefold() in named), default=0)
    return " ".join(parts[: last + 1]) if last else action
