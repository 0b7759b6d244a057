"""Dialogs to type in."""

import glob
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.suggester import Suggester
from textual.widgets import Input, Static, TextArea

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.text import one_line, printable, shorten
from reflexion_tui.files import Destination
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.dialogs import Dialog, Reader
from reflexion_tui.tui.drawing import plain

T = TypeVar("T")
NEW_LINE = "ctrl+j new line"
_LONGEST_ABOVE = 500  # characters, so that the fields stay in view


@dataclass(frozen=True)
class Field:
    label: str
    value: str = ""
    placeholder: str = ""
    required: bool = False
    many_lines: bool = False
    is_path: bool = False
    choices: Sequence[str] = ()  # the arrows go through them; anything else can still be typed


class TextBox(TextArea):
    """Text of any length. Enter submits it, as in a one-line field; a paste keeps its line breaks."""

    @dataclass
    class Submitted(Message):
        box: "TextBox"

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(
            printable(text), placeholder=plain(placeholder), compact=True, highlight_cursor_line=False
        )
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Submitted(self))
        elif event.key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        else:
            return
        event.stop()
        event.prevent_default()


class _PathSuggester(Suggester):
    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        typed = os.path.expanduser(value)
        if not (found := min(glob.glob(f"{glob.escape(typed)}*"), default="")).startswith(typed):
            return None
        return one_line(value + found.removeprefix(typed) + ("/" if os.path.isdir(found) else ""))


class _Line(Input):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "choose(1)"), Binding("up", "choose(-1)")]

    def __init__(self, field: Field) -> None:
        super().__init__(
            one_line(field.value),
            field.placeholder,
            suggester=_PathSuggester() if field.is_path else None,
            compact=True,
            select_on_focus=False,
        )
        self._choices = field.choices

    def action_choose(self, step: int) -> None:
        if self._choices:
            place = self._choices.index(self.value) + step if self.value in self._choices else 0
            self.value = self._choices[place % len(self._choices)]
            self.action_end()
        elif step > 0:
            self.screen.focus_next()
        else:
            self.screen.focus_previous()


class Form(Dialog[list[str]]):
    """Enter in any field answers, once those that are required are filled."""

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        above: str = "",
        keys: str = "enter save · esc cancel",
        problem: str = "",
    ) -> None:
        hints = ["tab next"] if len(fields) > 1 else []
        if any(field.many_lines for field in fields):
            hints.append(NEW_LINE)
        super().__init__(title, " · ".join([*hints, keys]))
        self._fields, self._above, self._problem = fields, above, problem
        self.set_class(len(fields) > 4, "dense")  # to fit 24 lines

    def body(self) -> ComposeResult:
        if self._problem:
            yield Static(plain(shorten(self._problem, _LONGEST_ABOVE), "$text-error"))
        if self._above:
            yield Static(plain(shorten(self._above, _LONGEST_ABOVE)), classes="above")
        self._boxes: list[TextBox | _Line] = []
        for field in self._fields:
            yield Static(plain(field.label), classes="label")
            self._boxes.append(TextBox(field.value, field.placeholder) if field.many_lines else _Line(field))
            yield self._boxes[-1]

    @on(Input.Submitted)
    @on(TextBox.Submitted)
    def _submit(self) -> None:
        values = [_typed(field, box) for field, box in zip(self._fields, self._boxes, strict=True)]
        for field, box, value in zip(self._fields, self._boxes, values, strict=True):
            if field.required and not value:
                self.set_focus(box)
                return
        self.dismiss(values)


def _typed(field: Field, box: TextBox | _Line) -> str:
    """A box spells out control characters, so a value that was left alone is handed back as it came."""
    if isinstance(box, _Line):
        return box.value.strip()
    return field.value if box.text == printable(field.value) else box.text.strip()


async def fill_in(
    app: App[Any],
    title: str,
    fields: Sequence[Field],
    use: Callable[[list[str]], Awaitable[T]],
    above: str = "",
    keys: str = "enter save · esc cancel",
) -> T | None:
    """Asks until `use` takes the answers. Those that it refuses come back as typed, under the reason."""
    problem = ""
    while values := await Form(title, fields, above, keys, problem).ask(app):
        try:
            return await use(values)
        except ReflexionError as error:
            problem = str(error)
            fields = [replace(field, value=value) for field, value in zip(fields, values, strict=True)]
    return None


async def fill_in_path(
    app: App[Any], title: str, label: str, use: Callable[[str], Awaitable[T]], verb: str = "go on"
) -> T | None:
    field = Field(f"{label} (→ completes)", required=True, is_path=True)
    return await fill_in(app, title, [field], lambda typed: use(typed[0]), keys=f"enter {verb} · esc cancel")


async def may_write(app: App[Any], destination: Destination, question: str = "") -> bool:
    """Every action that writes a result passes its file through here, before the work."""
    text = plain(question or f"Replace {near(destination.path)}?")
    dialog = Reader("The file exists", text, ("Yes" if question else "Replace",), enter_picks=False)
    return not destination.existed or bool(await dialog.ask(app))


async def save_file(app: App[Any], path: Path, text: Callable[[], str]) -> None:
    if await may_write(app, destination := Destination(path)):
        destination.write(text())
        tell(app, f"Wrote {near(path)}")


def near(path: Path) -> str:
    """As the operator would type it: from the current folder, if it lies within."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


class Editor(Dialog[T]):
    """Stays open, with the text, for as long as `save` refuses it. Answers what that returns."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", "Save")]

    def __init__(self, title: str, text: str, save: Callable[[str], Awaitable[T]]) -> None:
        super().__init__(title, "ctrl+s save · esc discard")
        self._text, self._save = text, save

    def body(self) -> ComposeResult:
        yield TextArea(printable(self._text), compact=True, show_line_numbers=True)

    @guarded
    async def action_save(self) -> None:
        self.dismiss(await self._save(self.query_one(TextArea).text))
