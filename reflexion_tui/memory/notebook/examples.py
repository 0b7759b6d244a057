"""Reading the examples in a notebook. Only a table or a block behind a marker holds any."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import MARKS, Mark, digest, tidy_value
from reflexion_tui.core.lesson import Scope
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.parsing import LINE, markdown_parser

if TYPE_CHECKING:
    from markdown_it.token import Token

MARKER = re.compile(r"(?i)<!--\s*examples?\s*(?::(?P<marks>[\w, ]*))?-->")
_RECORD = re.compile(r"<!--\s*rows taken in\b[^:<>]*:(?P<fingerprints>[\w\s]*)-->")
_TRAILING_MARK = re.compile(rf"(?i)\(({'|'.join(MARKS)})\)$")
_BAR = re.compile(r"(?<!\\)\|")
_CELL_NAME = re.compile(r"\*\*(?P<bold>.+)(?::\*\*|\*\*:)|(?P<plain>.+):")


@dataclass(frozen=True)
class Item:
    """One example as the notebook has it. Which of its cells are inputs is for its job to say."""

    scope: Scope
    cells: tuple[tuple[str, str], ...]  # each a name and a value
    marks: frozenset[Mark] = frozenset()

    @property
    def id(self) -> str:
        return digest(self.scope.key, self.cells)[:10]


@dataclass(frozen=True)
class Placed:
    item: Item
    start: int
    end: int
    line: int
    in_table: bool


@dataclass(frozen=True)
class Table:
    scope: Scope
    names: tuple[str, ...]
    start: int  # of its marker
    end: int


@dataclass(frozen=True)
class Record:
    """A comment with the fingerprints of the rows that examples were made from."""

    scope: Scope
    fingerprints: tuple[str, ...]
    start: int
    end: int


@dataclass
class Examples:
    """The examples of one version of the notebook, and where they lie in its text."""

    placed: list[Placed] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    problems: list[tuple[Scope, str]] = field(default_factory=list)

    def under(self, scope: Scope) -> list[Placed]:
        """A faulty example stops the work under its own heading, and no other."""
        for where, problem in self.problems:
            if where == scope:
                raise BadInput(problem)
        return [each for each in self.placed if each.item.scope == scope]


@functools.lru_cache(maxsize=4)
def examples_in(document: Document) -> Examples:
    has_any = MARKER.search(document.text) or _RECORD.search(document.text)
    return _Reader(document).read() if has_any else Examples()


def split_cell_marks(cell: str) -> tuple[str, set[Mark]]:
    marks: set[Mark] = set()
    while True:
        if found := _TRAILING_MARK.search(cell[-12:]):
            marks.update(mark for mark in MARKS if mark == found[1].lower())
            cell = cell[: -len(found[0])].rstrip()
        elif len(cell) >= 4 and cell.startswith("~~") and cell.endswith("~~"):
            marks.add("muted")
            cell = cell[2:-2].strip()
        else:
            return cell, marks


def _cells(line: str) -> list[str]:
    cells = _BAR.split(line.strip().removeprefix("|"))
    if not cells[-1].strip():
        cells.pop()
    return [tidy_value(cell.replace("\\|", "|")) for cell in cells]


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document, self._found = document, Examples()
        self._lines = LINE.findall(document.text)
        self._offsets = [*(line.start() for line in LINE.finditer(document.text)), len(document.text)]
        self._scope = Scope()

    def read(self) -> Examples:
        blocks = list(_top_blocks(markdown_parser().parse(self._document.text.replace("\u00a0", " "))))
        for place, block in enumerate(blocks):
            following = blocks[place + 1 : place + 2]
            if block.kind == "heading_open":
                self._scope = Scope.of_heading(block.content)
            elif block.kind == "html_block" and (record := _RECORD.fullmatch(block.content.strip())):
                self._read_record(block, record["fingerprints"], following)
            elif block.kind == "html_block" and (marker := MARKER.fullmatch(block.content.strip())):
                if following and following[0].kind == "table_open":
                    self._read_table(block, following[0])
                else:
                    self._read_block(block, (marker["marks"] or "").lower(), blocks, place + 1)
        return self._found

    def _read_record(self, block: "_Block", fingerprints: str, following: Sequence["_Block"]) -> None:
        start, end = self._offsets[block.first], self._offsets[block.last]
        self._found.records.append(Record(self._scope, tuple(fingerprints.split()), start, end))
        # A row that is appended to the file lands here, and is meant for the table above.
        for table in self._found.tables[-1:]:
            for rows in following:
                if (table.scope, rows.kind, rows.content[:1]) == (self._scope, "paragraph_open", "|"):
                    self._read_rows(table.names, rows.first, rows.last)

    def _read_table(self, marker: "_Block", table: "_Block") -> None:
        names = tuple(_cells(self._lines[table.first]))
        end = self._read_rows(names, table.first + 2, table.last)
        self._found.tables.append(Table(self._scope, names, self._offsets[marker.first], self._offsets[end]))

    def _read_rows(self, names: Sequence[str], first: int, last: int) -> int:
        """Returns the number of the line after them."""
        end = first
        for number in range(first, last):
            if "|" not in self._lines[number]:
                break  # prose that follows the table with no blank line
            end = number + 1
            cells = [split_cell_marks(cell) for cell in _cells(self._lines[number])]
            if any(value for value, _ in cells[len(names) :]):
                self._complain(
                    number, "this example has more cells than its header; write a bar in a cell as \\|"
                )
            elif any(value for value, _ in cells):
                values = [value for value, _ in cells] + [""] * len(names)
                marks = frozenset(mark for _, found in cells for mark in found)
                self._add(
                    Item(self._scope, tuple(zip(names, values, strict=False)), marks), number, end, True
                )
        return end

    def _read_block(self, marker: "_Block", marks: str, blocks: Sequence["_Block"], place: int) -> None:
        cells, end = [], marker.last
        while len(pair := blocks[place : place + 2]) == 2:
            label, fence = pair
            name = _CELL_NAME.fullmatch(label.content)
            if (label.kind, fence.kind) != ("paragraph_open", "fence") or not name:
                break
            source = self._lines[fence.first + 1 : fence.first + 1 + len(LINE.findall(fence.content))]
            cells.append((name["bold"] or name["plain"], tidy_value("".join(source))))
            end, place = fence.last, place + 2
        if cells:
            item = Item(self._scope, tuple(cells), frozenset(mark for mark in MARKS if mark in marks))
            self._add(item, marker.first, end, False)
        elif place < len(blocks) and blocks[place].content.startswith("|"):
            self._complain(blocks[place].first, "this table needs a row like |---|---| under its header")

    def _add(self, item: Item, first: int, last: int, in_table: bool) -> None:
        self._found.placed.append(
            Placed(item, self._offsets[first], self._offsets[last], first + 1, in_table)
        )

    def _complain(self, number: int, problem: str) -> None:
        self._found.problems.append((self._scope, f"{self._document.where}, line {number + 1}: {problem}"))


@dataclass(frozen=True)
class _Block:
    kind: str
    content: str
    first: int  # line
    last: int


def _top_blocks(tokens: Sequence["Token"]) -> Iterator[_Block]:
    for place, token in enumerate(tokens):
        if token.level == 0 and token.map:
            has_words = token.type in ("heading_open", "paragraph_open")
            yield _Block(token.type, tokens[place + 1].content if has_words else token.content, *token.map)
