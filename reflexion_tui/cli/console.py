"""A run's events, as lines for people or as JSON."""

import textwrap

from reflexion_tui.cli.terminal import note, show
from reflexion_tui.core import events
from reflexion_tui.core.narration import outcome_line, summary_line, verdict_line
from reflexion_tui.core.text import one_line
from reflexion_tui.store.runs import as_json

_PUBLIC = {
    "task_started",
    "trial_started",
    "verdict",
    "lesson",
    "lesson_moved",
    "notice",
    "task_finished",
    "summary",
}
_STYLES = {"pass": "green", "fail": "red", "error": "yellow"}


class Reporter:
    def __init__(self, json: bool, tasks: int, done: int = 0) -> None:
        self._json, self._tasks, self._done = json, tasks, done

    def report(self, event: events.Event) -> None:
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
                for example in event.examples:
                    show(f"  {event.task}, trial {event.trial} is shown: {example}", "dim")
            case events.Judged():
                show(f"  {event.task}, trial {event.trial}: {verdict_line(event)}", _STYLES[event.status])
                if event.status == "fail" and event.feedback:
                    show(textwrap.indent(event.feedback, "      "), "dim")
            case events.LessonWritten():
                show(f"  {event.task}, {'new lesson' if event.saved else 'reflection'}: {event.text}", "cyan")
            case events.LessonMoved():
                show(f"  {event.task}: the lesson moves to {event.scope}", "cyan")
            case events.Notice():
                note(f"  {event.task}: {event.text}")
            case events.TaskFinished():
                self._done += 1
                show(f"[{self._done}/{self._tasks}] {event.task}: {outcome_line(event)}", "bold")
            case events.Summary():
                show(summary_line(event), "bold")
