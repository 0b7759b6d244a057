"""Picking a job's columns from a preview of its file."""

from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from reflexion_tui.core.text import shorten
from reflexion_tui.jobs.definition import Job
from reflexion_tui.tui.dialogs import Dialog
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.guard import tell
from reflexion_tui.tui.rows import ListRow, Rows

if TYPE_CHECKING:
    from reflexion_tui.jobs.preview import Preview

Columns = tuple[list[str], list[str]]  # the inputs, and the outputs
_REQUEST, _ANSWER, _UNUSED = "request", "answer", ""
_SAMPLES, _LONGEST_SAMPLE = 3, 40


class ColumnPicker(Dialog[Columns]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "change")]

    def __init__(self, source: str, preview: "Preview", job: Job | None) -> None:
        super().__init__(f"The columns of {source}", "↑↓ move · space change · enter go on · esc cancel")
        self._samples, self._missing_header = preview.samples, preview.missing_header
        inputs, outputs = preview.likely_columns(job)
        self._roles = dict.fromkeys(preview.samples, _UNUSED)
        self._roles |= dict.fromkeys(inputs, _REQUEST) | dict.fromkeys(outputs, _ANSWER)
        self._list = Rows("choices")

    def body(self) -> ComposeResult:
        if self._missing_header:
            yield Static(plain(f"Look at the file first: {self._missing_header}.\n", "$text-warning"))
        yield Static(plain("Which columns hold the request, and which its right answer?\n"))
        yield self._list
        self._draw()

    def action_change(self) -> None:
        following = {_UNUSED: _REQUEST, _REQUEST: _ANSWER, _ANSWER: _UNUSED}
        self._roles[self._list.key] = following[self._roles[self._list.key]]
        self._draw()

    @on(Rows.Chosen)
    def _go_on(self) -> None:
        inputs = [name for name, role in self._roles.items() if role == _REQUEST]
        outputs = [name for name, role in self._roles.items() if role == _ANSWER]
        if inputs and outputs:
            self.dismiss((inputs, outputs))
        else:
            tell(self, f"Mark a column as the {_ANSWER if inputs else _REQUEST}, with space.", "warning")

    def _draw(self) -> None:
        rows = []
        for name, role in self._roles.items():
            values = list(dict.fromkeys(self._samples[name]))[:_SAMPLES]
            shown = " | ".join(shorten(value, _LONGEST_SAMPLE) for value in values) or "(empty)"
            rows.append(ListRow(name, name, "bold" if role else "", f"[{role:^7}] ", shown))
        self._list.show(rows)
