"""A pane for a report that the commands print too."""

from typing import ClassVar

from rich.console import RenderableType
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static


class ReportPane(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "scroll_down"), Binding("k", "scroll_up")]

    def __init__(self) -> None:
        self._text = Static()
        super().__init__(self._text, id="report")

    def show(self, report: RenderableType | Content) -> None:
        self._text.update(report)

    def watch_show_vertical_scrollbar(self, is_shown: bool) -> None:
        self.border_subtitle = "↑↓ for the rest" if is_shown else ""
