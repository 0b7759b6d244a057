"""The layout of the screen for tasks, and the run that it shows."""

import asyncio
import contextlib
import functools
import gc
from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from reflexion_tui.core import events
from reflexion_tui.core.lesson import Scope, scopes_of
from reflexion_tui.core.narration import summary_line
from reflexion_tui.runtime.last_work import TaskWork
from reflexion_tui.runtime.sources import runs_of
from reflexion_tui.store.runs import FirstTry, first_tries
from reflexion_tui.tui import payoff
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.board import Board
from reflexion_tui.tui.curation import NotebookPane
from reflexion_tui.tui.operator import Operator
from reflexion_tui.tui.page import FRAME
from reflexion_tui.tui.rows import Rows
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.stream import Stream
from reflexion_tui.tui.trials import TrialsScreen
from reflexion_tui.tui.work_screen import WorkScreen

_QUIET = (events.Token, events.Prompted, events.Replied, events.Stepped)
_NO_LESSONS = "No lessons yet for this task. A failure writes one, and a adds your own."


@functools.cache
def _freeze_imports() -> None:
    """Once all is imported: searching that for garbage would stall the keys every second or so."""
    gc.freeze()


class LiveScreen(TrialsScreen, WorkScreen):
    def __init__(self, services: Services, work: TaskWork) -> None:
        super().__init__(Board(), {task.id: task.prompt for task in work.tasks})
        self.services, self.runtime, self.sources = services, services.runtime, work.sources
        self.tasks = {task.id: task for task in work.tasks}
        self.operator = Operator(services.app, self.runtime.settings.lessons.review)
        self.notebook = NotebookPane(self.runtime, f"3 {self.runtime.notebook.path.name}", _NO_LESSONS)
        self.payoff_pane = Stream("payoff")
        self.first_tries: list[FirstTry] = []
        self.ending = ""  # how the last run here ended
        self._to_run = work.to_run
        self._begun = set(work.to_run)  # tasks whose earlier results no longer count
        self._pending: list[events.Event] = []

    def body(self) -> ComposeResult:
        self.payoff_pane.border_title, self.payoff_pane.border_subtitle = "Passes at the first try", "P more"
        self.payoff_pane.can_focus = False
        yield self.panes()
        yield Horizontal(self.notebook, self.payoff_pane, id="learned")

    def on_mount(self) -> None:
        self.draw_tasks()
        self._draw_notebook()
        self.set_interval(FRAME, self._draw_pending)
        self.set_interval(0.5, self._draw_phase)
        self.call_after_refresh(self._start)

    def on_resize(self) -> None:
        self.draw_trial()
        self._draw_notebook()

    def _start(self) -> None:
        self._recall_earlier_runs()
        if self._to_run:
            self.run_tasks(self._to_run)

    def action_pane(self, name: str) -> None:
        self.set_focus(self.query_one(f"#{name}"))

    def action_pause(self) -> None:
        going = self.operator.going
        if going.is_set() and self.busy:
            going.clear()
        else:
            going.set()
        self.draw_bars()

    def status(self) -> str:
        if not self.busy:
            return self.ending
        if not self.operator.going.is_set():
            if self.operator.owes_verdict:
                return "waiting for your verdict: space asks again"
            return "paused after this trial: space goes on"
        return super().status()

    def in_use(self) -> str:
        settings = self.runtime.settings
        parts = [super().in_use(), self.board.speed if self.busy or self.is_wide else ""]
        parts += [self.board.context] if self.is_wide else []
        parts += [settings.strategy] if self.is_wide or settings.strategy != "auto" else []
        parts += ["review"] if self.operator.reviews else []
        parts += [] if settings.learn else ["not learning"]
        return " · ".join(filter(None, parts))

    @guarded
    async def run_tasks(self, names: Sequence[str]) -> None:
        self.refuse_if_busy()
        self.following, self.ending = True, "stopped"
        self.operator.going.set()
        with self.working("loading the model") as activity:
            try:
                await self.services.readiness.model()
                evaluators = await self.services.readiness.evaluators([self.tasks[name] for name in names])
                # A later switch of model is for the next run.
                runtime = self.runtime.variant(self.runtime.settings)
                only = tuple(names) if len(names) < len(self.tasks) else ()
                run = await runtime.start(self.sources.but(only=only))
                self._begun.update(names)
                for name in names:
                    self.board.tasks.pop(name, None)
                self.board.kinds = {name: self.tasks[name].kind for name in names}
                finished = 0
                async with contextlib.aclosing(runtime.play(run, evaluators, self.operator)) as stream:
                    async for event in stream:
                        finished += isinstance(event, events.TaskFinished)
                        self._note(event)
                        busy = (each.phase.name for each in self.board.tasks.values() if each.running)
                        activity.report(next(busy, "running"), finished, len(names))
            finally:
                self.board.stop()
                self._pending.append(events.Notice(task="", text=""))  # so that everything is drawn again

    def _note(self, event: events.Event) -> None:
        self.board.add(event)
        self._pending.append(event)
        match event:
            case events.TaskStarted():
                _freeze_imports()
            case events.Summary():
                self.ending = summary_line(event)
            case events.Judged(status="error"):
                tell(self, event.feedback, "error")
            case events.Judged(trial=1):
                trial = self.board.tasks[event.task].trials[1]
                was_helped = bool(trial.lessons or trial.examples or trial.worked_examples)
                self.first_tries.append(FirstTry(event.task, event.passed, was_helped))
            case events.Notice(task=""):
                tell(self, event.text)

    @guarded
    async def _recall_earlier_runs(self) -> None:
        """Each task's last trials, and the chosen model's first tries. Keys get their turn in between."""
        runtime, recalled = self.runtime, set[str]()
        model, latest_task = runtime.ledger().model, ""
        for run, names in list(runs_of(runtime.runs, list(self.tasks.values()))):
            if run.model == model:
                tries = first_tries(runtime.notebook.database, run.id)
                self.first_tries[:0] = [each for each in tries if each.task in names]
            board, wanted = Board(), names - recalled - self._begun
            for event in runtime.runs.events(run.id) if wanted else ():
                board.add(event)
                await asyncio.sleep(0)
            board.stop()
            for name, task in board.tasks.items():
                if name in wanted - self._begun:
                    self.board.tasks[name] = task
                    recalled.add(name)
                    latest_task = latest_task or name
            await asyncio.sleep(0)
        is_untouched = self.following and not self._begun
        self.draw_tasks((latest_task, 0) if latest_task and is_untouched else None)
        self._draw_notebook()

    @on(Rows.Moved, "#tasks")
    def _draw_notebook(self) -> None:
        name, view, number = self.selected
        task, notebook = self.tasks.get(name), self.notebook
        scopes = [Scope("task", name), *payoff.tags_of(task), *scopes_of(task)] if task else []
        notebook.part = list(dict.fromkeys(scopes))
        notebook.in_use = {lesson.id for lesson in view.trials[number].lessons} if view.running else set()
        tries = payoff.by_tag(self.first_tries, self.tasks)
        self.payoff_pane.show(payoff.first_tries(tries))
        notebook.remarks = {
            tag: f"first tries {payoff.over_time([each.passed for each in own])}"
            for tag, own in tries.items()
            if tag.name and not self.is_wide
        }
        notebook.reload()

    def _draw_phase(self) -> None:
        if self.selected[1].working:
            self.draw_trajectory()

    def _draw_pending(self) -> None:
        pending, self._pending = self._pending, []
        if all(isinstance(event, _QUIET) for event in pending):
            if pending:
                self.draw_trajectory()
            return
        name, task, _ = self.selected
        running = (other for other, view in self.board.tasks.items() if view.running)
        self.draw_tasks((name if task.running else next(running, name), 0) if self.following else None)
        self._draw_notebook()
        self.draw_bars()
