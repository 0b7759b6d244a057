"""A pane for text that grows. Unlike a Static, it draws only the lines in view and needs no new layout."""

import functools
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.content import Content, Span
from textual.geometry import Size
from textual.selection import Selection
from textual.strip import Strip
from textual.visual import Visual

from reflexion_tui.tui.pane import Pane

_CACHED_LINES = 2048


class _Piece(NamedTuple):
    """What fits on one row. It is a tuple because Content ignores styles when it compares."""

    text: str
    spans: tuple[Span, ...]
    start: int = 0  # within its line


class _Block(NamedTuple):
    text: Content
    lines: list[list[_Piece]]
    rows: int  # of the pane, up to this block's end


@functools.lru_cache(_CACHED_LINES)
def _wrapped(line: _Piece, width: int) -> list[_Piece]:
    pieces, end = [], 0
    for piece in Content(line.text, list(line.spans)).wrap(width):
        start = max(line.text.find(piece.plain, end), 0)
        end = start + len(piece)
        pieces.append(_Piece(piece.plain, tuple(piece.spans), start))
    return pieces


class Stream(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._blocks: list[_Block] = []
        self._rows: list[tuple[int, _Piece]] = []  # each with the number of its line
        self._width = 0
        self._is_following = True
        self.grows = False
        self._strip = functools.lru_cache(_CACHED_LINES)(self._draw)

    def show(self, *texts: Content, anew: bool = False) -> None:
        """One under another. A text that stood in the same place before is not wrapped again.

        With `anew` they are on another subject, which is followed wherever the operator had scrolled.
        """
        if anew:
            self._is_following = True
        blocks_before, rows_before = dict(enumerate(self._blocks)), self._rows
        self._blocks, self._rows, lines = [], [], 0
        for place, text in enumerate(texts):
            block = blocks_before.get(place)
            wrapped = block.lines if block and block.text.is_same(text) else self._wrap(text)
            self._rows += ((number, piece) for number, line in enumerate(wrapped, lines) for piece in line)
            lines += len(wrapped)
            self._blocks.append(_Block(text, wrapped, len(self._rows)))
        self._resize_content(Size(self._width, max(len(self._rows), 1)))
        self._follow()
        if self._rows != rows_before:
            self.refresh()

    def _wrap(self, text: Content) -> list[list[_Piece]]:
        lines = text.split(allow_blank=True) if self._width else ()
        return [_wrapped(_Piece(line.plain, tuple(line.spans)), self._width) for line in lines]

    def _resize_content(self, size: Size) -> None:
        """Setting `virtual_size` lays out the whole screen, which only a pane that fits its text needs."""
        if self.styles.is_auto_height:
            self.virtual_size = size
        elif size != self.virtual_size:
            self.set_reactive(Stream.virtual_size, size)
            self._scroll_update(size)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._is_following = round(new_value) == self._resting_place() or self.is_vertical_scroll_end

    def _resting_place(self) -> int:
        """The start of the last text, or its end while it `grows`."""
        end = max(len(self._rows) - self.size.height, 0)
        last_start = self._blocks[-2].rows if len(self._blocks) > 1 else 0
        return end if self.grows else min(last_start, end)

    def _follow(self) -> None:
        if self._is_following:
            self.scroll_to(y=self._resting_place(), animate=False, immediate=True, force=True)

    def action_move(self, lines: int) -> None:
        self.scroll_relative(y=lines, animate=False, immediate=True)

    def on_resize(self) -> None:
        if self.size.width and (width := max(self.size.width - 1, 8)) != self._width:
            texts = [block.text for block in self._blocks]
            self._width, self._blocks = width, []
            self.show(*texts)
        self._follow()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strip.cache_clear()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(block.text.plain for block in self._blocks)), "\n"

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self._rows):
            return Strip.blank(self.size.width, self.rich_style)
        number, piece = self._rows[y]
        if self.text_selection and (span := self.text_selection.get_span(number)):
            start, end = (len(piece.text) if edge < 0 else max(edge - piece.start, 0) for edge in span)
            piece = piece._replace(spans=(*piece.spans, Span(start, max(start, end), "reverse")))
        return self._strip(piece, number, self.size.width)

    def _draw(self, piece: _Piece, number: int, width: int) -> Strip:
        text = Content(piece.text, list(piece.spans))
        strips = Visual.to_strips(self, text, width, 1, self.visual_style, apply_selection=False, pad=True)
        return (strips or [Strip.blank(width, self.rich_style)])[0].apply_offsets(piece.start, number)
