"""The form for one call's arguments. Each is typed, or picked from an earlier call's result."""

import ast
import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from reflexion_tui.core.text import printable, shorten
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.dialogs import Choice, Picker
from reflexion_tui.tui.forms import Field, Form, TextBox

_LONGEST_FIELD = 100  # characters of it that a row shows
_NOTHING_YET = "No call has given a result yet. Call a tool that searches or lists first."


class ArgumentsForm(Form):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+r", "pick")]

    def __init__(self, tool: Tool, earlier: Sequence[Call], failed: "ArgumentsForm | None" = None) -> None:
        """After a call that `failed`, which is the last of `earlier`, it has what was typed for that."""
        typed = [box.text for box in failed._texts] if failed else [""] * len(tool.parameters)
        fields = [
            Field(name, text, "" if name in tool.required else "optional", name in tool.required, True)
            for name, text in zip(tool.parameters, typed, strict=True)
        ]
        keys = "ctrl+r pick a result · enter call"
        super().__init__(tool.name, fields, tool.declaration, keys, earlier[-1].error if failed else "")
        self._tool, self._earlier = tool, earlier
        self._picked: dict[tuple[str, str], Any] = failed._picked if failed else {}  # by name and text

    @property
    def _texts(self) -> list[TextBox]:
        return [box for box in self._boxes if isinstance(box, TextBox)]

    async def arguments(self, app: App[Any]) -> dict[str, Any] | None:
        """A value that was picked is passed as it came. One that is left empty is not passed."""
        if (typed := await self.ask(app)) is None:
            return None
        return {
            name: self._picked.get((name, text), typed_value(self._tool, name, text))
            for name, text in zip(self._tool.parameters, typed, strict=True)
            if text
        }

    @guarded
    async def action_pick(self) -> None:
        box = self.focused if isinstance(self.focused, TextBox) else self._texts[0]
        name = self._tool.parameters[self._texts.index(box)]
        rows = [row for call in reversed(self._earlier) for row in result_rows(call)]
        choices = [Choice((row,), row_line(row)) for row in rows]
        picked = await Picker(f"Take {name} from which row?", choices, empty=_NOTHING_YET).ask(self.app)
        while picked and (parts := _parts(picked[0], name)):
            choice = await Picker(f"Which part is {name}?", [*parts, Choice((), "All of it")]).ask(self.app)
            if choice == ():
                break
            picked = choice
        if picked:
            [value] = picked
            box.text = printable(str(value)).strip()
            box.move_cursor(box.document.end)
            self._picked[name, box.text] = str(value) if _kind(self._tool, name) == "str" else value


def result_rows(call: Call) -> list[Any]:
    result = call.result
    if call.error or result is None:
        return []
    if isinstance(result, str):
        return [line for line in result.splitlines() if line.strip()]
    return list(result) if isinstance(result, list | tuple) else [result]


def row_line(row: Any) -> str:
    if not isinstance(row, dict):
        return str(row)
    return " · ".join(f"{name}: {shorten(str(value), _LONGEST_FIELD)}" for name, value in row.items())


def typed_value(tool: Tool, name: str, text: str) -> Any:
    """Text stays text where the tool asks for that. Elsewhere 7 is a number, and true is true."""
    value, kind = text, _kind(tool, name)
    for read in () if kind == "str" else (ast.literal_eval, json.loads):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = read(text)
    if kind == "list" and not isinstance(value, list):
        return list(value) if isinstance(value, tuple) else [each.strip() for each in text.split(",")]
    return value


def _kind(tool: Tool, name: str) -> str:
    """The first word of a parameter's type, which a default in quotes tells too."""
    parameter = rf"(?:\(|, ){re.escape(name)}"
    if re.search(rf"{parameter}=['\"]", tool.signature):
        return "str"
    found = re.search(rf"{parameter}: '?(?:Optional\[)?(\w+)", tool.signature)
    return found[1].lower() if found else ""


def _parts(value: Any, wanted: str) -> list[Choice[tuple[Any, ...]]]:
    """A row's fields, with that of the wanted name first, or a list's items."""
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name != wanted)
        return [Choice((value[name],), row_line({name: value[name]})) for name in names]
    items = value if isinstance(value, list | tuple) else ()
    return [Choice((each,), row_line(each)) for each in items]
