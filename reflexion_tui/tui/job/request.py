"""Where a request is typed: a box for each of the job's inputs."""

from collections.abc import Sequence

from textual import on
from textual.containers import VerticalScroll
from textual.message import Message

from reflexion_tui.core.example import Values
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import NEW_LINE, TextBox


class RequestBoxes(VerticalScroll, can_focus=False):
    class Submitted(Message):
        pass

    def __init__(self, job_name: str) -> None:
        self.boxes = [TextBox()]
        super().__init__(*self.boxes, id="request")
        self._job_name = job_name
        self.fit([""])

    def fit(self, inputs: Sequence[str]) -> None:
        """A job's inputs can change, as when it learns from its first file."""
        while len(self.boxes) > len(inputs):
            self.boxes.pop().remove()
        while len(self.boxes) < len(inputs):
            self.boxes.append(TextBox())
            self.mount(self.boxes[-1])
        for box, name in zip(self.boxes, inputs, strict=True):
            box.border_title = plain(f"Ask {self._job_name}" + (f": {name}" if len(inputs) > 1 else ""))
            box.border_subtitle = f"enter {'asks' if box is self.boxes[-1] else 'goes on'} · {NEW_LINE}"

    @property
    def typed(self) -> Values:
        return tuple(box.text for box in self.boxes)

    def fill(self, texts: Sequence[str]) -> None:
        for box, text in zip(self.boxes, texts, strict=False):
            box.text = text
            box.move_cursor(box.document.end)

    def clear(self) -> None:
        self.fill([""] * len(self.boxes))

    @on(TextBox.Submitted)
    def _entered(self, event: TextBox.Submitted) -> None:
        if event.box is not self.boxes[-1]:
            self.screen.focus_next()
        elif any(text.strip() for text in self.typed):
            self.post_message(self.Submitted())
