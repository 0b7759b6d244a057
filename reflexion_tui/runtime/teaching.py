"""Starting a job, and taking its rows in."""

import asyncio
import threading

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.jobs.blanks import Blank
from reflexion_tui.jobs.intake import Intake, Material, take_in
from reflexion_tui.jobs.teaching import Teaching, from_mappings
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.tool_job import ToolJob


async def start(runtime: Runtime, teaching: Teaching) -> None:
    """A job with no rows. One whose tools cannot be loaded is never written."""
    job = from_mappings(runtime.jobs, teaching, ()).job
    if job.tools:
        async with ToolJob(runtime, job).dry_run():
            pass
    runtime.jobs.save(job)


async def teach(
    runtime: Runtime, material: Material, blank: Blank | None = None, progress: Progress = lambda *_: None
) -> Intake:
    """The first step of learning: rows become examples. `practise` is the second."""
    if material.job.tools:
        return await ToolJob(runtime, material.job).teach(material, progress)
    is_cancelled = threading.Event()

    def report(label: str, done: int, total: int) -> None:
        if is_cancelled.is_set():
            raise asyncio.CancelledError
        progress(label, done, total)

    try:
        return await runtime.compute(lambda: take_in(runtime.jobs, material, blank, report))
    finally:
        is_cancelled.set()
