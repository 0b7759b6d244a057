"""Noting which lines of the code under test a test runs, and the values that each line first met."""

from __future__ import annotations

import linecache
import re
import reprlib
import sys
from types import FrameType
from typing import Any

from .places import Places

_MOST_STEPS = 20_000  # of one test; it then goes on at full speed
_PLAIN = (int, float, bool, type(None), str, list, tuple, set, dict)


class _Brief(reprlib.Repr):
    def repr_instance(self, value: object, level: int) -> str:
        """An object's own `repr` could change it."""
        return repr(value) if type(value) in _PLAIN else f"<{type(value).__name__}>"


_brief = _Brief().repr


class Tracer:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._files: dict[str, tuple[str, bool]] = {}  # by path: the name, and whether it is a test's
        self._values: dict[tuple[str, int], str] = {}  # by file and line
        self._latest: set[tuple[str, int]] = set()  # for the test's latest line that called any code
        self._has_moved_on = False
        self._steps = 0
        self._tracer_before: Any = None

    def start(self) -> None:
        self._values, self._latest, self._steps, self._tracer_before = {}, set(), 0, sys.gettrace()
        sys.settrace(self._follow)

    def stop(self) -> list[dict[str, Any]]:
        sys.settrace(self._tracer_before)
        return [
            {"file": file, "line": line, "values": text, "is_last": (file, line) in self._latest}
            for (file, line), text in self._values.items()
        ]

    def _follow(self, frame: FrameType, event: str, argument: object) -> Any:
        path = frame.f_code.co_filename
        if path not in self._files:
            name = self._places.name_of(path)
            self._files[path] = name, self._places.is_named_as_test(name)
        name, is_a_test = self._files[path]
        if not name:
            return None
        if is_a_test:
            self._has_moved_on = True
        elif event == "line":
            self._visit(frame, (name, frame.f_lineno))
        self._steps += 1
        if self._steps > _MOST_STEPS:
            sys.settrace(None)
        return self._follow

    def _visit(self, frame: FrameType, place: tuple[str, int]) -> None:
        if self._has_moved_on:
            self._latest, self._has_moved_on = set(), False
        self._latest.add(place)
        if place not in self._values:
            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
            self._values[place] = _values_on(line, frame.f_locals)


def _values_on(line: str, variables: dict[str, Any]) -> str:
    names = [name for name in dict.fromkeys(re.findall(r"(?<![\w.])\w+", line)) if name in variables]
    try:
        return ", ".join(
            f"{each} = {_brief(variables[each])}" for each in names if type(variables[each]) in _PLAIN
        )
    except Exception:  # such as a number that is too long to write
        return ""
