"""Imported as each Python process starts. It watches for the end of that process, and for unittest."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import PathFinder
from typing import Any

from . import ending


class _UnittestFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "unittest":
            return None
        spec: Any = PathFinder.find_spec(name)
        load = spec.loader.exec_module

        def load_and_watch(module: Any) -> None:
            load(module)
            from . import for_unittest

            for_unittest.install()

        spec.loader.exec_module = load_and_watch
        return spec


def _run_hidden_sitecustomize() -> None:
    """Ours stands in front of the interpreter's or the repository's own."""
    ours = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != ours])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _UnittestFinder())
_run_hidden_sitecustomize()
ending.install()
