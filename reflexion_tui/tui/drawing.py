"""Trials as styled text. Words from users and models are only ever appended, never parsed as markup."""

import difflib
from collections.abc import Iterable, Iterator

from textual.content import Content

from reflexion_tui.core import events
from reflexion_tui.core.narration import outcome_line, verdict_line
from reflexion_tui.core.text import counted, one_line, printable, shorten
from reflexion_tui.core.verdict import SYMBOLS, Status
from reflexion_tui.tui.board import TaskView, TrialView

_STATUS_STYLES = {"pass": "$text-success", "fail": "$text-error", "error": "$text-warning"}
_LONGEST = 20_000  # characters of one reply
_OPEN_STEPS = 8


def plain(text: str, style: str = "") -> Content:
    return (
        Content.styled(printable(text).expandtabs(4), style)
        if style
        else Content(printable(text).expandtabs(4))
    )


def _lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def diff(text: str) -> Content:
    styles = {"+": "$text-success", "-": "$text-error", "@": "dim"}
    return _lines(plain(line, styles.get(line[:1], "")) for line in text.split("\n"))


def trajectory(prompt: str, task: TaskView, number: int, unfolded: bool) -> Content:
    return _lines(_trajectory(prompt, task, number, unfolded))


def _trajectory(prompt: str, task: TaskView, number: int, unfolded: bool) -> Iterator[Content]:
    trial = task.trials.get(number, TrialView())
    yield plain(
        shorten(prompt.strip(), 400 if number and not unfolded else _LONGEST) + "\n", "dim" if number else ""
    )
    for lesson in trial.lessons:
        yield plain(f"Using: {lesson.text}", "$text-accent") + plain(f"  ({lesson.why})", "dim")
    for example in trial.examples:
        yield plain(f"Shown: {example}", "$text-accent")
    if trial.lessons or trial.examples:
        yield plain("")
    if trial.thinking:
        folded = f"▸ Reasoning, {counted(len(trial.thinking.split()), 'word')} (z unfolds)"
        yield plain(
            f"▾ Reasoning\n{shorten(trial.thinking.strip(), _LONGEST)}" if unfolded else folded, "dim italic"
        )
    if hidden := 0 if unfolded else max(len(trial.steps) - _OPEN_STEPS, 0):
        yield plain(f"▸ {counted(hidden, 'earlier step')} (z unfolds)", "dim italic")
    for step in trial.steps[hidden:]:
        yield _lines([plain(step.thought, "dim"), plain(f"> {step.action}", "bold"), plain(step.observation)])
    yield _attempt(trial, task.trials.get(number - 1), task.running)
    for role, title in (("tester", "Writing tests"), ("judge", "The judge"), ("reflector", "Reflection")):
        if said := trial.said.get(role):
            yield plain(f"\n{title}\n", "bold") + plain(said.strip())
    for news in trial.news:
        match news:
            case events.LessonWritten():
                yield plain(
                    f"\n{'New lesson' if news.saved else 'For this task only'}: {news.text}", "$text-accent"
                )
            case events.LessonMoved():
                yield plain(f"\nThe lesson passed, and moves to {news.scope}.", "$text-accent")
            case events.Notice():
                yield plain(f"\n{news.text}", "$text-warning")
    if task.working and number == task.latest:
        yield plain(f"\n… {task.working}", "dim italic")


def _attempt(trial: TrialView, previous: TrialView | None, running: bool) -> Content:
    said = shorten(trial.said.get("actor", ""), _LONGEST)
    if trial.kept_answer is None:
        return plain(said + "▌" * (running and bool(trial.prompts) and not trial.verdict))
    if trial.steps:
        return plain("")
    answer = shorten(trial.kept_answer.rstrip(), _LONGEST)
    if answer.startswith("--- "):
        return diff(answer)
    if "\n" not in answer:
        return plain(said.strip() or answer)
    if not previous or not previous.answer:
        return plain(answer)
    before, after = previous.answer.rstrip().split("\n"), answer.split("\n")
    changes = list(difflib.unified_diff(before, after, n=len(before) + len(after), lineterm=""))[3:]
    return (
        diff("\n".join(changes))
        if changes
        else plain(answer) + plain("\n(the same as the last trial)", "dim")
    )


def verdict(task: TaskView, number: int) -> Content:
    """The last one so far, so that a failure stays in view while the next trial is written."""
    judged = (task.trials[each].verdict for each in sorted(task.trials, reverse=True) if each <= number)
    found = next(filter(None, judged), None)
    if not found:
        return plain("No verdict yet.", "dim")
    lines = [plain(f"Trial {found.trial}: {verdict_line(found)}", f"bold {_STATUS_STYLES[found.status]}")]
    if task.finished and number == task.latest:
        lines[0] += plain(f" · {outcome_line(task.finished)}", "dim")
    for check in sorted(found.checks, key=lambda check: check.passed)[:100]:
        status: Status = "pass" if check.passed else "fail"
        words = (
            check.detail if check.name.partition("(")[0] in check.detail else f"{check.name} {check.detail}"
        )
        lines.append(plain(f"{SYMBOLS[status]} ", _STATUS_STYLES[status]) + plain(words))
    remarks = [
        line for line in found.feedback.split("\n") if not any(line in check.detail for check in found.checks)
    ]
    return _lines([*lines, *(plain(line) for line in remarks if line)])


def prompts(trial: TrialView) -> Content:
    last_by_role = {prompt.role: prompt for prompt in trial.prompts}
    parts = []
    for role, prompt in last_by_role.items():
        parts.append(plain(f"To the {role} ({counted(prompt.tokens, 'token')})", "bold reverse"))
        parts += [
            plain(f"{one_line(turn.role)}\n", "bold") + plain(turn.content + "\n") for turn in prompt.messages
        ]
    return _lines(parts) if parts else plain("No prompt has been sent in this trial.")
