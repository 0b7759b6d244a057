"""The panes that show a run, live or replayed: tasks, trajectory and verdict."""

from collections.abc import Iterator, Mapping

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from reflexion_tui.core.text import one_line
from reflexion_tui.core.verdict import SYMBOLS
from reflexion_tui.tui import drawing
from reflexion_tui.tui.board import Board, TaskView, TrialView
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.rows import Row, Rows
from reflexion_tui.tui.stream import Stream


class TrialsScreen(Screen[None]):
    def __init__(self, board: Board, prompts: Mapping[str, str]) -> None:
        super().__init__()
        self.board, self.prompts = board, dict(prompts)
        self.following = True  # the cursor keeps to the running task until the operator moves it
        self.unfolded = False
        self._shown: tuple[str, int] = ("", 0)
        self.task_rows = Rows("tasks", "No tasks. Press n to type one.")
        self.trial_pane = Stream("trial")
        self.verdict_pane = VerticalScroll(Static(id="checks"), id="verdict")

    def panes(self) -> ComposeResult:
        self.task_rows.border_title, self.verdict_pane.border_title = "1 Tasks", "Verdict"
        yield self.task_rows
        yield self.trial_pane

    @property
    def selected(self) -> tuple[str, TaskView, int]:
        name, number = self.task_rows.key or ("", 0)
        task = self.board.tasks.get(name, TaskView())
        return name, task, number or task.latest

    def draw_tasks(self, key: tuple[str, int] | None = None) -> None:
        opened = (key or self.task_rows.key or ("",))[0]
        self.task_rows.show([row for name in self.prompts for row in self._rows(name, name == opened)], key)
        self.draw_trial()

    def draw_trial(self) -> None:
        name, task, number = self.selected
        title = f"2 {one_line(name)}" + (f" · trial {number} of {task.max_trials}" if number else "")
        self.trial_pane.border_title = drawing.plain(title)
        checks, verdict = self.query_one("#checks", Static), drawing.verdict(task, number)
        if verdict != checks.content:  # an update lays out the whole screen
            checks.update(verdict)
        self.draw_trajectory()

    def draw_trajectory(self) -> None:
        name, task, number = self.selected
        at_end = self.trial_pane.is_vertical_scroll_end
        self.trial_pane.show(drawing.trajectory(self.prompts.get(name, ""), task, number, self.unfolded))
        if (name, number) != self._shown:
            self._shown = name, number
            self.trial_pane.scroll_home(animate=False, immediate=True, force=True)
        elif task.running and at_end:
            self.trial_pane.scroll_end(animate=False, immediate=True, force=True)

    @on(Rows.Moved, "#tasks")
    def _cursor_moved(self) -> None:
        _, task, number = self.selected
        self.following = task.running and number == task.latest
        self.draw_tasks()

    def action_unfold(self) -> None:
        self.unfolded = not self.unfolded
        self.draw_trial()

    def action_prompt(self) -> None:
        _, task, number = self.selected
        self.app.push_screen(
            Reader("The exact prompt", drawing.prompts(task.trials.get(number, TrialView())))
        )

    def _rows(self, name: str, opened: bool) -> Iterator[Row]:
        task = self.board.tasks.get(name)
        if not task:
            yield Row((name, 0), name, mark="· ")
            return
        verdicts = {number: trial.verdict for number, trial in task.trials.items() if number}
        symbols = {number: SYMBOLS[each.status] if each else "…" for number, each in verdicts.items()}
        mark = "▶" if task.running else "·" if not task.finished else "✓" if task.finished.solved else "✗"
        yield Row((name, 0), f"{name} {''.join(symbols.values())}", "bold" * task.running, f"{mark} ")
        for number, each in verdicts.items() if opened else ():
            yield Row(
                (name, number),
                f"trial {number} {symbols[number]} {each.status if each else ''}",
                "dim",
                "   ",
            )
