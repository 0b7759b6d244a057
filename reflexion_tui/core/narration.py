"""Events in words, for the console and the app alike."""

from reflexion_tui.core import events
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.core.trial import SYMBOLS, Step

_ENDINGS = {"tokens": "out of tokens", "seconds": "out of time", "error": "an error, so nothing was learned"}


def verdict_line(verdict: events.Judged) -> str:
    tests = (
        f" {sum(check.passed for check in verdict.checks)}/{len(verdict.checks)}" if verdict.checks else ""
    )
    opinion = " (only a model’s opinion)" if verdict.opinion else ""
    return f"{SYMBOLS[verdict.status]} {verdict.status}{tests}{opinion}"


def step_line(step: Step) -> str:
    return f"{shorten(one_line(step.action), 200)} → {shorten(one_line(step.observation), 200)}"


def working_line(text: str, seconds: float) -> str:
    return f"{text}, {seconds:.0f} s"


def outcome_line(task: events.TaskFinished) -> str:
    remarks = [
        counted(task.trials, "trial"),
        counted(task.tokens, "token"),
        f"{task.seconds:.1f} s",
        f"signal: {task.signal}",
    ]
    if task.ended_by in _ENDINGS:
        remarks.append(_ENDINGS[task.ended_by])
    if task.hidden_passed is not None:
        remarks.append(f"hidden tests {'pass' if task.hidden_passed else 'fail'}")
    return f"{'solved' if task.solved else 'not solved'} ({', '.join(remarks)})"


def summary_line(summary: events.Summary) -> str:
    line = (
        f"Solved {summary.solved} of {summary.tasks} with {counted(summary.tokens, 'token')} in "
        f"{summary.seconds:.1f} s."
    )
    if summary.errors:
        line += f" {counted(summary.errors, 'task')} ended in an error."
    if summary.teacher_tasks:
        line += (
            f" The teacher was called for {counted(summary.teacher_tasks, 'task')} and used "
            f"{summary.teacher_tokens:,} of the tokens; {summary.taught} passed with one of its lessons."
        )
    if summary.false_passes or summary.false_fails:
        rates = (
            f"{count} ({count / summary.graded:.0%})" for count in (summary.false_passes, summary.false_fails)
        )
        line += " Of {} graded by hidden tests, false passes: {}, false fails: {}.".format(
            summary.graded, *rates
        )
    return line
