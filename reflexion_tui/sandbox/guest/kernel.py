"""Calls to the kernel that Python does not wrap."""

from __future__ import annotations

import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(f"{what} is unavailable ({os.strerror(ctypes.get_errno())})")
    return result
