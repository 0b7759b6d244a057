"""What the panes have in common, and the pane for a report."""

from typing import ClassVar

from rich.console import RenderableType
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.scroll_view import ScrollView
from textual.widgets import Static


class Pane(ScrollView, can_focus=True):
    """A list or a text."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._titles = Content(), Content()

    def frame(self, title: Content, subtitle: Content) -> None:
        if (title, subtitle) != self._titles:  # setting either repaints the pane
            self.border_title, self.border_subtitle = self._titles = title, subtitle


class ReportPane(VerticalScroll):
    """For a report that the commands print too."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "scroll_down"), Binding("k", "scroll_up")]

    def __init__(self) -> None:
        self._text = Static()
        super().__init__(self._text, id="report")

    def show(self, report: RenderableType | Content) -> None:
        self._text.update(report)

    def watch_show_vertical_scrollbar(self, is_shown: bool) -> None:
        self.border_subtitle = "↑↓ for the rest" if is_shown else ""
