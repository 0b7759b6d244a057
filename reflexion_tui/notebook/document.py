"""A notebook's text, and where each lesson lies in it."""

import functools
import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson, Scope, lesson_id
from reflexion_tui.files import decode
from reflexion_tui.notebook.markup import split_marks, unescape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_NOTEBOOK_MB = 16
_MAX_NESTING = 60
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
ITEM = re.compile(r"(?P<bullet>\s*(?:[-*+]|\d+[.)]))(?P<gap>\s*)(?:\[[\sxX]\](?:\s+|$))?")
# One-line items with one-line notes, each opening with a letter. Between two of them, another can only be
# what they are, so the parser is spared the middle of such a run: that is most of a large notebook.
_PLAIN_LINE = r"[-*+] [^\W\d_][^\r\n>|]*\r?\n"  # with a bar, it could be a table's header
_PLAIN_ITEM = re.compile(rf"{_PLAIN_LINE}(?:  {_PLAIN_LINE})*")
_PLAIN_RUN = re.compile(rf"(?m)^({_PLAIN_ITEM.pattern})((?:{_PLAIN_ITEM.pattern})+)(?={_PLAIN_LINE})")


@functools.cache
def _parser() -> "MarkdownIt":
    """Imported on first use, which comes after the app's first frame."""
    from markdown_it import MarkdownIt
    from mdit_py_plugins.front_matter import front_matter_plugin

    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).enable("table").use(front_matter_plugin)
    parser.core.ruler.enableOnly(["normalize", "block"])
    return parser


@dataclass(frozen=True)
class Entry:
    """Offsets into the text: the whole item, and the lesson's words with their marks."""

    lesson: Lesson
    start: int
    end: int
    words_start: int
    words_end: int


@dataclass(frozen=True)
class Heading:
    title: str
    start: int
    end: int


class Document:
    def __init__(self, content: bytes, where: object = "the notebook") -> None:
        self.content, self.where = content, where
        self.text, self._encoding = decode(content, where)
        self.headings: list[Heading] = []
        self.entries: list[Entry] = []
        self._parse()
        self.lessons = [entry.lesson for entry in self.entries]

    @property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:12]

    @functools.cached_property
    def newline(self) -> str:
        return found[0] if (found := re.search(r"\r\n?|\n", self.text)) else "\n"

    @functools.cached_property
    def by_id(self) -> dict[str, list[Lesson]]:
        """The same words may stand under several headings."""
        found = defaultdict(list)
        for lesson in self.lessons:
            found[lesson.id].append(lesson)
        return dict(found)

    def find(self, reference: str) -> list[Lesson]:
        """By its text, its id, or the start of its id."""
        ids = [lesson_id(reference)] if lesson_id(reference) in self.by_id else []
        ids = ids or [
            each for each in self.by_id if len(reference) >= 4 and each.startswith(reference.lower())
        ]
        if len(ids) != 1:
            raise BadInput(f"{len(ids) or 'no'} lessons match '{reference}'; see `reflexion notebook list`")
        return self.by_id[ids[0]]

    def entry(self, lesson: Lesson) -> Entry:
        for entry in self.entries:
            if entry.lesson.id == lesson.id and entry.lesson.scope == lesson.scope:
                return entry
        raise BadInput(f"that lesson is no longer in {self.where}: {lesson.text}")

    def with_text(self, text: str) -> "Document":
        """In the same encoding, and with the same byte order mark."""
        try:
            body = self.text.encode(self._encoding)
            if not self.content.endswith(body):
                raise UnicodeError
            return Document(self.content.removesuffix(body) + text.encode(self._encoding), self.where)
        except UnicodeError:
            raise BadInput(f"{self.where} is saved as {self._encoding}; save it as UTF-8") from None

    def _parse(self) -> None:
        # Pasted and East Asian spaces count as spaces. Each is one character, so offsets hold.
        text = re.sub("[\u00a0\u3000]", " ", self.text)
        runs = {run.start(): run for run in _PLAIN_RUN.finditer(text)}
        edges = [0, *(edge for run in runs.values() for edge in run.span(2)), len(text)]
        kept = list(zip(edges[::2], edges[1::2], strict=True))
        offsets = [line.start() for span in kept for line in LINE.finditer(text, *span)] + [len(text)] * 2
        tokens, scope = _parser().parse("".join(text[start:end] for start, end in kept)), Scope()
        for place, token in enumerate(tokens):
            if token.level >= _MAX_NESTING - 1:
                raise BadInput(
                    f"{self.where} nests lists or quotes over {_MAX_NESTING // 2 - 1} deep; flatten it"
                )
            if token.map and token.type == "heading_open" and token.level == 0:
                title = tokens[place + 1].content
                scope = Scope.of_heading(title)
                self.headings.append(Heading(title, offsets[token.map[0]], offsets[token.map[1]]))
            elif token.map and token.type == "list_item_open" and token.level == 1:
                if run := runs.get(offsets[token.map[0]]):
                    self.entries += (
                        _plain_entry(item, scope) for item in _PLAIN_ITEM.finditer(text, *run.span())
                    )
                    continue
                end = next(later for later in range(place + 1, len(tokens)) if tokens[later].level == 1)
                self._read_item(token.map, tokens[place + 1 : end], scope, offsets)

    def _read_item(self, lines: list[int], inner: "list[Token]", scope: Scope, offsets: list[int]) -> None:
        first, last = lines
        while last > first + 1 and not self.text[offsets[last - 1] : offsets[last]].strip():
            last -= 1
        opens_with_words = inner and inner[0].type == "paragraph_open"
        words_last = inner[0].map[1] if opens_with_words and inner[0].map else first + 1
        start, source = offsets[first], self.text[offsets[first] : offsets[words_last]].rstrip()
        bullet = ITEM.match(source)
        if not bullet or bullet.end() == len(source):
            return
        words, pinned, muted = split_marks(source[bullet.end() :])
        notes = tuple(
            unescape(token.content)
            for token in inner
            if token.type == "inline" and token.map and token.map[0] >= words_last
        )
        lesson = Lesson(unescape(words), scope, pinned, muted, notes)
        self.entries.append(Entry(lesson, start, offsets[last], start + bullet.end(), start + len(source)))


def _plain_entry(item: re.Match[str], scope: Scope) -> Entry:
    first, *notes = (line.strip()[2:] for line in item[0].split("\n")[:-1])
    words, pinned, muted = split_marks(first)
    lesson = Lesson(unescape(words), scope, pinned, muted, tuple(map(unescape, notes)))
    return Entry(lesson, item.start(), item.end(), item.start() + 2, item.start() + 2 + len(first))
