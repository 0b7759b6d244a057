"""The definitions in a text, found by indentation and brackets, so that broken code has an outline too."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from reflexion_tui.tasks.repo.edits.syntax import Line, words_in

Kind = Literal["import", "function", "class", "value", "statement"]

_DEEPEST = 6
_LONGEST_HEADER = 400  # characters that are searched for a name
_CLOSES = re.compile(r"[})\]]|(?:end|fi|done|esac)(?:$|\s*[;,)<>|])")
_GOES_ON = re.compile(
    r"\{$|;;|(?:else|elif|elsif|elseif|except|finally|catch|rescue|ensure|when|then|do|where)\b(?!\s*[=.])"
)
_DECORATOR = re.compile(r"@(?!\w+\s*=)|#\[|template\s*<")
_LABEL = re.compile(r"(?:public|private|protected):$")
_IMPORT = re.compile(r"(?:import|from|use|using|package|require|require_relative)\s+[^=\s]|#\s*include\b")
_CONTROL = re.compile(
    r"(?:if|elif|else|for|foreach|while|until|switch|case|match|try|catch|except|with|return|do|assert)\b"
    r"(?!\s*=)"
)
_MODIFIERS = r"(?:(?:\w+|pub\(\w+\))\s+){0,4}?"
_FUNCTION = re.compile(
    rf"{_MODIFIERS}(?:def|function|fn|func|fun|sub)(?:\s*\*\s*|\s+)"
    r"(?:\((?:\w+\s+)?\*?(?P<receiver>\w+)[^()]*\)\s*)?(?P<name>[\w$.:?!-]+)"
)
_CLASS = re.compile(
    rf"{_MODIFIERS}(?:(?:class|struct|enum|trait|interface|module|namespace|mod|object|type)\s+"
    r"(?P<name>\w+)\b(?![\s*]*\w+\s*[(=])|(?P<whole>impl\b[^{]*))"
)
_PLAIN_FUNCTION = re.compile(r"[^=(){};]*?(?<![\w$:~.-])(?P<name>[\w$:~-]+)\s*\([^;]*?\)[^;(){}=,]*\{")
_VALUE = re.compile(
    r"#\s*define\s+(?P<macro>\w+)|(?:[\w<>\[\]*&:]+(?<!:)\s+){0,5}?[*&]*"
    r"(?P<name>[\w$.]+(?:\[[^\]]*\])*(?:\s*,\s*\w+)*)\s*(?::[^=]+)?=(?![=>~])"
)


@dataclass(eq=False)
class Definition:
    """A function, class, value or import, or else a statement, which has no name."""

    kind: Kind
    name: str
    lines: Sequence[Line]  # of the whole text
    start: int  # at its first decorator
    head: int  # the line that names it
    body: int  # the line after its header
    stop: int
    parts: list["Definition"]

    @property
    def indent(self) -> str:
        return self.lines[self.start].indent

    @property
    def decorators(self) -> str:
        return _code(self.lines[self.start : self.head])

    @property
    def header(self) -> str:
        return _code(self.lines[self.head : self.body])

    @property
    def code(self) -> str:
        return _code(self.lines[self.start : self.stop])

    @property
    def words(self) -> set[str]:
        return words_in(self.code)

    @property
    def docstring(self) -> range:
        stop = self.body
        for place in range(self.body, self.stop):
            if self.lines[place].is_docstring:
                stop = place + 1
            elif not self.lines[place].is_blank:
                break
        return range(self.body, stop)

    @property
    def has_members(self) -> bool:
        """Whether a reply may give only some of its parts."""
        if self.kind == "class" and self.header.endswith(":"):
            return bool(self.parts)
        return self.kind != "function" and any(part.kind == "function" for part in self.parts)

    @property
    def top(self) -> int:
        """Its start, with the comments that stand directly above it."""
        place = self.start
        while place and not (self.lines[place - 1].code or self.lines[place - 1].is_blank):
            above = self.lines[place - 1].text
            if above.startswith("#!") or above.rstrip().endswith(('"""', "'''")):
                break
            place -= 1
        return place


def outline(lines: Sequence[Line]) -> list[Definition]:
    return _Reader(lines).definitions(0, len(lines), depth=0)


def descendants(definitions: Sequence[Definition]) -> Iterator[Definition]:
    for definition in definitions:
        yield definition
        yield from descendants(definition.parts)


def _code(lines: Sequence[Line]) -> str:
    return "\n".join(line.code for line in lines if line.code)


