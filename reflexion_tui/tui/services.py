"""What the app's screens share."""

import asyncio
import importlib
from typing import TYPE_CHECKING, Any

from textual.app import App

from reflexion_tui.core.model import ModelInfo
from reflexion_tui.core.text import shorten
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tui.readiness import Readiness

if TYPE_CHECKING:
    from reflexion_tui.runtime.open_job import OpenJob
    from reflexion_tui.tui.job.operations import JobOperations

_LONGEST_NAME = 22  # so that the device stays in view at 80 columns


class Services:
    def __init__(self, app: App[Any], runtime: Runtime, may_download: bool) -> None:
        self.app, self.runtime = app, runtime
        self.readiness = Readiness(app, runtime, may_download)
        runtime.get_model_ready = self.readiness.model

    async def job_operations(self) -> "JobOperations":
        """They load NumPy, so they are imported on use and on another thread."""
        module = await asyncio.to_thread(importlib.import_module, "reflexion_tui.tui.job.operations")
        operations: JobOperations = module.JobOperations(self.runtime)
        return operations

    async def open_job(self, name: str) -> "OpenJob":
        return (await self.job_operations()).open(name)

    @property
    def model_in_use(self) -> str:
        """For the status line. Only a loaded model knows its device."""
        if not (spec := self.runtime.settings.model):
            return "no model yet"
        name = shorten(spec.rpartition("/")[2], _LONGEST_NAME)
        if not (info := self._info):
            return f"{name}, not loaded"
        if not info.device:
            return f"{name}, device not known"
        return f"{name} on {info.device}" + (" · GPU idle: f2" if info.idle_gpu else "")

    @property
    def about_the_model(self) -> str:
        if not (info := self._info):
            return "No model is loaded yet. The first work that needs one loads it."
        facts = [info.name, f"Device: {info.device or 'not known'}", f"Context: {info.context:,} tokens"]
        advice = f"\n{info.idle_gpu}\nThen start reflexion again." if info.idle_gpu else ""
        return "\n".join(filter(None, [*facts, info.details, advice]))

    @property
    def _info(self) -> ModelInfo | None:
        model = self.runtime.models.loaded.get(self.runtime.settings.model or "")
        return model.info if model else None
