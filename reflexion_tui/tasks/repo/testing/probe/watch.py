"""Noting where a long test is, and stopping one that hangs in the code under test."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .places import Places

_FIRST_LOOK, _LONGEST_PAUSE = 0.01, 0.25  # seconds
_SHORTEST_PATIENCE = 0.05
_MOST_STOPS = 3  # of one test, whose code may catch every exception
_SECONDS_TO_EXIT = 3


class Hangs(BaseException):
    """No `Exception`, so that the code under test is unlikely to catch it."""


class Watch:
    def __init__(
        self, places: Places, patience: float, report: Callable[[list[dict[str, Any]], bool], None]
    ) -> None:
        """`report` is told where the test is, and whether it is being stopped there."""
        self._places, self._report = places, report
        self._patience = self._patience_in_known_hang = patience
        self._hung_in: set[tuple[str, str]] = set()
        self._waited = self._wait = self._pause = 0.0
        self._stops = 0

    def start(self) -> None:
        self._waited, self._pause, self._stops = 0.0, _FIRST_LOOK, 0
        # Processor time interrupts no system call, so this timer can be frequent.
        _set(signal.ITIMER_VIRTUAL, signal.SIGVTALRM, self._look, self._pause)
        self._check_in(self._patience_in_known_hang)

    def stop(self) -> None:
        _set(signal.ITIMER_VIRTUAL, signal.SIGVTALRM, self._look, 0)
        _set(signal.ITIMER_REAL, signal.SIGALRM, self._check, 0)

    def end_soon(self) -> None:
        """A thread that a stopped test left behind would keep the process alive."""
        if self._hung_in and threading.active_count() > 1:
            timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [1])
            timer.daemon = True
            timer.start()

    def _look(self, number: int, frame: FrameType | None) -> None:
        self._report(self._places.of_stack(frame), False)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        signal.setitimer(signal.ITIMER_VIRTUAL, self._pause)

    def _check_in(self, seconds: float) -> None:
        self._wait = seconds
        _set(signal.ITIMER_REAL, signal.SIGALRM, self._check, seconds)

    def _check(self, number: int, frame: FrameType | None) -> None:
        """A test that is slow in its own code, or in a library, is left to go on."""
        self._waited += self._wait
        self._check_in(_SHORTEST_PATIENCE)
        stacks = (self._places.of_stack(each) for each in (frame, *sys._current_frames().values()))
        stack = next((each for each in stacks if any(map(self._places.is_under_test, each))), [])
        functions = {(each["file"], each["function"]) for each in stack if self._places.is_under_test(each)}
        if not functions or (self._waited < self._patience and not functions & self._hung_in):
            return
        self._report(stack, True)
        self._stops += 1
        if self._stops > _MOST_STOPS:
            os._exit(1)
        # Further tests of the same function are likely to hang as well, and there may be many.
        shorter = self._patience_in_known_hang / (2 if self._hung_in else 10)
        self._patience_in_known_hang = max(shorter, _SHORTEST_PATIENCE)
        self._hung_in |= functions
        self._check_in(_LONGEST_PAUSE)
        raise Hangs


def _set(timer: int, number: int, handler: Callable[[int, FrameType | None], None], seconds: float) -> None:
    """Unless the tests use this signal themselves."""
    is_free = signal.getsignal(number) in (signal.SIG_DFL, handler)
    if is_free and threading.current_thread() is threading.main_thread():
        signal.signal(number, handler)
        signal.setitimer(timer, seconds)
