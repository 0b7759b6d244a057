"""What a run or a comparison showed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.core.events import TaskFinished
from reflexion_tui.core.evidence import paired_difference, wilson
from reflexion_tui.reports.design import BASELINE, Arm, design_of, legs
from reflexion_tui.store.runs import Run, Runs

_TRIALS_SHOWN = 8
_FINDINGS = {"better": "beats", "worse": "loses to", "unclear": "shows no clear difference from"}


class Difference(NamedTuple):
    """Between two arms, paired by task or by row. Shares run from -1 to 1."""

    gap: float
    low: float
    high: float
    won: list[str]
    lost: list[str]
    tasks: int

    @classmethod
    def between(cls, ours: Mapping[str, float], theirs: Mapping[str, float]) -> "Difference":
        """Each gives the share of seeds that solved a task, by its name."""
        gaps = {name: share - theirs[name] for name, share in ours.items() if name in theirs}
        won, lost = ({name: abs(gap) for name, gap in gaps.items() if gap * sign > 0} for sign in (1, -1))
        low, high = paired_difference(sum(won.values()), sum(lost.values()), len(gaps))
        return cls(sum(gaps.values()) / max(len(gaps), 1), low, high, list(won), list(lost), len(gaps))

    @property
    def outcome(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"

    def sentence(self, ours: str, theirs: str) -> str:
        return (
            f"{ours} {_FINDINGS[self.outcome]} {theirs}: "
            f"{self.gap * 100:+.0f} points ({self.low * 100:+.0f} to {self.high * 100:+.0f}), "
            f"winning {len(self.won)} and losing {len(self.lost)} of {self.tasks} tasks."
        )


class Cost(NamedTuple):
    tokens: int
    trials: int


@dataclass
class ArmResult:
    label: str
    outcomes: list[tuple[int, TaskFinished]] = field(default_factory=list)  # each with its seed
    baseline: "ArmResult | None" = None
    model: str = ""
    uses_notebook: bool = False
    # Both are of the best trial, by seed and task.
    lessons: dict[tuple[int, str], tuple[str, ...]] = field(default_factory=dict)
    costs: dict[tuple[int, str], Cost] = field(default_factory=dict)  # up to its verdict

    def cost(self, seed: int, task: TaskFinished) -> Cost:
        """A right answer that its signal failed was in hand before the trials that followed it."""
        return self.costs.get((seed, task.task), Cost(task.tokens, task.trials))

    def outcome(self, task: str, solved: bool) -> tuple[int, TaskFinished]:
        """Of a seed on which the task went this way, if there is one."""
        of_task = (each for each in self.outcomes if each[1].task == task)
        return max(of_task, key=lambda each: each[1].solved == solved)

    def helpful_lessons(self) -> list[tuple[str, int]]:
        solved = ((seed, task.task) for seed, task in self.outcomes if task.solved)
        uses = dict.fromkeys((text, place[1]) for place in solved for text in self.lessons.get(place, ()))
        return Counter(text for text, _ in uses).most_common()

    def difference_from(self, other: "ArmResult", budget: int) -> Difference | None:
        difference = Difference.between(self.shares(budget), other.shares(budget))
        return difference if difference.tasks else None

    def shares(self, tokens: float, trials: float = float("inf")) -> dict[str, float]:
        """For each task, the share of seeds that solved it within the budget."""
        solved = defaultdict(list)
        for seed, task in self.outcomes:
            cost = self.cost(seed, task)
            solved[task.task].append(task.solved and cost.tokens <= tokens and cost.trials <= trials)
        return {name: sum(seeds) / len(seeds) for name, seeds in solved.items()}

    def curve(self, budget: int, points: int) -> list[float]:
        """The share solved as the budget grows."""
        costs = [self.cost(seed, task).tokens for seed, task in self.outcomes if task.solved]
        return [
            sum(cost <= budget * step / points for cost in costs) / max(len(self.outcomes), 1)
            for step in range(1, points + 1)
        ]

    def summary(self, budget: int, max_trials: int) -> dict[str, Any]:
        """Seeds are averaged within a task: they are no independent tasks."""
        shares, tasks = self.shares(budget), [task for _, task in self.outcomes]
        solved, passes = sum(shares.values()), sum(task.solved for task in tasks)
        fields: dict[str, Any] = {
            "arm": self.label,
            "tasks": len(shares),
            "solved": round(solved, 2),
            "interval": [round(edge, 3) for edge in wilson(solved, len(shares))],
            "by_trial": [
                round(sum(self.shares(float("inf"), k).values()), 2) for k in range(1, max_trials + 1)
            ],
            "tokens_per_solved": round(sum(task.tokens for task in tasks) / passes) if passes else None,
            "seconds_per_solved": round(sum(task.seconds for task in tasks) / passes, 1) if passes else None,
            "errors": sum(task.ended_by == "error" for task in tasks),
        }
        if not self.baseline or not (found := self.difference_from(self.baseline, budget)):
            return fields
        return fields | {
            "baseline": self.baseline.label,
            "difference": round(found.gap, 3),
            "difference_interval": [round(found.low, 3), round(found.high, 3)],
            "won": found.won,
            "lost": found.lost,
            "sentence": found.sentence(self.label, self.baseline.label),
        }


@dataclass
class Phase:
    title: str
    arms: Sequence[ArmResult]
    budget: int  # tokens for each task, all roles counted
    max_trials: int
    replayed: bool = False

    def best(self, arms: Iterable[ArmResult]) -> ArmResult | None:
        return max(arms, key=lambda arm: sum(arm.shares(self.budget).values()), default=None)

    @property
    def summaries(self) -> list[dict[str, Any]]:
        withheld = {"seconds_per_solved": None} if self.replayed else {}
        return [arm.summary(self.budget, self.max_trials) | withheld for arm in self.arms]

    @property
    def token_curves(self) -> list[list[float]]:
        return [arm.curve(self.budget, 100) for arm in self.arms]

    @property
    def trial_curves(self) -> list[list[float]]:
        return [[solved / max(each["tasks"], 1) for solved in each["by_trial"]] for each in self.summaries]


def results(runs: Runs, run: Run) -> list[Phase]:
    settings, design = run.plan["settings"], design_of(run.plan)
    if not design:
        alone = ArmResult(
            settings["strategy"], [(settings["seed"], task) for task in runs.finished(run.id).values()]
        )
        return [Phase("Tasks", [alone], _most_spent([alone]), min(settings["max_trials"], _TRIALS_SHOWN))]
    stored = {each.label: each.id for each in runs.arms(run.id)}
    phases = []
    for transfer in (False, True) if design.transfer else (False,):
        arms = {arm: _empty_result(arm) for arm in design.arms}
        for leg in legs(design):
            if leg.transfer == transfer and leg.label in stored:
                _add_outcomes(arms[leg.arm], runs, stored[leg.label], settings["seed"] + leg.seed)
        title, budget, trials = (
            ("Transfer, one trial each", None, 1)
            if transfer
            else ("At equal tokens", settings["max_tokens"], settings["max_trials"])
        )
        budget = budget or _most_spent(arms.values())
        phase = Phase(title, list(arms.values()), budget, min(trials, _TRIALS_SHOWN), design.replay)
        retries = [arm for arm in arms if arm.strategy == BASELINE]
        for arm in arms.keys() - retries:
            arms[arm].baseline = phase.best(arms[each] for each in retries if each.model == arm.model)
        phases.append(phase)
    return phases


def _empty_result(arm: Arm) -> ArmResult:
    uses_notebook = strategy_named(arm.strategy).keeps_lessons_in == "notebook"
    return ArmResult(arm.label, model=arm.model, uses_notebook=uses_notebook)


def _add_outcomes(result: ArmResult, runs: Runs, run: int, seed: int) -> None:
    finished = runs.finished(run)
    result.outcomes += [(seed, task) for task in finished.values()]
    for verdict in runs.verdicts(run):
        if verdict.task in finished and verdict.trial == finished[verdict.task].kept_trial:
            result.costs[seed, verdict.task] = Cost(verdict.tokens, verdict.trial)
    for trial in runs.trials_started(run) if result.uses_notebook else ():
        if trial.task in finished and trial.trial == finished[trial.task].kept_trial:
            result.lessons[seed, trial.task] = tuple(lesson.text for lesson in trial.lessons)


def _most_spent(arms: Iterable[ArmResult]) -> int:
    return max((task.tokens for arm in arms for _, task in arm.outcomes), default=0)
