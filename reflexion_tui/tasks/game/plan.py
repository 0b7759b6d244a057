"""A game's plan, and where a player stands in it.

A plan is a few subgoals: actions without the details that are known only once they are possible.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from reflexion_tui.agent.actors.stepwise import Observation
from reflexion_tui.core.text import one_line, words
from reflexion_tui.core.trial import Step, Trajectory

LABEL = "Plan:"
FEW_ACTIONS = 12  # so few can be listed, and weighed, at every step
_LONGEST_WAY = 4  # actions
_LABELLED = re.compile(r"(?i)\bplan[*_ ]{0,3}:")
_LIST_MARK = re.compile(r"^(?:[-*•]|(?:step )?\d{1,2}[.):])\s+", re.IGNORECASE)


class GameStep(Step):
    subgoal: str  # the step of the plan that was next
    unlocked: tuple[str, ...]  # the actions that it made valid, apart from those valid at the start


class GameTrajectory(Trajectory):
    steps: tuple[GameStep, ...] = ()
    subgoals: tuple[str, ...] = ()  # the plan that the player wrote before its steps
    reached: int = 0  # how many of them it carried out

    @classmethod
    def of(cls, trajectory: Trajectory) -> "GameTrajectory":
        """The loop hands a player's trajectory on as it would any other."""
        assert isinstance(trajectory, GameTrajectory)
        return trajectory


def verb(action: str) -> str:
    return next(iter(words(action)), "")


def fulfils(action: str, subgoal: str) -> bool:
    """Whether the action has the subgoal's verb, and its other words in their order."""
    remaining = iter(words(action))
    return verb(action) == verb(subgoal) and all(word in remaining for word in _wanted(action, subgoal))


def _target(action: str, subgoal: str) -> list[str]:
    """Which thing the action fulfils the subgoal with: its words, up to the one after the subgoal's last."""
    said, end = words(action), 0
    for word in _wanted(action, subgoal):
        end = said.index(word, end) + 1
    return said[: end + 1]


def _wanted(action: str, subgoal: str) -> list[str]:
    """The subgoal's words. A plan may describe a thing that the game only names, as in `take rusty key`."""
    planned, said = words(subgoal), words(action)
    is_described = len(planned) > 2 and planned[1].isalpha() and said[1:2] == [planned[2]]
    return [planned[0], *planned[2:]] if is_described else planned


def written(subgoals: Sequence[str]) -> str:
    return f"{LABEL} {'; '.join(subgoals)}"


def read_subgoals(text: str) -> tuple[str, ...]:
    """Those of a line with semicolons, or of a list."""
    items = re.split(r"[;\r\n]", _LABELLED.split(text, maxsplit=1)[-1])
    bare = (_LIST_MARK.sub("", one_line(item)).strip("`*_. ") for item in items)
    return tuple(item for item in bare if words(item) and not item.endswith(":"))


class PlanTracker:
    """It goes by what was done and seen, and by nothing else."""

    def __init__(
        self,
        subgoals: Sequence[str],
        start: Observation,
        explored: Sequence[GameStep] = (),
        plan_verbs: Collection[str] = (),
    ) -> None:
        """`plan_verbs` are used only to fulfil a subgoal, and never on the way to one."""
        self.subgoals, self.reached = tuple(subgoals), 0
        self._plan_verbs = plan_verbs
        self._valid = self._valid_at_start = start.actions
        self._history = list(explored)
        self._done: list[str] = []  # the actions that fulfilled subgoals
        self._tried: list[str] = []  # the actions since the last of those

    @property
    def subgoal(self) -> str:
        """The next one, if any is left."""
        return self.subgoals[self.reached] if self.reached < len(self.subgoals) else ""

    def note(self, thought: str, action: str, seen: Observation) -> GameStep:
        known = {*self._valid, *self._valid_at_start}
        unlocked = tuple(each for each in seen.actions if each not in known)
        step = GameStep(
            thought=thought, action=action, observation=seen.text, subgoal=self.subgoal, unlocked=unlocked
        )
        self._history.append(step)
        self._tried.append(action)
        if not seen.refused:
            self._tick_off(action)
        self._valid = seen.actions
        return step

    def _tick_off(self, action: str) -> None:
        """A subgoal may be passed over, since a plan can have one that the game has no action for."""
        for place in range(self.reached, len(self.subgoals)):
            if self._advances(action, self.subgoals[place]):
                self.reached, self._tried = place + 1, []
                self._done.append(action)
                return

    def _advances(self, action: str, subgoal: str) -> bool:
        """A plan that repeats a subgoal means another thing, unless it names the very action."""
        if not (subgoal and fulfils(action, subgoal)):
            return False
        used = [_target(done, subgoal) for done in self._done if fulfils(done, subgoal)]
        return fulfils(subgoal, action) or _target(action, subgoal) not in used

    def ready(self) -> tuple[str, ...]:
        """The valid actions that fulfil the next subgoal."""
        return tuple(action for action in self._valid if self._advances(action, self.subgoal))

    def choices(self) -> tuple[str, ...]:
        """The valid actions that are worth a step."""
        if ready := self.ready():
            return ready
        allowed = [
            action for action in self._valid if not self.subgoal or verb(action) not in self._plan_verbs
        ]
        if len(self._valid) <= FEW_ACTIONS:  # as in a maze, where the same action leads somewhere new
            return tuple(allowed or self._valid)
        untried = [action for action in allowed if action not in self._tried]
        in_vain = self._in_vain()
        promising = [action for action in untried if action not in in_vain]
        return tuple(promising or untried or allowed or self._valid)

    def account(self) -> str:
        """The state in a line. What was done is said only when it changes, since each word takes time."""
        if not self.subgoal:
            return "The plan is done, but the game is not won." if self.subgoals else ""
        parts = []
        if self._done and not self._tried:
            parts.append(f"Done: {', '.join(self._done)}.")
        parts.append(f"Next: {self.subgoal}.")
        if not self.ready() and (way := self._way()):
            parts.append(f"It was possible after: {', '.join(way)}.")
        return " ".join(parts)

    def _way(self) -> tuple[str, ...]:
        """The fewest actions from here that are known to make the next subgoal possible."""
        for way in self._ways():
            if way[0] in self._valid and way[0] not in self._tried and self._advances(way[-1], self.subgoal):
                return way[:-1]
        return ()

    def _in_vain(self) -> set[str]:
        """The actions that were tried for this subgoal before, and did not lead to it."""
        searches = {self.subgoal}
        if self._history and not self.reached:  # an earlier plan may have had other words for it
            searches.add(self._history[0].subgoal)
        tried = {step.action for step in self._history if step.subgoal in searches}
        return tried - {way[0] for way in self._ways()}

    def _ways(self) -> Iterator[tuple[str, ...]]:
        """Chains of actions, each of which unlocked the next, that end in the subgoal. The shortest first."""
        unlocked = dict.fromkeys(action for step in self._history for action in step.unlocked)
        chains: list[tuple[str, ...]] = [(action,) for action in unlocked if fulfils(action, self.subgoal)]
        for _ in range(_LONGEST_WAY):
            longer = {
                (step.action, chain[-1]): (step.action, *chain)
                for chain in chains
                for step in self._history
                if chain[0] in step.unlocked and step.action not in chain
            }
            chains = list(longer.values())
            yield from chains
