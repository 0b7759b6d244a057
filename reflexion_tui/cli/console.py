"""A run's events, as lines for people or as JSON."""

import asyncio
import shutil
import sys
import textwrap
import time

from reflexion_tui.cli.terminal import note, show
from reflexion_tui.core import events
from reflexion_tui.core.narration import outcome_line, step_line, summary_line, verdict_line, working_line
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.store.runs import as_json

_PUBLIC = {
    "task_started",
    "trial_started",
    "step",
    "verdict",
    "lesson",
    "lesson_moved",
    "notice",
    "task_finished",
    "summary",
}
_STYLES = {"pass": "green", "fail": "red", "error": "yellow"}
_LOG_EVERY = 10  # seconds, where there is no terminal on which to count them
_CLEAR_LINE = "\r\x1b[K"


class _Waiting:
    """Counts the seconds of a slow step. One that is quick, or only replayed, is not shown."""

    def __init__(self) -> None:
        self._steps: dict[str, tuple[str, float]] = {}  # by task, with the time at which each began
        self._timer: asyncio.TimerHandle | None = None
        self._is_drawn = False

    def report(self, event: events.Event) -> None:
        """Any other line would be written after ours, so ours is wiped first."""
        if self._is_drawn and event.event in (*_PUBLIC, "working"):
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
            self._is_drawn = False
        if isinstance(event, events.Working) and event.text:
            self._steps[event.task] = event.text, time.monotonic()
        elif isinstance(event, events.Working):
            self._steps.pop(event.task, None)
        elif isinstance(event, events.Summary):
            self._steps.clear()
        if self._steps and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(1, self._draw)
        elif self._timer and not self._steps:
            self._timer.cancel()
            self._timer = None

    def _draw(self) -> None:
        task, (text, began) = next(iter(self._steps.items()))
        line = f"{one_line(task)}: {working_line(text, time.monotonic() - began)}"
        self._is_drawn = sys.stderr.isatty()
        if self._is_drawn:
            width = shutil.get_terminal_size().columns - 3
            print(f"{_CLEAR_LINE}  {shorten(line, width)}", end="", file=sys.stderr, flush=True)
        else:
            note(f"  {line}")
        self._timer = asyncio.get_running_loop().call_later(1 if self._is_drawn else _LOG_EVERY, self._draw)


class Reporter:
    def __init__(self, json: bool, tasks: int, done: int = 0) -> None:
        self._json, self._tasks, self._done = json, tasks, done
        self._waiting = _Waiting()

    def report(self, event: events.Event) -> None:
        if not self._json:
            self._waiting.report(event)
        if isinstance(event, events.Judged) and event.status == "error":
            note(f"reflexion: {event.task}: {one_line(event.feedback)}")
        if not self._json:
            self._narrate(event)
        elif event.event in _PUBLIC:
            print(as_json(event), flush=True)

    def _narrate(self, event: events.Event) -> None:
        match event:
            case events.TrialStarted():
                for lesson in event.lessons:
                    show(f"  {event.task}, trial {event.trial} uses: {lesson.text} [{lesson.why}]", "dim")
                if event.worked_examples:
                    worked = counted(event.worked_examples, "worked example")
                    show(f"  {event.task}, trial {event.trial} uses {worked}", "dim")
                for example in event.examples:
                    show(f"  {event.task}, trial {event.trial} is shown: {example}", "dim")
            case events.Stepped():
                show(f"  {event.task}, trial {event.trial}: {step_line(event.step)}", "dim")
            case events.Judged():
                show(f"  {event.task}, trial {event.trial}: {verdict_line(event)}", _STYLES[event.status])
                if event.status == "fail" and event.feedback:
                    show(textwrap.indent(event.feedback, "      "), "dim")
            case events.LessonWritten():
                show(f"  {event.task}, {'new lesson' if event.saved else 'reflection'}: {event.text}", "cyan")
            case events.LessonMoved():
                show(f"  {event.task}: the lesson moves to {event.scope}", "cyan")
            case events.Notice():
                note(f"  {event.task}: {event.text}" if event.task else event.text)
            case events.TaskFinished():
                self._done += 1
                show(f"[{self._done}/{self._tasks}] {event.task}: {outcome_line(event)}", "bold")
                if event.changes and not event.proposal:  # no offer of them will follow
                    show(textwrap.indent(event.changes, "      "), "dim")
            case events.Summary():
                show(summary_line(event), "bold")
