"""Whether the notebook beat the best way without one in a comparison, and where it made a difference."""

from dataclasses import dataclass

from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.reports.results import ArmResult, Difference, Phase

_LESSONS_SHOWN = 8
_CHANGES_SHOWN = 3  # each way


@dataclass(frozen=True)
class Decision:
    notebook: ArmResult
    rival: ArmResult
    difference: Difference

    @property
    def outcome(self) -> str:
        return self.difference.outcome

    @property
    def sentence(self) -> str:
        advice = {
            "better": "Use the notebook for tasks like these.",
            "worse": f"Use {self.rival.label} for tasks like these.",
            "unclear": "These tasks do not show that it helps; more might.",
        }[self.outcome]
        names = f"The notebook ({self.notebook.label})", f"the best way without one ({self.rival.label})"
        return one_line(f"{self.difference.sentence(*names)} {advice}")


def decide(phase: Phase) -> Decision | None:
    """Between the best arm with a notebook and the best without, on the same model."""
    notebook = phase.best(arm for arm in phase.arms if arm.uses_notebook)
    if not notebook:
        return None
    rival = phase.best(
        arm for arm in phase.arms if not arm.uses_notebook and arm.model == notebook.model and arm.outcomes
    )
    if not rival or not (difference := notebook.difference_from(rival, phase.budget)):
        return None
    return Decision(notebook, rival, difference)


def detail_lines(decision: Decision) -> list[tuple[str, list[str]]]:
    """Headings, each with its lines."""
    sections = []
    if lessons := decision.notebook.helpful_lessons()[:_LESSONS_SHOWN]:
        lines = [f"{one_line(text)} ({counted(count, 'task')})" for text, count in lessons]
        sections.append(("Lessons that were in the prompt when a task was solved", lines))
    sections += [_change(decision, task, won=True) for task in decision.difference.won[:_CHANGES_SHOWN]]
    sections += [_change(decision, task, won=False) for task in decision.difference.lost[:_CHANGES_SHOWN]]
    return sections


def _change(decision: Decision, task: str, won: bool) -> tuple[str, list[str]]:
    """The section on a task that only one of the two arms solved."""
    seed, ours = decision.notebook.outcome(task, solved=won)
    _, theirs = decision.rival.outcome(task, solved=not won)
    with_it, without_it = _differing_lines(ours.answer, theirs.answer)
    lines = [f"Lesson:  {one_line(lesson)}" for lesson in decision.notebook.lessons.get((seed, task), ())]
    title = f"{one_line(task)}: solved only {'with' if won else 'without'} the notebook"
    return title, [*lines, f"Without: {without_it}", f"With:    {with_it}"]


def _differing_lines(one: str, other: str) -> tuple[str, str]:
    """Of two long answers, what each has that the other lacks."""

    def own(answer: str, rest: str) -> str:
        shared = {line.strip() for line in rest.split("\n")}
        lines = [line for line in answer.split("\n") if line.strip() and line.strip() not in shared]
        return shorten(one_line(" ⏎ ".join(lines) or answer), 200) or "no answer"

    return own(one, other), own(other, one)
