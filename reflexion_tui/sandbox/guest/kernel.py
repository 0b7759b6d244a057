"""Calls to the kernel that Python does not wrap."""

from __future__ import annotations

import ctypes
import os
from typing import Callable

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(f"{what} is unavailable ({os.strerror(ctypes.get_errno())})")
    return result


def is_allowed(*steps: Callable[[], object]) -> bool:
    """Tried in a child, since a process that is refused half way cannot go back."""
    child = os.fork()
    if child == 0:
        try:
            for step in steps:
                step()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0
