"""What every full screen has: a heading, a status line, the keys that apply, and work that esc stops."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line
from reflexion_tui.tui.activity import Activity
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.services import Services

WIDE = 120  # columns from which there is room for more panes
FRAME = 1 / 12  # tokens are drawn in batches, so that keys never queue behind them
_BARS_EVERY = 0.2  # seconds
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


def _width_of(keys: Sequence[Key]) -> int:
    return sum(key.shown.cell_length + _GAP for key in keys) - _GAP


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
        while len(keys) > len(self._ALWAYS) and _width_of(keys) > self.size.width:
            del keys[-len(self._ALWAYS) - 1]
        return keys


class Page(Screen[None]):
    TOPIC = ""  # heads its keys in the help and the palette

    def __init__(self) -> None:
        super().__init__()
        self.activities: list[Activity] = []
        self._heading_bar, self._status_bar, self._key_bar = Bar("heading"), Bar("status"), KeyBar()

    def compose(self) -> ComposeResult:
        yield self._heading_bar
        yield from self.body()
        yield self._status_bar
        yield self._key_bar

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def heading(self) -> tuple[Content, Content]:
        """Its left end and its right."""
        raise NotImplementedError

    def status(self) -> str:
        return self.activities[-1].line if self.activities else ""

    def in_use(self) -> str:
        """The right end of the status line."""
        return ""

    def keys(self) -> list[Key]:
        """The most useful first."""
        raise NotImplementedError

    def topics(self) -> list[tuple[str, Widget]]:
        """The widgets whose bindings the help and the palette list."""
        return [(self.TOPIC, self)]

    def on_mount(self) -> None:
        self.call_later(self.draw_bars)  # once a subclass has filled its panes
        self.set_interval(_BARS_EVERY, self.draw_bars)

    def on_descendant_focus(self) -> None:
        self.draw_bars()

    def on_unmount(self) -> None:
        for activity in self.activities:
            activity.stop()

    def draw_bars(self) -> None:
        self._heading_bar.show(*self.heading())
        self._status_bar.show(plain(one_line(self.status())), plain(one_line(self.in_use())))
        self._key_bar.show(self.keys())

    @property
    def is_wide(self) -> bool:
        return self.app.size.width >= WIDE

    @property
    def busy(self) -> bool:
        return bool(self.activities)

    def refuse_if_busy(self) -> None:
        if self.busy:
            raise BadInput("the model is busy; esc cancels what it is doing")

    @contextlib.contextmanager
    def working(self, label: str) -> Iterator[Activity]:
        self.activities.append(activity := Activity(label))
        self.draw_bars()
        try:
            yield activity
        finally:
            self.activities.remove(activity)

    def action_cancel(self) -> None:
        if self.activities:
            self.activities[-1].stop()

    def action_back(self) -> None:
        if self.busy:
            self.action_cancel()
        else:
            self.app.pop_screen()


class ModelPage(Page):
    """One on which the model works."""

    services: Services

    def in_use(self) -> str:
        return self.services.model_in_use
