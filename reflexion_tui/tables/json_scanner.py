"""Reading JSON a value at a time, with the place of each."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables.table import distinct

_BLOCK = 2**16
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_LONGEST_NUMBER_CUT = len("e+")  # what may trail a number that a block's end has cut


class Number(str):
    """A number as it was written, since a float would change `2.50` and round a long one."""


class Placed(NamedTuple):
    value: Any
    line: int
    start: int  # in characters
    end: int


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    return dict(zip(distinct([name for name, _ in pairs]), (value for _, value in pairs), strict=True))


_AS_WRITTEN = json.JSONDecoder(parse_float=Number, parse_int=Number, object_pairs_hook=_object)


class Scanner:
    """Holds little more of the file than one value."""

    def __init__(self, file: IO[str], path: Path, decoder: json.JSONDecoder = _AS_WRITTEN) -> None:
        self._file, self._path, self._decoder = file, path, decoder
        self._text, self._place, self._line = "", 0, 1
        self._dropped = 0  # characters before `_text`

    def lone_object(self) -> dict[str, Any] | None:
        """The object, if the file is one and nothing more."""
        if self._next_character() != "{":
            return None
        whole: dict[str, Any] = self.value().value
        return None if self._next_character() else whole

    def values(self) -> Iterator[Placed]:
        """The file's values, each whole."""
        while self._next_character():
            yield self.value()

    def items(self, keys: Sequence[str] = ()) -> Iterator[Placed]:
        """The file's values, or the one that these keys lead to. An array gives its items."""
        if keys:
            for name in self.members():
                if name == keys[0]:
                    yield from self.items(keys[1:]) if keys[1:] else self._array()
                    return
                self.value()
            raise self._invalid(f"a key is given twice beside '{keys[0]}'")
        while first := self._next_character():
            yield from self._array() if first == "[" else [self.value()]

    def members(self) -> Iterator[str]:
        """The keys of an object that is known to be valid. The caller reads the value after each."""
        self._take("{")
        while not self._take("}"):
            name = self.value().value
            self._take(":")
            yield name
            self._take(",")

    def value(self) -> Placed:
        self._next_character()
        line, start = self._line, self._dropped + self._place
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._place)
            except RecursionError:
                raise BadInput(f"{self._path} is nested too deeply") from None
            except json.JSONDecodeError as error:
                if not self._read_more():
                    self._move_to(error.pos)
                    raise self._invalid(error.msg) from None
            except ValueError:
                raise BadInput(f"{self._path}, line {line}: a number is too long") from None
            else:
                if len(self._text) - end > _LONGEST_NUMBER_CUT or not self._read_more():
                    self._move_to(end)
                    return Placed(value, line, start, self._dropped + end)

    def _array(self) -> Iterator[Placed]:
        self._take("[")
        while not self._take("]"):
            yield self.value()
            if not self._take(",") and self._next_character() != "]":
                raise self._invalid("Expecting ',' or ']'")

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
            self._dropped += self._place
            self._text, self._place = self._text[self._place :] + more, 0
        return bool(more)

    def _move_to(self, place: int) -> None:
        self._line += self._text.count("\n", self._place, place)
        self._place = place

    def _invalid(self, reason: str) -> BadInput:
        return BadInput(f"{self._path}, line {self._line}: not valid JSON ({reason})")
