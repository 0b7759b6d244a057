"""What the screen knows of a run: its events, folded by task and trial."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from reflexion_tui.core import events
from reflexion_tui.core.trial import Step
from reflexion_tui.tui.phases import Phase


@dataclass
class TrialView:
    lessons: tuple[events.UsedLesson, ...] = ()
    examples: tuple[str, ...] = ()
    worked_examples: int = 0
    prompts: list[events.Prompted] = field(default_factory=list)
    said: dict[str, str] = field(default_factory=lambda: defaultdict(str))  # by role
    thinking: str = ""
    steps: list[Step] = field(default_factory=list)
    answer: str | None = None
    program: str = ""  # that made the steps, which are calls of tools
    verdict: events.Judged | None = None
    news: list[events.LessonWritten | events.LessonMoved | events.Notice] = field(default_factory=list)

    @property
    def kept_answer(self) -> str | None:
        """An evaluator may pass less than the whole attempt."""
        return (self.verdict and self.verdict.answer) or self.answer


@dataclass
class TaskView:
    max_trials: int = 0
    running: bool = False
    # Trial 0 holds what happens before the first, such as the writing of tests.
    trials: dict[int, TrialView] = field(default_factory=lambda: defaultdict(TrialView))
    finished: events.TaskFinished | None = None
    kind: str = ""  # known only while the run is live
    phase: Phase = field(default_factory=Phase)

    @property
    def working(self) -> str:
        return self.phase.line if self.running else ""

    @property
    def latest(self) -> int:
        return max(self.trials, default=0)

    def verdict_by(self, number: int) -> events.Judged | None:
        """The last one up to that trial, so that a failure stays in view while the next is written."""
        verdicts = (self.trials[each].verdict for each in sorted(self.trials, reverse=True) if each <= number)
        return next(filter(None, verdicts), None)


class Board:
    def __init__(self) -> None:
        self.kinds: Mapping[str, str] = {}  # of tasks, by their ids
        self.tasks: dict[str, TaskView] = {}
        self.speed = self.context = ""

    def is_solved(self, name: str) -> bool:
        finished = self.tasks[name].finished if name in self.tasks else None
        return bool(finished and finished.solved)

    def add(self, event: events.Event) -> None:
        match event:
            case events.TaskStarted():
                self.tasks[event.task] = TaskView(
                    event.max_trials, running=True, kind=self.kinds.get(event.task, "")
                )
            case events.TaskFinished():
                task = self.tasks.setdefault(event.task, TaskView())
                task.finished, task.running = event, False
            # An example's program runs with no task begun.
            case events.InTask() if event.task in self.tasks or isinstance(event, events.Stepped):
                task = self.tasks.setdefault(event.task, TaskView())
                task.phase.follow(event, task.kind)
                self._add_to_trial(task.trials[event.trial], event)

    def stop(self) -> None:
        for task in self.tasks.values():
            task.running = False

    def _add_to_trial(self, trial: TrialView, event: events.InTask) -> None:
        match event:
            case events.TrialStarted():
                trial.lessons, trial.examples = event.lessons, event.examples
                trial.worked_examples = event.worked_examples
            case events.Prompted():
                trial.prompts.append(event)
                trial.said[event.role] = ""
                self.context = f"context {event.tokens}/{event.context}"
            case events.Token(thinking=True):
                trial.thinking += event.text
            case events.Token():
                trial.said[event.role] += event.text
            case events.Replied():
                trial.said[event.role] = event.text
                trial.thinking = event.thinking or trial.thinking
                self.speed = f"{event.reply_tokens / max(event.seconds, 0.001):.0f} tok/s"
            case events.Stepped():
                trial.steps.append(event.step)
                trial.said["actor"] = ""
            case events.Attempted():
                trial.answer, trial.program = event.trajectory.answer, event.trajectory.program
            case events.Judged():
                trial.verdict = event
            case events.LessonWritten() | events.LessonMoved() | events.Notice():
                trial.news.append(event)
