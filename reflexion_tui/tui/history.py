"""Stored runs, replayed in the same panes as live ones; and comparisons, from their form to their results."""

import contextlib
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from reflexion_tui.core.events import TaskFinished
from reflexion_tui.reports import compare, run_views
from reflexion_tui.reports.compare import Progress
from reflexion_tui.reports.design import DEFAULT_STRATEGIES, Choices, ComparisonForm, Design, design_of, items
from reflexion_tui.reports.results import results
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.store.runs import Runs
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.board import Board
from reflexion_tui.tui.dialogs import Choice, Picker, with_progress
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, fill_in, save_file
from reflexion_tui.tui.page import Key, ModelPage
from reflexion_tui.tui.pane import ReportPane
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.trials import TRIAL_BINDINGS, TrialsScreen

_BACK = Binding("escape", "app.pop_screen", "Go back")
_EXPORT = Binding("ctrl+s", "export", "Export the results")
_ABOUT_COMPARING = (
    "Each strategy runs these tasks with its own copy of the notebook. Blind retry, which uses no notebook, "
    "runs too. Enter starts with the usual choices."
)
_COMPARISON_FIELDS = (
    Field("Strategies (auto is ours, paper is the Reflexion paper's)", ", ".join(DEFAULT_STRATEGIES)),
    Field("Models", placeholder="the current one"),
    Field("Notebooks", placeholder="this one", is_path=True),
    Field("Lessons in a prompt", placeholder="as in the settings; or several, such as 1, 3"),
    Field("Temperatures for retry", placeholder="as in the settings; or several, such as 0.5, 1.1"),
    Field("Seeds", "1"),
    Field("Task files to transfer to", placeholder="none; their tasks get one try each", is_path=True),
)


async def open_earlier_run(services: Services) -> None:
    runs = services.runtime.runs
    choices = [Choice(each, runs.describe(each)) for each in runs.recent(500)]
    run = await Picker("Runs", choices, empty="No run yet. Close this, and r starts one.").ask(services.app)
    if run and design_of(run.plan):
        services.app.push_screen(CompareScreen(services, run.id, start=False))
    elif run:
        services.app.push_screen(ReplayScreen(runs, run.id))


async def start_comparison(services: Services, sources: Sources) -> None:
    async def designed(typed: list[str]) -> Design:
        strategies, models, notebooks, memory, temperatures, seeds, files = typed
        form = ComparisonForm(strategies, models, notebooks, memory, temperatures, seeds, tuple(items(files)))
        choices = Choices.read(form)
        if not choices.models:
            await services.readiness.model()
        await services.readiness.evaluators([*sources.load(), *Sources(files=choices.transfer).load()])
        return Design.of(services.runtime, sources, choices)

    app, title, keys = services.app, "Compare with blind retry", "enter start · esc cancel"
    if design := await fill_in(app, title, _COMPARISON_FIELDS, designed, _ABOUT_COMPARING, keys):
        run = await with_progress(app, "Loading the model", lambda _: compare.begin(services.runtime, design))
        app.push_screen(CompareScreen(services, run, start=True))


async def _export(app: App[Any], runs: Runs, run: int) -> None:
    async def write(typed: list[str]) -> None:
        path, format = Path(typed[0]).expanduser().absolute(), run_views.format_of(typed[0])
        await save_file(app, path, lambda: run_views.export(runs, run, format))

    field = Field("A .html, .md, .csv or .jsonl file", f"run-{run}.html", required=True)
    await fill_in(app, "Export", [field], write)


class ReplayScreen(TrialsScreen):
    TOPIC = "Replay"
    BINDINGS: ClassVar[list[BindingType]] = [_BACK, *TRIAL_BINDINGS, _EXPORT]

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
        await _export(self.app, self._runs, self._run.parent or self._run.id)


class CompareScreen(ModelPage):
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
        self.services, self._runs, self._start = services, services.runtime.runs, start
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
            tasks = [task for phase in design.tasks().values() for task in phase]
            await self.services.readiness.evaluators(tasks)
            comparing = compare.carry_out(self.services.runtime, self._run.id, design)
            async with contextlib.aclosing(comparing) as events:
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
        await _export(self.app, self._runs, self._run.id)

    def _draw_results(self) -> None:
        phases = results(self._runs, self._run)
        self._results.show(run_views.for_terminal(phases, "first" if self._is_finished else "none"))
