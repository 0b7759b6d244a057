"""Small modal screens. Escape always answers None."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static, TextArea

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.text import one_line, printable
from reflexion_tui.tui.rows import Row, Rows

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Close")]

    def __init__(self, title: str, hint: str) -> None:
        super().__init__()
        self._title, self._hint = title, hint

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title, box.border_subtitle = Content(one_line(self._title)), self._hint
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError


class Reader(Dialog[str]):
    """Text to read. With choices, it answers the one picked, by its first letter or its button."""

    def __init__(self, title: str, text: Content, choices: Sequence[str] = ()) -> None:
        super().__init__(
            title, " · ".join([*(f"{each[0].lower()} {each.lower()}" for each in choices), "esc close"])
        )
        self._text, self._choices = text, choices

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._text), classes="reading")
        if self._choices:
            yield Horizontal(
                *(Button(each, name=each, compact=True) for each in self._choices), classes="choices"
            )

    def on_key(self, event: events.Key) -> None:
        if picked := next((each for each in self._choices if each[0].lower() == event.key), None):
            event.stop()
            self.dismiss(picked)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class Form(Dialog[list[str]]):
    """One line for each label. Enter in any of them answers."""

    def __init__(
        self, title: str, fields: Mapping[str, str], above: str = "", hint: str = "enter save · esc cancel"
    ) -> None:
        super().__init__(title, hint)
        self._fields, self._above = fields, above
        self.set_class(len(fields) > 4, "dense")  # to fit 24 lines

    def body(self) -> ComposeResult:
        if self._above:
            yield VerticalScroll(Static(Content(printable(self._above))), classes="reading", can_focus=False)
        for label, value in self._fields.items():
            yield Static(Content(label), classes="label")
            yield Input(one_line(value), compact=True, select_on_focus=False)

    @on(Input.Submitted)
    def _submit(self) -> None:
        self.dismiss([field.value.strip() for field in self.query(Input)])


class Editor(Dialog[bool]):
    """Stays open, with the text, for as long as `save` refuses it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", "Save")]

    def __init__(self, title: str, text: str, save: Callable[[str], object]) -> None:
        super().__init__(title, "ctrl+s save · esc discard")
        self._text, self._save = text, save

    def body(self) -> ComposeResult:
        yield TextArea(printable(self._text), compact=True, show_line_numbers=True)

    def action_save(self) -> None:
        try:
            self._save(self.query_one(TextArea).text)
        except ReflexionError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
        else:
            self.dismiss(True)


class Picker(Dialog[T]):
    def __init__(self, title: str, choices: Sequence[tuple[T, str]], above: str = "") -> None:
        super().__init__(title, "enter choose · esc close")
        self._choices, self._above = choices, above

    def body(self) -> ComposeResult:
        if self._above:
            yield Static(Content(printable(self._above) + "\n"))
        yield Rows("choices", "Nothing yet.")

    def on_mount(self) -> None:
        self.query_one(Rows).show(
            [Row(place, label, wraps=True) for place, (_, label) in enumerate(self._choices)]
        )

    @on(Rows.Chosen)
    def _choose(self, event: Rows.Chosen) -> None:
        self.dismiss(self._choices[event.rows.key][0])
