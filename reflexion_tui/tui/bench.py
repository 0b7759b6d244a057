"""What the app's screens share."""

from dataclasses import dataclass
from typing import Any

from textual.app import App

from reflexion_tui.jobs.job_thread import JobThread
from reflexion_tui.runner.runner import Runner
from reflexion_tui.tui.readiness import Readiness


@dataclass(frozen=True)
class Bench:
    app: App[Any]
    runner: Runner
    readiness: Readiness
    jobs: JobThread

    @classmethod
    def of(cls, app: App[Any], runner: Runner, may_download: bool) -> "Bench":
        readiness = Readiness(app, runner, may_download)
        return cls(app, runner, readiness, JobThread(runner, readiness.model))

    @property
    def model_in_use(self) -> str:
        """Only a loaded model knows its device."""
        if not (spec := self.runner.settings.model):
            return "no model yet"
        name, model = spec.rpartition("/")[2], self.runner.models.loaded.get(spec)
        if not model:
            return f"{name}, not loaded"
        return f"{name} on {model.info.device}" if model.info.device else f"{name}, device not known"
