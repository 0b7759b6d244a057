"""A pane for text that grows. Unlike a Static, it draws only the lines in view and needs no new layout."""

import functools
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.content import Content, Span
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.visual import Visual

_CACHED_LINES = 2048


class _Piece(NamedTuple):
    """What fits on one row. It is a tuple because Content ignores styles when it compares."""

    text: str
    spans: tuple[Span, ...]
    start: int = 0  # within its line


@functools.lru_cache(_CACHED_LINES)
def _wrapped(line: _Piece, width: int) -> list[_Piece]:
    pieces, end = [], 0
    for piece in Content(line.text, list(line.spans)).wrap(width):
        start = max(line.text.find(piece.plain, end), 0)
        end = start + len(piece)
        pieces.append(_Piece(piece.plain, tuple(piece.spans), start))
    return pieces


class Stream(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._text = Content()
        self._rows: list[tuple[int, _Piece]] = []  # each with the number of its line
        self._strip = functools.lru_cache(_CACHED_LINES)(self._draw)

    def show(self, text: Content) -> None:
        self._text, width = text, max(self.size.width - 1, 8)
        self._rows = [
            (number, piece)
            for number, line in enumerate(text.split(allow_blank=True))
            for piece in _wrapped(_Piece(line.plain, tuple(line.spans)), width)
        ]
        self.virtual_size = Size(width, len(self._rows))
        self.refresh()

    def action_move(self, lines: int) -> None:
        self.scroll_relative(y=lines, animate=False, immediate=True)

    def on_resize(self) -> None:
        self.show(self._text)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strip.cache_clear()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract(self._text.plain), "\n"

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
