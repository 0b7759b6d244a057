"""What lists and texts have in common as panes."""

from textual.content import Content
from textual.scroll_view import ScrollView


class Pane(ScrollView, can_focus=True):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._titles = Content(), Content()

    def frame(self, title: Content, subtitle: Content) -> None:
        if (title, subtitle) != self._titles:  # setting either repaints the pane
            self.border_title, self.border_subtitle = self._titles = title, subtitle
