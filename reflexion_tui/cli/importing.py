"""Importing the large parts of the program, on demand and quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def lasting_imports() -> Iterator[None]:
    """Modules last as long as the process, so searching them for garbage only delays the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
