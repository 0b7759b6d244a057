"""Which frames of a stack lie in the repository, and which of those in the code under test."""

from __future__ import annotations

import linecache
import os
import re
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any


class Places:
    def __init__(self, root: str, test_pattern: str) -> None:
        self._root, self._test_pattern = root + os.sep, re.compile(test_pattern)
        self.test_files: set[str] = set()

    def name_of(self, path: str) -> str:
        """Relative to the repository; empty for what lies outside it or is only installed in it."""
        full = os.path.abspath(path)
        is_inside = full.startswith(self._root) and "site-packages" not in full and not path.startswith("<")
        return full[len(self._root) :] if is_inside else ""

    def is_under_test(self, place: dict[str, Any]) -> bool:
        return place["file"] not in self.test_files and not self.is_named_as_test(place["file"])

    def is_named_as_test(self, name: str) -> bool:
        return bool(self._test_pattern.search(name))

    def of_stack(self, frame: FrameType | None) -> list[dict[str, Any]]:
        """Outermost first."""
        return self._of_frames(reversed(list(traceback.walk_stack(frame)))) if frame else []

    def of_error(self, error: BaseException) -> list[dict[str, Any]]:
        places = self._of_frames(traceback.walk_tb(error.__traceback__))
        if isinstance(error, SyntaxError) and self.name_of(error.filename or "<unknown>"):
            places.append(self._place(error.filename or "", error.lineno or 0, ""))
        return places

    def _of_frames(self, frames: Iterable[tuple[FrameType, int]]) -> list[dict[str, Any]]:
        return [
            self._place(frame.f_code.co_filename, line or frame.f_code.co_firstlineno, frame.f_code.co_name)
            for frame, line in frames
            if self.name_of(frame.f_code.co_filename)
        ]

    def _place(self, path: str, line: int, function: str) -> dict[str, Any]:
        code = linecache.getline(path, line).strip()[:200]
        return {"file": self.name_of(path), "line": line, "function": function, "code": code}
