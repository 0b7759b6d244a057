"""A list that draws only the lines in view, so that ten thousand rows scroll like ten."""

import bisect
import functools
import itertools
import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from reflexion_tui.core.text import one_line
from reflexion_tui.tui.pane import Pane

_DETAIL_LINES = 2
_NARROWEST = 8


@dataclass(slots=True)
class ListRow:
    key: Hashable  # None: a heading, which the cursor skips
    text: str
    style: str = ""
    mark: str = ""
    detail: str = ""
    most_lines: int = 1  # of its text


def remark(text: str) -> ListRow:
    """Stands where rows would, and says what to do."""
    return ListRow(None, text, "dim", most_lines=4)


@functools.lru_cache(2**15)
def _wrapped(text: str, width: int, most_lines: int) -> list[str]:
    text = one_line(text[: width * (most_lines + 1) * 2])
    if cell_len(text) <= width:
        return [text] if text else []
    # textwrap is much the faster, but it counts characters and not cells.
    is_plain = cell_len(text) == len(text)
    lines = textwrap.wrap(text, width) if is_plain else [line.plain for line in Content(text).wrap(width)]
    if len(lines) > most_lines:
        rest = Content(" ".join(lines[most_lines - 1 :]))
        lines[most_lines - 1 :] = [rest.truncate(width, ellipsis=True).plain]
    return lines


class Rows(Pane):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown", "move(10)"),
        Binding("pageup", "move(-10)"),
        Binding("end", f"move({2**30})"),
        Binding("home", f"move({-(2**30)})"),
        Binding("enter", "choose"),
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
        super().__init__(id)
        self._empty = remark(empty)
        self._rows: Sequence[ListRow] = [self._empty]
        self._places: list[int] = []  # of the rows that the cursor can rest on
        self._tops, self._cursor, self._width = [0, 1], 0, 0

    @property
    def key(self) -> Any:
        return self._rows[self._places[self._cursor]].key if self._places else None

    def show(self, rows: Sequence[ListRow], key: Hashable = None) -> None:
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

    def on_resize(self) -> None:
        if self.size.width and self.size.width - 1 != self._width:
            self._width = self.size.width - 1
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
        text, detail = self._lines(row)
        words, style = (text[line], row.style) if line < len(text) else (detail[line - len(text)], "dim")
        mark = " " * len(row.mark) if line else row.mark
        strip = Strip([Segment(mark, base), Segment(words, base + Style.parse(style or "none"))])
        return strip.adjust_cell_length(self.size.width, base)

    def _lines(self, row: ListRow) -> tuple[list[str], list[str]]:
        """Those of its text, and those of its detail. Until the width is known, each has one."""
        if not self._width:
            return [""], [""] if row.detail else []
        room = max(self._width - len(row.mark), _NARROWEST)
        return _wrapped(row.text, room, row.most_lines) or [""], _wrapped(row.detail, room, _DETAIL_LINES)

    def _height(self, row: ListRow) -> int:
        return sum(map(len, self._lines(row))) if row.most_lines > 1 or row.detail else 1

    def _lay_out(self) -> None:
        self._tops = [0, *itertools.accumulate(map(self._height, self._rows))]
        self.virtual_size = Size(self._width, self._tops[-1])
        self.refresh()

    def _reveal(self) -> None:
        if self._places:
            place = self._places[self._cursor]
            top = self._tops[place] if self._cursor else 0
            self.scroll_to_region(
                Region(0, top, 1, self._tops[place + 1] - top), animate=False, immediate=True
            )
