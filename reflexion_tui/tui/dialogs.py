"""Small modal screens. Escape always answers None."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.text import one_line
from reflexion_tui.tui.activity import Activity
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.rows import ListRow, Rows
from reflexion_tui.tui.stream import Stream

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Close")]

    def __init__(self, title: str, hint: str) -> None:
        super().__init__()
        self._title, self._hint = title, hint

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as box:
            box.border_title, box.border_subtitle = Content(one_line(self._title)), Content(self._hint)
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    async def ask(self, app: App[Any]) -> T | None:
        """Call it from a worker. If that is cancelled, the dialog closes."""
        try:
            return await app.push_screen_wait(self)
        except asyncio.CancelledError:
            if self.is_active:
                self.dismiss(None)
            raise


class Reader(Dialog[str]):
    """Text to read. With choices, it answers the one picked, by its first letter or its button."""

    def __init__(
        self, title: str, text: Content, choices: Sequence[str] = (), enter_picks: bool = True
    ) -> None:
        """Enter picks the first choice, unless a stray key must not decide the matter."""
        self._text, self._choices = text, choices
        self._default = choices[0] if choices and enter_picks else None
        hints = [
            f"{each[0].lower()}{' or enter' if each == self._default else ''} {each.lower()}"
            for each in choices
        ]
        super().__init__(title, " · ".join([*hints, "esc close"]))

    def body(self) -> ComposeResult:
        yield (pane := Stream("reading"))
        pane.show(self._text)
        if self._choices:
            buttons = [Button(each, name=each, compact=True) for each in self._choices]
            yield Horizontal(*buttons, classes="choices")

    def on_key(self, event: events.Key) -> None:
        by_key: dict[str, str | None] = {each[0].lower(): each for each in self._choices}
        if not isinstance(self.focused, Button) and (self._default or not self._choices):
            by_key["enter"] = self._default
        if event.key in by_key:
            event.stop()
            self.dismiss(by_key[event.key])

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class Choice(NamedTuple, Generic[T]):
    value: T
    label: str
    detail: str = ""


class Picker(Dialog[T]):
    def __init__(self, title: str, choices: Sequence[Choice[T]], above: str = "", empty: str = "") -> None:
        super().__init__(title, "↑↓ move · enter choose · esc close" if choices else "esc close")
        self._choices, self._above, self._empty = choices, above, empty

    def body(self) -> ComposeResult:
        if self._above:
            yield Static(plain(self._above + "\n"))
        yield (rows := Rows("choices", self._empty))
        listed = [
            ListRow(place, label, "bold" if detail else "", " ", detail, most_lines=3)
            for place, (_, label, detail) in enumerate(self._choices)
        ]
        rows.show(listed)

    @on(Rows.Chosen)
    def _choose(self, event: Rows.Chosen) -> None:
        self.dismiss(self._choices[event.rows.key].value)


class ProgressDialog(Dialog[None]):
    def __init__(self, title: str, activity: Activity) -> None:
        super().__init__(title, "esc stop")
        self._activity = activity

    def body(self) -> ComposeResult:
        yield Static(plain(self._activity.line))

    def on_mount(self) -> None:
        self.set_interval(
            0.1, lambda: self.query_one(Static).update(plain(self._activity.line), layout=False)
        )


async def with_progress(app: App[Any], title: str, work: Callable[[Progress], Awaitable[T]]) -> T:
    """Shows how far the work has come. Escape cancels it, and the task that awaits it."""
    activity, is_done = Activity("starting"), False

    def closed(_: None) -> None:
        if not is_done:
            activity.stop()

    await app.push_screen(dialog := ProgressDialog(title, activity), closed)
    try:
        return await work(activity.report)
    finally:
        is_done = True
        if dialog.is_active:
            dialog.dismiss(None)
