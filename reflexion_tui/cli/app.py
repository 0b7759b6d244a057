"""`reflexion`: the terminal app."""

import argparse
import asyncio
import sys

from reflexion_tui.cli.importing import lasting_imports
from reflexion_tui.cli.opening import get_ready, open_runner, sources_of
from reflexion_tui.config import Workspace
from reflexion_tui.files import TOML


async def main(args: argparse.Namespace) -> int:
    named, root = bool(args.tasks), Workspace.current().root
    if not named and args.repo is None:
        own = [*root.glob(f"tasks{TOML}"), *sorted(root.glob(f"tasks/*{TOML}"))]
        args.tasks = [*map(str, own)] or ["example:code"]
    if not sys.stdout.isatty():
        from reflexion_tui.cli import run

        return await run.main(argparse.Namespace(**vars(args), json=False, apply=False))
    sources = sources_of(args)
    with lasting_imports():  # the readers and their schemas
        tasks = sources.load()
    async with open_runner(args) as runner:
        ready = asyncio.create_task(get_ready(runner, tasks, args))
        await asyncio.sleep(0)  # the sandbox's process now starts while Textual is imported
        with lasting_imports():
            from reflexion_tui.tui.app import ReflexionApp
        await ready
        runner.consent.ask = lambda _: False  # the terminal is the app's from here on
        # Opening a workspace to curate it must not set off a run.
        app = ReflexionApp(runner, sources, tasks, start=named or not runner.runs.recent(1))
        await app.run_async()
    if app.crash:
        raise app.crash
    return app.return_code or 0
