"""`reflexion serve`."""

import argparse
import asyncio
import contextlib
import os

from reflexion_tui import search
from reflexion_tui.cli.embedder import get_embedder_ready
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import note
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.serve.server import check_address, listening
from reflexion_tui.serve.service import Service


async def main(args: argparse.Namespace) -> int:
    token = os.environ.get("REFLEXION_TOKEN", "").strip()
    async with open_runtime(args) as runtime:
        check_address(runtime.settings, args.host, args.port, token)
        with contextlib.closing(Service(runtime)) as service:
            await _get_ready(runtime, args)
            check_address(runtime.settings, args.host, args.port, token)  # a model may have been chosen
            names = service.names()
            for text in runtime.memory().notices([[scope, Scope()] for scope in names]):
                note(text)
            async with listening(service, args.host, args.port, token) as address:
                note(f"Serving at {address}/v1 for OpenAI's clients, and at {address} for Ollama's.")
                note(
                    f"`model` is one of: {shorten(', '.join(names.values()), 400)}. Ctrl-C stops it."
                    if names
                    else "There is no job or tag yet; `reflexion notebook add TEXT --tag NAME` starts a tag."
                )
                with contextlib.suppress(asyncio.CancelledError):  # a signal is how a server is meant to end
                    await asyncio.Event().wait()
    return 0


async def _get_ready(runtime: Runtime, args: argparse.Namespace) -> None:
    """Every question is asked here, since no client could answer one."""
    is_named = bool(runtime.settings.model)
    try:
        await runtime.get_model_ready()
        note(f"Loading {runtime.settings.model}.")
        await runtime.load_models()
    except ReflexionError as error:
        if is_named and error.exit_status == 2:  # a wrong name; a server that is down may come up later
            raise
        note(f"Requests that need a model will fail for now: {one_line(str(error))}")
    if runtime.jobs.files.names():
        await get_embedder_ready(args, asks=False)
    search.warm_up()
    runtime.get_model_ready, runtime.consent.ask = lambda: asyncio.sleep(0), lambda _: False
