"""`reflexion`: the terminal app."""

import argparse
import asyncio
import sys

from reflexion_tui.cli.main import lasting_imports
from reflexion_tui.cli.opening import get_ready, open_runtime, sources_of
from reflexion_tui.config import Workspace
from reflexion_tui.consent import may_download
from reflexion_tui.runtime.last_work import EXAMPLE_TASKS, TaskWork, last_work, own_tasks


async def main(args: argparse.Namespace) -> int:
    is_named = bool(args.tasks) or args.repo is not None or args.test is not None
    if not sys.stdout.isatty():
        from reflexion_tui.cli import run

        if not is_named:
            args.tasks = list(own_tasks(Workspace.current()).files or EXAMPLE_TASKS.files)
        return await run.main(argparse.Namespace(**vars(args), json=False, apply=False))
    with lasting_imports():  # the readers and their schemas
        named = TaskWork.of(sources_of(args), running=True) if is_named else None
    async with open_runtime(args) as runtime:
        with lasting_imports():
            work = named or last_work(runtime, args.limit)
        # A run that starts at once has its questions asked first. Any later ones are asked in the app.
        starting = work.tasks if isinstance(work, TaskWork) and work.to_run else []
        ready = asyncio.create_task(get_ready(runtime, starting, args)) if starting else None
        await asyncio.sleep(0)  # the sandbox's process now starts while Textual is imported
        with lasting_imports():
            from reflexion_tui.tui.app import ReflexionApp
        if ready:
            await ready
        app = ReflexionApp(runtime, work, may_download(args.yes))
        await app.run_async()
    if app.crash:
        raise app.crash
    return app.return_code or 0
