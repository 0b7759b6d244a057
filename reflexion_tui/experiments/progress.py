import time
from datetime import timedelta

from reflexion_tui.experiments.design import Design, legs
from reflexion_tui.store.runs import Runs


class Progress:
    def __init__(self, runs: Runs, run: int, design: Design) -> None:
        sizes = {
            False: len(design.sources.load()),
            True: len(design.transfer.load()) if design.transfer else 0,
        }
        self._total = sum(sizes[leg.transfer] for leg in legs(design))
        earlier = runs.finished_in_arms(run)
        self._done = self._done_before = sum(task.ended_by != "error" for task in earlier)
        self._started = time.monotonic()

    def advance(self) -> None:
        self._done += 1

    @property
    def line(self) -> str:
        counts, new = f"{self._done} of {self._total}", self._done - self._done_before
        if not new or self._done >= self._total:
            return counts
        left = (time.monotonic() - self._started) / new * (self._total - self._done)
        return f"{counts}, about {timedelta(seconds=round(left))} left"
