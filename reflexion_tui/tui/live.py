"""The main screen's layout, and the run that it shows."""

import contextlib
import functools
import gc
import time
from collections.abc import Sequence

from textual import events as ui
from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Footer, Static, Tab, Tabs

from reflexion_tui.core import events
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.narration import summary_line
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tui.board import Board
from reflexion_tui.tui.curation import NotebookPane
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.guard import guarded, tell
from reflexion_tui.tui.operator import Operator
from reflexion_tui.tui.trials import TrialsScreen

WIDE = 120  # columns from which the panes stand side by side
_PANES = ("tasks", "trial", "notebook")
_MODEL_USERS = ("run_tasks", "action_measure")
_FRAME = 1 / 12  # tokens are drawn in batches, so that keys never queue behind them
_QUIET = (events.Token, events.Prompted, events.Replied, events.Stepped)


@functools.cache
def _settle() -> None:
    """Once all is imported: searching that for garbage would stall the keys every second or so."""
    gc.freeze()


class LiveScreen(TrialsScreen):
    def __init__(self, runner: Runner, sources: Sources, tasks: Sequence[JudgedTask]) -> None:
        super().__init__(Board(), {task.id: task.prompt for task in tasks})
        self.runner, self.sources, self.tasks = runner, sources, {task.id: task for task in tasks}
        self.notebook = NotebookPane(runner, lambda: list(self.tasks.values()), self.claim_model)
        self.state = ""
        self._started = 0.0
        self._pending: list[events.Event] = []

    def compose(self) -> ComposeResult:
        self.operator = Operator(self.app, self.runner.settings.lessons.review)
        tabs = Tabs(
            *(Tab(f"{number} {name.title()}", id=f"to-{name}") for number, name in enumerate(_PANES, 1))
        )
        tabs.can_focus = False
        yield tabs
        yield Container(*self.panes(), self.notebook, self.verdict_pane, id="panes")
        yield Static(id="status")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.draw_tasks()
        self.draw_status()
        self.set_interval(_FRAME, self._draw_pending)
        self.set_interval(1, self._draw_times)

    @on(Tabs.TabActivated)
    def _tab_chosen(self, event: Tabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active:
            self.action_pane(str(event.tab.id).removeprefix("to-"))

    def on_descendant_focus(self, event: ui.DescendantFocus) -> None:
        if event.widget.id in _PANES and event.widget.has_focus:
            self.action_pane(event.widget.id)

    def action_pane(self, name: str) -> None:
        for each in _PANES:
            self.query_one(f"#{each}").set_class(each == name, "front")
        self.query_one(Tabs).active = f"to-{name}"
        self.set_focus(self.query_one(f"#{name}"))

    @property
    def busy(self) -> bool:
        return self._model_users() > 0

    def claim_model(self) -> None:
        """Called from the worker that wants it."""
        if self._model_users() > 1:
            raise BadInput("the model is busy; esc cancels what it is doing")

    def action_cancel(self) -> None:
        for worker in self.workers:
            if worker.group in _MODEL_USERS:
                worker.cancel()

    def action_pause(self) -> None:
        going = self.operator.going
        going.clear() if going.is_set() else going.set()
        self.draw_status()

    @guarded
    async def run_tasks(self, names: Sequence[str]) -> None:
        self.claim_model()
        runner = self.runner.variant(self.runner.settings)  # a later switch of model is for the next run
        tasks = [self.tasks[name] for name in names]
        self.following, self.state, self._started = True, "loading the model", time.monotonic()
        self.operator.going.set()
        self.draw_status()
        if self.app.size.width < WIDE and self.focused is not self.notebook:
            self.action_pane("trial")
        try:
            evaluators = runner.evaluators(tasks)
            sources = self.sources.but(only=tuple(names) if len(names) < len(self.tasks) else ())
            run = await runner.start(sources)
            self.state = "running"
            async with contextlib.aclosing(runner.play(run, evaluators, self.operator)) as stream:
                async for event in stream:
                    self.show_event(event)
        finally:
            self.board.stop()
            self.state, self._started = "stopped" if self._started else self.state, 0
            self._pending.append(events.Notice(task="", text=""))

    def show_event(self, event: events.Event) -> None:
        self.board.add(event)
        self._pending.append(event)
        if isinstance(event, events.TaskStarted):
            _settle()
        elif isinstance(event, events.Summary):
            self.state, self._started = summary_line(event), 0
        elif isinstance(event, events.Judged) and event.status == "error":
            tell(self, event.feedback, "error")
        elif isinstance(event, events.Notice) and not event.task:
            tell(self, event.text)

    def draw_status(self) -> None:
        settings, state = self.runner.settings, self.state
        if self._started:
            state = self.selected[1].working or f"{state} {time.monotonic() - self._started:.0f} s"
        if not self.operator.going.is_set():
            state = "paused after this trial: space goes on, l adds your lesson"
        modes = (settings.strategy, "review" * self.operator.reviews, "not learning" * (not settings.learn))
        parts = [
            state or "r runs the tasks",
            (settings.model or "no model").rpartition("/")[2],
            self.board.speed,
            self.board.context,
            *modes,
        ]
        self.query_one("#status", Static).update(plain(" · ".join(filter(None, parts))), layout=False)

    def _draw_times(self) -> None:
        self.draw_status()
        if self.selected[1].working:
            self.draw_trajectory()

    def _model_users(self) -> int:
        return sum(worker.group in _MODEL_USERS and not worker.is_finished for worker in self.workers)

    def _draw_pending(self) -> None:
        pending, self._pending = self._pending, []
        if all(isinstance(event, _QUIET) for event in pending):
            if pending:
                self.draw_trajectory()
            return
        name, task, _ = self.selected
        running = (other for other, view in self.board.tasks.items() if view.running)
        self.draw_tasks((name if task.running else next(running, name), 0) if self.following else None)
        _, task, number = self.selected
        self.notebook.in_use = (
            {lesson.id for lesson in task.trials[number].lessons} if task.running else set()
        )
        self.notebook.reload()
        self.draw_status()
