"""The single lines above and below the panes."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.widget import Widget

from reflexion_tui.tui.drawing import plain

_KEY_STYLE = "bold $footer-key-foreground"
_GAP = 2


class Bar(Widget):
    """Text at both ends. The left gives way first, since the right is short and says what is in use."""

    ALLOW_SELECT = False

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._ends = Content(), Content()

    def show(self, left: Content, right: Content) -> None:
        if (left, right) != self._ends:
            self._ends = left, right
            self.refresh()

    def render(self) -> Content:
        left, right = self._ends
        right = right.truncate(self.size.width * 3 // 5, ellipsis=True)
        room = max(self.size.width - right.cell_length - (_GAP if right else 0), 1)
        return left.truncate(room, ellipsis=True, pad=True) + " " * _GAP + right if right else left


class Key(NamedTuple):
    name: str  # as Textual spells it
    does: str

    @property
    def shown(self) -> Content:
        name = self.name.replace("ctrl+", "^").replace("escape", "esc").replace("slash", "/")
        return plain(name, _KEY_STYLE) + plain(f" {self.does}")


class KeyBar(Widget):
    """The keys that apply now: as many as fit, in the order given, and then those that always do."""

    ALLOW_SELECT = False
    _ALWAYS = (Key("f1", "help"), Key("ctrl+q", "quit"))

    def __init__(self) -> None:
        super().__init__(id="keys")
        self._keys: Sequence[Key] = ()

    def show(self, keys: Sequence[Key]) -> None:
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Content:
        return Content(" " * _GAP).join(key.shown for key in self._fitting())

    def on_click(self, event: events.Click) -> None:
        end = self.styles.padding.left
        for key in self._fitting():
            end += key.shown.cell_length + _GAP
            if event.x < end:
                self.app.simulate_key(key.name)
                return

    def _fitting(self) -> list[Key]:
        keys = [*self._keys, *self._ALWAYS]
        while sum(key.shown.cell_length + _GAP for key in keys) - _GAP > self.size.width:
            if len(keys) == len(self._ALWAYS):
                break
            del keys[-len(self._ALWAYS) - 1]
        return keys
