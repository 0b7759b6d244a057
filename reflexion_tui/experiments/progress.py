import time
from collections.abc import Callable
from datetime import timedelta

from reflexion_tui.experiments.design import Design, legs
from reflexion_tui.store.runs import Runs

_DRAWING_SHARE = 0.1


class Progress:
    def __init__(self, runs: Runs, run: int, design: Design) -> None:
        tasks = design.tasks()
        self._total = sum(len(tasks[leg.transfer]) for leg in legs(design))
        earlier = runs.finished_in_arms(run)
        self._done = self._done_before = sum(task.ended_by != "error" for task in earlier)
        self._started = self._next_drawing = time.monotonic()

    def advance(self) -> None:
        self._done += 1

    def draw_if_due(self, draw: Callable[[], None]) -> None:
        """Drawing the results reads them all, so it is given only a small share of the time."""
        if (began := time.monotonic()) >= self._next_drawing:
            draw()
            self._next_drawing = began + (time.monotonic() - began) / _DRAWING_SHARE

    @property
    def line(self) -> str:
        counts, new = f"{self._done} of {self._total}", self._done - self._done_before
        if not new or self._done >= self._total:
            return counts
        left = (time.monotonic() - self._started) / new * (self._total - self._done)
        return f"{counts}, about {timedelta(seconds=round(left))} left"