def _depths(lines: Sequence[Line], opening: str, closing: str) -> list[int]:
    """How many brackets are open before each line. Where they do not balance, indentation alone decides."""
    changes = (sum(map(line.shape.count, opening)) - sum(map(line.shape.count, closing)) for line in lines)
    depths = [0, *itertools.accumulate(changes)]
    return depths if depths[-1] == min(depths) == 0 else [0] * len(depths)


class _Reader:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self._parentheses, self._braces = _depths(lines, "([", ")]"), _depths(lines, "{", "}")

    def definitions(self, start: int, stop: int, depth: int) -> list[Definition]:
        groups: list[list[int]] = []
        for place in range(start, stop):
            if not self._lines[place].code or _LABEL.match(self._lines[place].code):
                continue
            if groups and self._belongs(place, groups[-1]):
                groups[-1].append(place)
            else:
                groups.append([place])
        return [self._definition(group, stop, depth) for group in groups]

    def _belongs(self, place: int, group: list[int]) -> bool:
        line, first, previous = self._lines[place], self._lines[group[0]], self._lines[group[-1]]
        if line.continues or self._is_enclosed(place, group[0]) or previous.code.endswith("\\"):
            return True
        if len(line.indent) != len(first.indent):
            return len(line.indent) > len(first.indent)
        return bool(_CLOSES.match(line.shape) or _GOES_ON.match(line.shape)) or self._head(group) is None

    def _is_enclosed(self, place: int, start: int) -> bool:
        return (
            self._parentheses[place] > self._parentheses[start] or self._braces[place] > self._braces[start]
        )

    def _head(self, group: list[int]) -> int | None:
        """The first line that is no decorator."""
        for place in group:
            shape = self._lines[place].shape
            is_decorator = _DECORATOR.match(shape) and not shape.endswith(("{", "}", ";"))
            if not (is_decorator or self._is_enclosed(place, group[0])):
                return place
        return None

    def _definition(self, group: list[int], limit: int, depth: int) -> Definition:
        lines, start, last = self._lines, group[0], group[-1]
        head = self._head(group) or start
        body = self._body([place for place in group if place >= head])
        is_closed = last >= body and _CLOSES.match(lines[last].shape) and not lines[last].continues
        is_closed = is_closed and lines[last].indent == lines[start].indent
        stop = last + 1 if is_closed else self._past_remarks(start, last + 1, limit)
        inner_stop = last if is_closed else stop
        parts = self.definitions(body, inner_stop, depth + 1) if depth < _DEEPEST else []
        kind, name = _identify(lines[start:head], lines[head:body])
        return Definition(kind, name, lines, start, head, body, stop, parts)

    def _body(self, places: list[int]) -> int:
        for place, following in itertools.pairwise(places):
            is_wrapped = self._parentheses[following] > self._parentheses[places[0]]
            opens_a_block = self._lines[place].shape.endswith("{") and not is_wrapped
            if opens_a_block or not (is_wrapped or self._lines[following].shape == "{"):
                return place + 1
        # Its brackets close only at its end, as those of `describe("x", () => {` do.
        return (places[0] if self._lines[places[0]].shape.endswith("{") else places[-1]) + 1

    def _past_remarks(self, start: int, stop: int, limit: int) -> int:
        """Comments and docstrings that are indented under a definition are part of it."""
        for place in range(stop, limit):
            line = self._lines[place]
            if line.is_blank:
                continue
            if line.code or not (line.continues or len(line.indent) > len(self._lines[start].indent)):
                break
            stop = place + 1
        return stop


def _identify(decorators: Sequence[Line], header: Sequence[Line]) -> tuple[Kind, str]:
    shape = " ".join(line.shape for line in header)[:_LONGEST_HEADER]
    code = " ".join(line.code for line in header)[:_LONGEST_HEADER]
    if _IMPORT.match(shape):
        return "import", ""
    if _CONTROL.match(shape):
        return "statement", ""
    if found := _FUNCTION.match(shape):
        # A property's getter and setter share a name, and so do the methods of two types in Go.
        accessor = re.search(r"\.(setter|deleter)\b", _code(decorators))
        qualifier = found["receiver"] or (accessor[1] if accessor else "")
        return "function", f"{found['name']} {qualifier}".strip()
    if found := _CLASS.match(shape):
        return "class", found["name"] or " ".join(found["whole"].split())
    if found := _PLAIN_FUNCTION.match(shape):
        return "function", found["name"] + (" setter" if shape.startswith("set ") else "")
    if _VALUE.match(shape) and (found := _VALUE.match(code)):
        is_function = re.search(r"=\s*(?:async\s+)?(?:function\b|(?:\([^()]*\)[^=()]*|\w+\s*)=>)", shape)
        return "function" if is_function else "value", found["macro"] or found["name"]
    return "statement", ""
