"""The panes that show a run, live or replayed: tasks, trajectory and verdict."""

from collections.abc import Iterator, Mapping

from textual import on
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content

from reflexion_tui.core.trial import SYMBOLS
from reflexion_tui.tui import drawing
from reflexion_tui.tui.board import Board, TaskView, TrialView
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.drawing import lines, plain
from reflexion_tui.tui.page import Page
from reflexion_tui.tui.rows import ListRow, Rows
from reflexion_tui.tui.stream import Stream

_EARLIER_TRIALS = 3  # shown beside the latest, where there is room
TRIAL_BINDINGS = [
    Binding("v", "prompt", "View the exact prompt"),
    Binding("z", "unfold", "Unfold reasoning and earlier steps"),
]


class TrialsScreen(Page):
    def __init__(self, board: Board, prompts: Mapping[str, str]) -> None:
        super().__init__()
        self.board, self.prompts = board, dict(prompts)
        self.following = True  # the cursor keeps to the running task until the operator moves it
        self.unfolded = False
        self._shown: tuple[str, int] = ("", 0)
        self._above: list[Content] = []  # in the trial pane; it stands still while tokens stream
        self.task_rows = Rows("tasks", "No tasks. Press n to type one.")
        self.trial_pane, self.verdict_pane = Stream("trial"), Stream("verdict")
        self._earlier_pane, self._between_pane = Stream("earlier"), Stream("between")

    def panes(self) -> Horizontal:
        self.task_rows.border_title = "1 Tasks"
        self.verdict_pane.display = False
        self._earlier_pane.display = self._between_pane.display = self._between_pane.can_focus = False
        trials = Horizontal(self._earlier_pane, self._between_pane, self.trial_pane, id="trials")
        return Horizontal(self.task_rows, Vertical(trials, self.verdict_pane), id="run")

    @property
    def selected(self) -> tuple[str, TaskView, int]:
        name, number = self.task_rows.key or ("", 0)
        task = self.board.tasks.get(name, TaskView())
        return name, task, number or task.latest

    def next_step(self) -> str:
        """What can be done with the selected task."""
        return ""

    def draw_tasks(self, key: tuple[str, int] | None = None) -> None:
        opened = (key or self.task_rows.key or ("",))[0]
        self.task_rows.show([row for name in self.prompts for row in self._rows(name, name == opened)], key)
        self.draw_trial()

    def draw_trial(self) -> None:
        name, task, number = self.selected
        title = f"2 {name} · trial {number} of {task.max_trials}" if number else f"2 {name}"
        verdict = task.verdict_by(number)
        self.trial_pane.frame(plain(title), plain("" if verdict else self.next_step()))
        self.verdict_pane.display = bool(verdict)
        if verdict:
            heading = plain("Verdict · ") + drawing.verdict_title(verdict)
            self.verdict_pane.frame(heading, plain(self.next_step()))
            self.verdict_pane.show(drawing.verdict(task, verdict))
        prompt = self.prompts.get(name, "")
        self._above = [drawing.task_prompt(prompt, bool(number) and not self.unfolded)] if prompt else []
        self._draw_earlier_trials()
        self.draw_trajectory()

    def draw_trajectory(self) -> None:
        name, task, number = self.selected
        texts = [*self._above, drawing.trajectory(task, number, self.unfolded)]
        self.trial_pane.grows = task.running and number == task.latest
        self.trial_pane.show(*texts, anew=(name, number) != self._shown)
        self._shown = name, number

    def _draw_earlier_trials(self) -> None:
        """A trial that is chosen by its own row has the whole width."""
        name, task, number = self.selected
        are_shown = self.is_wide and self.task_rows.key == (name, 0) and number > 1
        between = drawing.between(task, number) if are_shown else []
        self._earlier_pane.display, self._between_pane.display = are_shown, bool(between)
        if not are_shown:
            return
        *older, last = range(max(number - _EARLIER_TRIALS, 1), number)
        texts = list(self._above)
        for each in older:
            story = [drawing.earlier_trial(task, each), *drawing.between(task, each + 1), plain("")]
            texts.append(lines([drawing.trial_title(task, each), *story]))
        title = drawing.trial_title(task, last)
        texts.append(lines([*([title] if older else []), drawing.earlier_trial(task, last)]))
        self._earlier_pane.frame(title, plain(""))
        self._earlier_pane.show(*texts, anew=(name, number) != self._shown)
        self._between_pane.show(plain("\n\n").join([plain("──▶", "$text-accent"), *between]))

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
        trial = task.trials.get(number, TrialView())
        self.app.push_screen(Reader("The exact prompt", drawing.prompts(trial)))

    def _rows(self, name: str, opened: bool) -> Iterator[ListRow]:
        task = self.board.tasks.get(name)
        if not task:
            yield ListRow((name, 0), name, mark="· ")
            return
        verdicts = {number: trial.verdict for number, trial in task.trials.items() if number}
        symbols = {number: SYMBOLS[each.status] if each else "…" for number, each in verdicts.items()}
        style = "bold" if task.running else ""
        yield ListRow((name, 0), f"{name} {''.join(symbols.values())}", style, f"{_mark(task)} ")
        if opened:
            for number, each in verdicts.items():
                text = f"trial {number} {symbols[number]} {each.status if each else ''}"
                yield ListRow((name, number), text, "dim", "  ")


def _mark(task: TaskView) -> str:
    if task.running:
        return "▶"
    if not task.finished:
        return "·"
    return "✓" if task.finished.solved else "✗"
