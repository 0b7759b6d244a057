"""JSON: an array of objects, or one object after another."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables.streams import encoding_of, reading_text
from reflexion_tui.tables.table import AddedRows, NameKey, Row, Table, distinct

_BLOCK = 2**16
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


@dataclass(frozen=True)
class _Number:
    """A number as it was written, since a float would change `2.50` and round a long one."""

    text: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    return dict(zip(distinct([name for name, _ in pairs]), (value for _, value in pairs), strict=True))


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, object_pairs_hook=_object)


class _Scanner:
    """Reads a value at a time, and holds little more of the file than that."""

    def __init__(self, file: IO[str], path: Path) -> None:
        self._file, self._path = file, path
        self._text, self._place, self._line = "", 0, 1

    def items(self) -> Iterator[tuple[int, Any]]:
        """Each value with its line. An array gives its items."""
        while self._next_character():
            if not self._take("["):
                yield self._value()
                continue
            while not self._take("]"):
                yield self._value()
                if not self._take(",") and self._next_character() != "]":
                    raise self._invalid("Expecting ',' or ']'")

    def _value(self) -> tuple[int, Any]:
        self._next_character()
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    self._move_to(error.pos)
                    raise self._invalid(error.msg) from None
            else:
                self._move_to(end)
                return line, value

    def _take(self, character: str) -> bool:
        found = self._next_character() == character
        self._place += found
        return found

    def _next_character(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._place)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def _read_more(self) -> bool:
        # Doubling what is held keeps the time linear for a long value.
        more = self._file.read(max(_BLOCK, len(self._text) - self._place))
        if more:
            self._text, self._place = self._text[self._place :] + more, 0
        return bool(more)

    def _move_to(self, place: int) -> None:
        self._line += self._text.count("\n", self._place, place)
        self._place = place

    def _invalid(self, reason: str) -> BadInput:
        return BadInput(f"{self._path}, line {self._line}: not valid JSON ({reason})")


class JsonTable(Table):
    def __init__(self, path: Path, key: NameKey) -> None:
        self._encoding, self.path = encoding_of(path), path
        names = dict.fromkeys(name for row in self._objects() for name in row.cells)
        if not names:
            raise BadInput(f"{path} is empty; it needs an object for each row")
        super().__init__(path, list(names), key)

    def rows(self) -> Iterator[Row]:
        for row in self._objects():
            if row.cells:
                cells = [row.cells.get(name, "") for name in self.header]
                yield Row(row.line, dict(zip(self.columns, cells, strict=True)), row.stored)

    def _objects(self) -> Iterator[Row]:
        """Each with the keys that it has, and no others."""
        with reading_text(self.path, self._encoding) as file:
            try:
                for line, value in _unwrapped(_Scanner(file, self.path).items()):
                    if not isinstance(value, dict):
                        raise BadInput(f'{self.path}, line {line}: a row must be an object, like {{"a": 1}}')
                    yield Row(line, {name: _shown(each) for name, each in value.items()}, value)
            except RecursionError:
                raise BadInput(f"{self.path} is nested too deeply") from None


def _unwrapped(items: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """A file that is only `{"data": [...]}` has its rows inside."""
    first = list(itertools.islice(items, 2))
    match first:
        case [(line, dict(whole))] if len(whole) == 1:
            (inner,) = whole.values()
            if isinstance(inner, list) and inner and all(isinstance(each, dict) for each in inner):
                return ((line, each) for each in inner)
    return itertools.chain(first, items)


def _shown(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: object) -> str:
    if isinstance(value, _Number):
        return value.text
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_json(name)}: {_as_json(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def write(file: IO[bytes], source: Table, added: Sequence[str], rows: AddedRows, as_array: bool) -> None:
    def encoded(row: Row, new_cells: Sequence[str]) -> bytes:
        values = row.stored if isinstance(source, JsonTable) and row.stored else row.cells
        text = _as_json({**values, **dict(zip(added, new_cells, strict=True))})
        return text.encode(errors="backslashreplace")

    objects = itertools.starmap(encoded, rows)
    if as_array:
        file.write(b"[")
        file.writelines((b",\n  " if place else b"\n  ") + each for place, each in enumerate(objects))
        file.write(b"\n]\n")
    else:
        file.writelines(each + b"\n" for each in objects)
