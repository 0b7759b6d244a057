"""The terminal app. Its help and its palette are both read off the key bindings."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.live import WIDE
from reflexion_tui.tui.main_screen import MainScreen


class ReflexionApp(App[None]):
    TITLE = "reflexion"
    CSS_PATH = Path(__file__).with_name("styles.tcss")
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f1,question_mark", "help", "help", key_display="f1"),
        Binding("ctrl+q,q", "quit", "quit", key_display="q"),
    ]

    def __init__(
        self, runner: Runner, sources: Sources, tasks: Sequence[JudgedTask], start: bool = False
    ) -> None:
        super().__init__()
        self.main = MainScreen(runner, sources, tasks)
        self._start = start
        self.crash: Exception | None = None

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        if (saved := self.main.runner.settings.theme) in self.available_themes:
            self.theme = saved
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())
        if self._start:
            self.call_after_refresh(self.main.action_run_all)

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for topic, owner, binding in self._actions() if screen is self.main else ():
            run = functools.partial(self.run_action, binding.action, owner)
            yield SystemCommand(f"{topic}: {binding.tooltip}", f"Key: {self.get_key_display(binding)}", run)
        yield from super().get_system_commands(screen)

    def action_help(self) -> None:
        lines, last_topic = [plain("ctrl+p lists every action. tab and the mouse change panes. q quits.")], ""
        for topic, _, binding in self._actions():
            if topic != last_topic:
                lines.append(plain(f"\n{(last_topic := topic)}", "bold"))
            lines.append(
                plain(f"{self.get_key_display(binding):>7}  ", "$text-accent") + plain(binding.tooltip)
            )
        self.push_screen(Reader("Help", Content("\n").join(lines)))

    def _actions(self) -> Iterator[tuple[str, Widget, Binding]]:
        for topic, owner in (("Tasks", self.main), ("Notebook", self.main.notebook)):
            yield from ((topic, owner, each) for each in owner.BINDINGS if isinstance(each, Binding))

    def _remember_theme(self) -> None:
        runner = self.main.runner
        if self.theme != runner.settings.theme:
            with contextlib.suppress(ReflexionError):  # a read-only workspace
                runner.remember("theme", self.theme)

    def _fatal_error(self) -> None:
        """Textual would print a traceback here. The command reports the error as it does any other."""
        self.crash = self._exception
        self._close_messages_no_wait()
