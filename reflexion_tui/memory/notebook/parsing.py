"""Reading headings and lessons from Markdown."""

import functools
import re
from typing import TYPE_CHECKING, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.memory.notebook.markup import split_marks, unescape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_NESTING = 60
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
ITEM = re.compile(r"(?P<bullet>\s*(?:[-*+]|\d+[.)]))(?P<gap>\s*)(?:\[[\sxX]\](?:\s+|$))?")
# One-line items with one-line notes, each opening with a letter. Between two of them, another can only be
# what they are, so the parser is spared the middle of such a run: that is most of a large notebook.
_PLAIN_LINE = r"[-*+] [^\W\d_][^\r\n>|]*\r?\n"  # with a bar, it could be a table's header
_PLAIN_ITEM = re.compile(rf"{_PLAIN_LINE}(?:  {_PLAIN_LINE})*")
_PLAIN_RUN = re.compile(rf"(?m)^({_PLAIN_ITEM.pattern})((?:{_PLAIN_ITEM.pattern})+)(?={_PLAIN_LINE})")


class Entry(NamedTuple):
    """Offsets into the text: the whole item, and the lesson's words with their marks."""

    lesson: Lesson
    start: int
    end: int
    words_start: int
    words_end: int

    @property
    def scope(self) -> Scope:
        return self.lesson.scope

    def shifted(self, by: int) -> "Entry":
        lesson, start, end, words_start, words_end = self
        return Entry(lesson, start + by, end + by, words_start + by, words_end + by)


class Heading(NamedTuple):
    title: str
    start: int
    end: int
    scope: Scope

    def shifted(self, by: int) -> "Heading":
        return Heading(self.title, self.start + by, self.end + by, self.scope)


Part = Entry | Heading


@functools.cache
def markdown_parser() -> "MarkdownIt":
    """Imported on first use, which comes after the app's first frame."""
    from markdown_it import MarkdownIt
    from mdit_py_plugins.front_matter import front_matter_plugin

    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).enable("table").use(front_matter_plugin)
    parser.core.ruler.enableOnly(["normalize", "block"])
    return parser


def parse(source: str, where: object, scope: Scope) -> list[Part]:
    """`scope` is that of the lessons before the first heading."""
    # Pasted and East Asian spaces count as spaces. Each is one character, so offsets hold.
    text = re.sub("[\u00a0\u3000]", " ", source)
    runs = {run.start(): run for run in _PLAIN_RUN.finditer(text)}
    edges = [0, *(edge for run in runs.values() for edge in run.span(2)), len(text)]
    kept = list(zip(edges[::2], edges[1::2], strict=True))
    offsets = [line.start() for span in kept for line in LINE.finditer(text, *span)] + [len(text)] * 2
    tokens = markdown_parser().parse("".join(text[start:end] for start, end in kept))
    parts: list[Part] = []
    for place, token in enumerate(tokens):
        if token.level >= _MAX_NESTING - 1:
            raise BadInput(f"{where} nests lists or quotes over {_MAX_NESTING // 2 - 1} deep; flatten it")
        if token.map and token.type == "heading_open" and token.level == 0:
            title = tokens[place + 1].content
            scope = Scope.of_heading(title)
            parts.append(Heading(title, offsets[token.map[0]], offsets[token.map[1]], scope))
        elif token.map and token.type == "list_item_open" and token.level == 1:
            if run := runs.get(offsets[token.map[0]]):
                parts += (_plain_entry(item, scope) for item in _PLAIN_ITEM.finditer(text, *run.span()))
                continue
            end = next(later for later in range(place + 1, len(tokens)) if tokens[later].level == 1)
            if entry := _entry(text, offsets, tokens[place:end], scope):
                parts.append(entry)
    return parts


def _entry(text: str, offsets: list[int], item: "list[Token]", scope: Scope) -> Entry | None:
    """`offsets` are those of the lines that the tokens count."""
    opening, *inner = item
    first, last = opening.map or (0, 0)
    while last > first + 1 and not text[offsets[last - 1] : offsets[last]].strip():
        last -= 1
    opens_with_words = inner and inner[0].type == "paragraph_open"
    words_last = inner[0].map[1] if opens_with_words and inner[0].map else first + 1
    start, source = offsets[first], text[offsets[first] : offsets[words_last]].rstrip()
    bullet = ITEM.match(source)
    if not bullet or bullet.end() == len(source):
        return None
    words, pinned, muted = split_marks(source[bullet.end() :])
    notes = tuple(
        unescape(token.content)
        for token in inner
        if token.type == "inline" and token.map and token.map[0] >= words_last
    )
    lesson = Lesson(unescape(words), scope, pinned, muted, notes)
    return Entry(lesson, start, offsets[last], start + bullet.end(), start + len(source))


def _plain_entry(item: re.Match[str], scope: Scope) -> Entry:
    first, *notes = (line.strip()[2:] for line in item[0].split("\n")[:-1])
    words, pinned, muted = split_marks(first)
    lesson = Lesson(unescape(words), scope, pinned, muted, tuple(map(unescape, notes)))
    return Entry(lesson, item.start(), item.end(), item.start() + 2, item.start() + 2 + len(first))
