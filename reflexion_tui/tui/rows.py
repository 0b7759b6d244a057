"""A list that draws only the lines in view, so that ten thousand rows scroll like ten."""

import bisect
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from reflexion_tui.core.text import one_line

_MOST_LINES = 4


@dataclass(slots=True)
class Row:
    key: Hashable  # None: a heading, which the cursor skips
    text: str
    style: str = ""
    mark: str = ""
    detail: str = ""
    wraps: bool = False


class Rows(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("end", f"move({2**30})", show=False),
        Binding("home", f"move({-(2**30)})", show=False),
        Binding("enter", "choose", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The operator moved the cursor."""

        rows: "Rows"

        @property
        def control(self) -> "Rows":
            return self.rows

    class Chosen(Moved):
        pass

    def __init__(self, id: str, empty: str = "") -> None:
        super().__init__(id=id)
        self._empty = Row(None, empty, "dim", wraps=True)
        self._rows: Sequence[Row] = [self._empty]
        self._places: list[int] = []  # of the rows that the cursor can rest on
        self._tops, self._cursor, self._width = [0, 1], 0, 30
        self._titles = Content(), Content()

    @property
    def key(self) -> Any:
        return self._rows[self._places[self._cursor]].key if self._places else None

    def show(self, rows: Sequence[Row], key: Hashable = None) -> None:
        """The cursor goes to `key`, or else stays on its row."""
        wanted = key or self.key
        if (rows or [self._empty]) != self._rows or wanted != self.key:
            self._rows = rows or [self._empty]
            self._places = places = [place for place, row in enumerate(rows) if row.key is not None]
            near = max(min(self._cursor, len(places) - 1), 0)
            self._cursor = next((n for n, place in enumerate(places) if rows[place].key == wanted), near)
            self._lay_out()
        if key:
            self._reveal()

    def frame(self, title: Content, subtitle: Content) -> None:
        if (title, subtitle) != self._titles:  # setting either repaints the pane
            self.border_title, self.border_subtitle = self._titles = title, subtitle

    def on_resize(self) -> None:
        if self.size.width and self.size.width - 1 != self._width:
            self._width = max(self.size.width - 1, 8)
            self._lay_out()
            self._reveal()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        place = bisect.bisect(self._tops, offset.y + self.scroll_offset.y) - 1 if offset else -1
        if place in self._places:
            self.action_move(self._places.index(place) - self._cursor)
            if event.chain == 2:
                self.action_choose()

    def action_move(self, steps: int) -> None:
        self._cursor = max(min(self._cursor + steps, len(self._places) - 1), 0)
        self._reveal()
        self.refresh()
        self.post_message(self.Moved(self))

    def action_choose(self) -> None:
        if self._places:
            self.post_message(self.Chosen(self))

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        place = bisect.bisect(self._tops, y) - 1
        if place >= len(self._rows):
            return Strip.blank(self.size.width, self.rich_style)
        row, line = self._rows[place], y - self._tops[place]
        chosen = bool(self._places) and place == self._places[self._cursor]
        base = self.rich_style + (self.get_component_rich_style("rows--cursor") if chosen else Style())
        text, room, height = Text(one_line(row.text)), self._width - len(row.mark), self._text_lines(row)
        style = row.style
        if line >= height:
            text, style = Text(row.detail), "dim"
        elif height > 1:
            lines = list(text.wrap(self.app.console, room))
            text = Text(" ").join(lines[line : line + 1 if line < height - 1 else None])
        text.truncate(room, overflow="ellipsis")
        mark = " " * len(row.mark) if line else row.mark
        strip = Strip([Segment(mark, base), Segment(text.plain, base + Style.parse(style or "none"))])
        return strip.adjust_cell_length(self.size.width, base)

    def _text_lines(self, row: Row) -> int:
        """Estimated, since wrapping every row would cost what this list saves."""
        if not row.wraps:
            return 1
        length, room = (
            len(row.text) if row.text.isascii() else cell_len(row.text),
            self._width - len(row.mark),
        )
        return 1 if length <= room else min(length // max(room - 4, 1) + 1, _MOST_LINES)

    def _lay_out(self) -> None:
        self._tops = [
            0,
            *itertools.accumulate(self._text_lines(row) + bool(row.detail) for row in self._rows),
        ]
        self.virtual_size = Size(self._width, self._tops[-1])
        self.refresh()

    def _reveal(self) -> None:
        if self._places:
            place = self._places[self._cursor]
            top = self._tops[place] if self._cursor else 0
            self.scroll_to_region(
                Region(0, top, 1, self._tops[place + 1] - top), animate=False, immediate=True
            )
