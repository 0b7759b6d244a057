"""JSON: an array of objects, bare or inside a wrapper, or one object after another."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables.formulas import is_error
from reflexion_tui.tables.header import holds
from reflexion_tui.tables.json_scanner import Number, Placed, Scanner
from reflexion_tui.tables.table import AnsweredRows, NameKey, Row, Table, listed
from reflexion_tui.tables.text_file import TextFile

_Keys = tuple[str, ...]  # that lead from a wrapper to its rows


class JsonTable(Table):
    def __init__(self, path: Path, wanted: Sequence[str], key: NameKey) -> None:
        self._file, self.path = TextFile(path), path
        with self._file.open() as file:
            whole = Scanner(file, path).lone_object()
        self._keys = _keys_of_rows(whole, wanted, key, path) if whole else ()
        names = dict.fromkeys(name for item in self._objects() for name in item.value)
        if not names:
            raise BadInput(f"{path} is empty; it needs an object for each row")
        super().__init__(path, list(names), wanted, key)

    def rows(self) -> Iterator[Row]:
        for item in self._objects():
            try:
                cells = [_shown(item.value.get(name)) for name in self.header]
            except RecursionError:
                raise BadInput(f"{self.path} is nested too deeply") from None
            row = Row(item.line, dict(zip(self.columns, cells, strict=True)), item.value)
            self._refuse_errors(row, (column for column, cell in row.cells.items() if is_error(cell)))
            yield row

    def with_answers(self, added: Sequence[str], rows: AnsweredRows) -> Iterable[bytes]:
        return self._file.encoded(self._edited(rows))

    def _edited(self, rows: AnsweredRows) -> Iterator[str]:
        reached = 0
        with self._file.open() as text:
            for item, (_, new) in zip(self._objects(), rows, strict=True):
                yield text.read(item.start - reached)
                yield self._with_members(text.read(item.end - item.start), new)
                reached = item.end
            yield text.read() or "\n"

    def _with_members(self, source: str, new: Mapping[str, str]) -> str:
        """An object's text with these values set, in its own layout."""
        scanner = Scanner(io.StringIO(source, newline=""), self.path)
        old = {name: scanner.value() for name in scanner.members()}
        # A code page may lack an answer's characters, but JSON can spell any in ASCII.
        spell = json.JSONEncoder(ensure_ascii=not self._file.encoding.startswith("utf")).encode
        indent = re.split(r"\S", source[1:], maxsplit=1)[0] or " "
        end = len(source[:-1].rstrip())
        appended = (f",{indent}{spell(name)}: {spell(text)}" for name, text in new.items() if name not in old)
        source = source[:end] + "".join(appended) + source[end:]
        for name in sorted(old.keys() & new.keys(), key=lambda name: -old[name].start):
            source = source[: old[name].start] + spell(new[name]) + source[old[name].end :]
        return source

    def _objects(self) -> Iterator[Placed]:
        with self._file.open() as file:
            for item in Scanner(file, self.path).items(self._keys):
                if not isinstance(item.value, dict):
                    raise BadInput(f'{self.path}, line {item.line}: a row must be an object, like {{"a": 1}}')
                if item.value:
                    yield item


def _keys_of_rows(whole: dict[str, Any], wanted: Sequence[str], key: NameKey, path: Path) -> _Keys:
    """For a file that is one object. There are none if that object is itself the only row."""
    plain = [name for name, value in whole.items() if not isinstance(value, list | dict)]
    lists = dict(_lists_of_objects(whole))
    fitting = [keys for keys, names in lists.items() if holds(names, wanted, key)]
    is_a_row = len(plain) == len(whole) or any(holds(plain, [name], key) for name in wanted)
    if is_a_row and not fitting:
        return ()
    if len(fitting) > 1:
        raise BadInput(
            f"{path} has rows under each of {listed(['.'.join(keys) for keys in fitting])}; "
            "name columns that only one has, or save the rows that you mean in a file of their own"
        )
    if not lists:
        raise BadInput(
            f'{path} holds no list of rows; write an object for each, like [{{"a": 1}}, {{"a": 2}}]'
        )
    return (fitting or list(lists))[0]


def _lists_of_objects(wrapper: dict[str, Any]) -> Iterator[tuple[_Keys, list[str]]]:
    """Each with the keys that its objects have."""
    waiting: list[tuple[_Keys, Any]] = [((), wrapper)]
    for keys, value in waiting:
        if isinstance(value, dict):
            waiting += (((*keys, name), inner) for name, inner in value.items())
        elif isinstance(value, list) and (objects := [each for each in value if isinstance(each, dict)]):
            yield keys, list({name for each in objects for name in each})


def _shown(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas writes NaN for a blank
        return ""
    return str(value) if isinstance(value, str) else _as_json(value)


def _as_json(value: object) -> str:
    if isinstance(value, Number):
        return value
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_json(name)}: {_as_json(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def converted(source: Table, rows: AnsweredRows, as_array: bool) -> Iterator[bytes]:
    yield b"[" if as_array else b""
    for place, (row, new) in enumerate(rows):
        values = row.stored if isinstance(source, JsonTable) else row.cells
        text = _as_json({**values, **new})
        text = f"{',' if place else ''}\n  {text}" if as_array else f"{text}\n"
        yield text.encode(errors="backslashreplace")
    yield b"\n]\n" if as_array else b""
