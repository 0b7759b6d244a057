"""Whether the notebook beat the best way without one in a comparison, and where it made a difference."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.reports.results import ArmResult, Difference, Phase

_CHANGES_SHOWN = 3  # each way


@dataclass(frozen=True)
class Change:
    """A task that only one of the two arms solved."""

    task: str
    solved_with_notebook: bool
    lessons: tuple[str, ...]  # in the prompt of the notebook's best trial
    answer_with: str
    answer_without: str


@dataclass(frozen=True)
class Decision:
    notebook: ArmResult
    rival: ArmResult
    difference: Difference
    changes: Sequence[Change]
    lessons: Sequence[tuple[str, int]]  # each with the number of solved tasks that it was sent with

    @property
    def outcome(self) -> str:
        return "better" if self.difference.low > 0 else "worse" if self.difference.high < 0 else "unclear"

    @property
    def sentence(self) -> str:
        found, advice = {
            "better": ("beats", "Use the notebook for tasks like these."),
            "worse": ("loses to", f"Use {self.rival.label} for tasks like these."),
            "unclear": (
                "shows no clear difference from",
                "These tasks do not show that it helps; more might.",
            ),
        }[self.outcome]
        return one_line(
            f"The notebook ({self.notebook.label}) {found} the best way without one ({self.rival.label}): "
            f"{self.difference.words}. {advice}"
        )


def decide(phase: Phase) -> Decision | None:
    """Between the best arm with a notebook and the best without, on the same model."""

    def solved(arm: ArmResult) -> float:
        return sum(arm.shares(phase.budget).values())

    notebook = max((arm for arm in phase.arms if arm.uses_notebook), key=solved, default=None)
    if not notebook:
        return None
    rivals = [
        arm for arm in phase.arms if not arm.uses_notebook and arm.model == notebook.model and arm.outcomes
    ]
    rival = max(rivals, key=solved, default=None)
    if not rival or not (difference := notebook.difference_from(rival, phase.budget)):
        return None
    changes = [
        *(_change(notebook, rival, task, True) for task in difference.won[:_CHANGES_SHOWN]),
        *(_change(notebook, rival, task, False) for task in difference.lost[:_CHANGES_SHOWN]),
    ]
    return Decision(notebook, rival, difference, changes, notebook.helpful_lessons())


def _change(notebook: ArmResult, rival: ArmResult, task: str, won: bool) -> Change:
    seed, ours = notebook.outcome(task, solved=won)
    theirs = rival.outcome(task, solved=not won)[1]
    return Change(task, won, notebook.lessons.get((seed, task), ()), ours.answer, theirs.answer)


def detail_lines(decision: Decision) -> list[tuple[str, list[str]]]:
    """Headings, each with its lines."""
    sections = []
    if decision.lessons:
        lines = [f"{one_line(text)} ({counted(count, 'task')})" for text, count in decision.lessons[:8]]
        sections.append(("Lessons that were in the prompt when a task was solved", lines))
    for change in decision.changes:
        title = (
            f"{one_line(change.task)}: solved only "
            f"{'with' if change.solved_with_notebook else 'without'} the notebook"
        )
        with_it, without_it = _differing_lines(change.answer_with, change.answer_without)
        lines = [f"Lesson:  {one_line(lesson)}" for lesson in change.lessons]
        sections.append((title, [*lines, f"Without: {without_it}", f"With:    {with_it}"]))
    return sections


def _differing_lines(one: str, other: str) -> tuple[str, str]:
    """Of two long answers, what each has that the other lacks."""

    def own(answer: str, rest: str) -> str:
        shared = {line.strip() for line in rest.split("\n")}
        lines = [line for line in answer.split("\n") if line.strip() and line.strip() not in shared]
        return shorten(one_line(" ⏎ ".join(lines) or answer), 200) or "no answer"

    return own(one, other), own(other, one)
