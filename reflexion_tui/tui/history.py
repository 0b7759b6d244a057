"""Stored runs: replayed in the same panes as live ones, or, for a comparison, as its results."""

import contextlib
import functools
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Static

from reflexion_tui.core.events import TaskFinished
from reflexion_tui.experiments import compare, report
from reflexion_tui.experiments.design import design_of
from reflexion_tui.experiments.progress import Progress
from reflexion_tui.experiments.results import results
from reflexion_tui.runner.runner import Runner
from reflexion_tui.store.runs import Runs
from reflexion_tui.tui.board import Board
from reflexion_tui.tui.dialogs import Form, Picker
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.guard import guarded, tell
from reflexion_tui.tui.trials import TrialsScreen

_BACK, _EXPORT = Binding("escape", "app.pop_screen", "back"), Binding("ctrl+s", "export", "export")


async def _export(screen: Widget, runs: Runs, run: int) -> None:
    form = Form("Export", {"A .html, .md, .csv or .jsonl file": f"run-{run}.html"})
    if answer := await screen.app.push_screen_wait(form):
        path = Path(answer[0]).expanduser().absolute()
        report.write_export(runs, run, path)
        tell(screen, f"Wrote {path}")


class ReplayScreen(TrialsScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        _BACK,
        Binding("v", "prompt", "prompt"),
        Binding("z", "unfold", "unfold"),
        _EXPORT,
    ]

    def __init__(self, runs: Runs, run: int, place: tuple[str, int] | None = None) -> None:
        board = Board()
        for event in runs.events(run):
            board.add(event)
        board.stop()
        super().__init__(board, dict.fromkeys(board.tasks, ""))
        self._runs, self._run, self._place = runs, run, place

    def compose(self) -> ComposeResult:
        yield Container(*self.panes(), self.verdict_pane, id="replay")
        yield Static(plain(self._runs.describe(self._runs.get(self._run))), id="status")
        yield Footer()

    def on_mount(self) -> None:
        self.draw_tasks(self._place)

    @guarded
    async def action_export(self) -> None:
        await _export(self, self._runs, self._runs.get(self._run).parent or self._run)


class CompareScreen(Screen[None]):
    """Leaving it stops the comparison, which keeps its finished work."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _BACK,
        Binding("r", "go_on", "resume"),
        Binding("enter", "arm", "replay an arm"),
        _EXPORT,
    ]

    def __init__(self, runner: Runner, run: int, start: bool) -> None:
        super().__init__()
        self._runner, self._run, self._start = runner, runner.runs.get(run), start
        self._busy = False

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="comparison") as pane:
            pane.border_title = plain(self._run.label)
            yield Static(id="results")
        yield Static(id="status")
        yield Footer()

    def on_mount(self) -> None:
        self._draw(self._runner.runs.describe(self._run))
        if self._start:
            self.action_go_on()

    @guarded
    async def action_go_on(self) -> None:
        design = design_of(self._run.plan)
        if self._busy or not design:
            return
        progress = Progress(self._runner.runs, self._run.id, design)
        self._busy = True
        self._draw(progress.line)
        try:
            async with contextlib.aclosing(compare.carry_out(self._runner, self._run.id, design)) as events:
                async for leg, event in events:
                    if isinstance(event, TaskFinished):
                        progress.advance()
                        progress.draw_if_due(functools.partial(self._draw, f"{progress.line} · {leg.label}"))
            self._draw(f"Finished: {progress.line}")
        finally:
            self._busy = False

    @guarded
    async def action_arm(self) -> None:
        runs = self._runner.runs
        if arm := await self.app.push_screen_wait(
            Picker("Arms", [(each.id, runs.describe(each)) for each in runs.arms(self._run.id)])
        ):
            self.app.push_screen(ReplayScreen(runs, arm))

    @guarded
    async def action_export(self) -> None:
        await _export(self, self._runner.runs, self._run.id)

    def _draw(self, status: str) -> None:
        self.query_one("#results", Static).update(report.for_terminal(results(self._runner.runs, self._run)))
        self.query_one("#status", Static).update(plain(status))
