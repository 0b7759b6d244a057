"""`reflexion run`."""

import argparse
import asyncio
import contextlib
import time
from collections.abc import Sequence

from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.diffs import offer_repairs
from reflexion_tui.cli.opening import get_ready, open_runtime, sources_of
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Summary
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import JudgedTask


async def main(args: argparse.Namespace) -> int:
    sources = sources_of(args)
    if not (tasks := sources.load()):
        raise BadInput("name the tasks to run, such as `reflexion run example:code`")
    async with open_runtime(args) as runtime:
        await get_ready(runtime, tasks, args)
        run = await runtime.start(sources)
        status = await carry_out(runtime, run, tasks, args.json)
        await offer_repairs(runtime, run, tasks, accepted=args.apply, quiet=args.json)
        return status


async def carry_out(runtime: Runtime, run: int, tasks: Sequence[JudgedTask], json: bool) -> int:
    done = len(runtime.runs.completed(run))
    reporter, started = Reporter(json, len(tasks), done), time.monotonic()
    try:
        async with contextlib.aclosing(runtime.play(run, runtime.evaluators(tasks))) as events:
            async for event in events:
                reporter.report(event)
    except asyncio.CancelledError:
        reporter.report(
            Summary.of(list(runtime.runs.finished(run).values()), len(tasks), time.monotonic() - started)
        )
        raise
    assert isinstance(event, Summary)
    return Fault.exit_status if event.errors else int(event.solved < event.tasks)
