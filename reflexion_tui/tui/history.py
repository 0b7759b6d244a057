"""Stored runs: replayed in the same panes as live ones, or, for a comparison, as its results."""

import contextlib
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from reflexion_tui.core.events import TaskFinished
from reflexion_tui.files import Destination
from reflexion_tui.reports import compare, run_views
from reflexion_tui.reports.compare import Progress
from reflexion_tui.reports.design import design_of
from reflexion_tui.reports.results import results
from reflexion_tui.store.runs import Runs
from reflexion_tui.tui.bars import Key
from reflexion_tui.tui.board import Board
from reflexion_tui.tui.dialogs import Choice, Picker
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, fill_in, may_write, near
from reflexion_tui.tui.guard import guarded, tell
from reflexion_tui.tui.page import Page
from reflexion_tui.tui.pane import ReportPane
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.trials import TrialsScreen

_BACK = Binding("escape", "app.pop_screen", "Go back")
_EXPORT = Binding("ctrl+s", "export", "Export the results")


async def open_earlier_run(services: Services) -> None:
    runs = services.runtime.runs
    choices = [Choice(each, runs.describe(each)) for each in runs.recent(500)]
    if run := await Picker("Runs", choices, empty="No run yet. Close this, and r starts one.").ask(
        services.app
    ):
        is_comparison = design_of(run.plan) is not None
        services.app.push_screen(
            CompareScreen(services, run.id, start=False) if is_comparison else ReplayScreen(runs, run.id)
        )


async def _export(screen: Widget, runs: Runs, run: int) -> None:
    async def write(typed: list[str]) -> None:
        path = Path(typed[0]).expanduser().absolute()
        format, destination = run_views.format_of(typed[0]), Destination(path)
        if await may_write(screen.app, destination):
            destination.write(run_views.export(runs, run, format))
            tell(screen, f"Wrote {near(path)}")

    field = Field("A .html, .md, .csv or .jsonl file", f"run-{run}.html", required=True)
    await fill_in(screen.app, "Export", [field], write)


class ReplayScreen(TrialsScreen):
    TOPIC = "Replay"
    BINDINGS: ClassVar[list[BindingType]] = [
        _BACK,
        Binding("v", "prompt", "View the exact prompt"),
        Binding("z", "unfold", "Unfold reasoning and earlier steps"),
        _EXPORT,
    ]

    def __init__(self, runs: Runs, run: int, place: tuple[str, int] | None = None) -> None:
        board = Board()
        for event in runs.events(run):
            board.add(event)
        board.stop()
        super().__init__(board, dict.fromkeys(board.tasks, ""))
        self._runs, self._run, self._place = runs, runs.get(run), place
        self._description = runs.describe(self._run)

    def body(self) -> ComposeResult:
        yield self.panes()

    def on_mount(self) -> None:
        self.draw_tasks(self._place)

    def heading(self) -> tuple[Content, Content]:
        return plain("An earlier run", "bold"), plain("")

    def status(self) -> str:
        return self._description

    def keys(self) -> list[Key]:
        return [Key("escape", "back"), Key("v", "prompt"), Key("z", "unfold"), Key("ctrl+s", "export")]

    @guarded
    async def action_export(self) -> None:
        await _export(self, self._runs, self._run.parent or self._run.id)


class CompareScreen(Page):
    """Leaving it stops the comparison, which keeps its finished work."""

    TOPIC = "Comparison"
    BINDINGS: ClassVar[list[BindingType]] = [
        _BACK,
        Binding("r", "go_on", "Resume the comparison"),
        Binding("enter", "arm", "Replay one arm"),
        _EXPORT,
    ]

    def __init__(self, services: Services, run: int, start: bool) -> None:
        super().__init__()
        self._services, self._runs, self._start = services, services.runtime.runs, start
        self._run = self._runs.get(run)
        self._results = ReportPane()
        self._state = self._runs.describe(self._run)
        self._is_finished = self._runs.summary(run) is not None

    def body(self) -> ComposeResult:
        yield self._results

    def on_mount(self) -> None:
        self._draw_results()
        if self._start:
            self.action_go_on()

    def heading(self) -> tuple[Content, Content]:
        return plain(self._run.label, "bold"), plain("so far" if self.busy else "")

    def status(self) -> str:
        return self._state

    def in_use(self) -> str:
        return self._services.model_in_use

    def keys(self) -> list[Key]:
        if self.busy:
            return [Key("escape", "stop; h finds it again"), Key("enter", "replay an arm")]
        keys = [Key("escape", "back"), Key("enter", "replay an arm"), Key("ctrl+s", "export")]
        return keys if self._is_finished else [*keys, Key("r", "resume")]

    @guarded
    async def action_go_on(self) -> None:
        design = design_of(self._run.plan)
        if self.busy or not design:
            return
        progress = Progress(self._runs, self._run.id, design)
        with self.working("comparing"):
            self._state = progress.line
            await self._services.readiness.evaluators(
                [task for tasks in design.tasks().values() for task in tasks]
            )
            async with contextlib.aclosing(
                compare.carry_out(self._services.runtime, self._run.id, design)
            ) as events:
                async for leg, event in events:
                    if isinstance(event, TaskFinished):
                        progress.advance()
                        progress.draw_if_due(self._draw_results)
                    self._state = f"{progress.line} · {leg.label}"
        self._state, self._is_finished = f"Finished: {progress.line}", True
        self._draw_results()

    @guarded
    async def action_arm(self) -> None:
        arms = [Choice(each.id, self._runs.describe(each)) for each in self._runs.arms(self._run.id)]
        if arm := await Picker("Arms", arms, empty="No arm has begun yet.").ask(self.app):
            self.app.push_screen(ReplayScreen(self._runs, arm))

    @guarded
    async def action_export(self) -> None:
        await _export(self, self._runs, self._run.id)

    def _draw_results(self) -> None:
        phases = results(self._runs, self._run)
        self._results.show(run_views.for_terminal(phases, "first" if self._is_finished else "none"))
