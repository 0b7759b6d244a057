"""What the commands for jobs share."""

import argparse
import contextlib
import functools
from collections.abc import AsyncIterator

from reflexion_tui.backends import embedding
from reflexion_tui.cli.models import download_embedder
from reflexion_tui.cli.opening import get_ready, open_runtime
from reflexion_tui.cli.terminal import confirm, note
from reflexion_tui.consent import may_download
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.jobs.findings import WORDS_ONLY
from reflexion_tui.jobs.open_job import Jobs


@contextlib.asynccontextmanager
async def open_jobs(args: argparse.Namespace) -> AsyncIterator[Jobs]:
    async with open_runtime(args) as runtime:
        with contextlib.closing(Jobs(runtime, functools.partial(get_ready, runtime, [], args))) as jobs:
            yield jobs


async def get_embedder_ready(args: argparse.Namespace, asks: bool = True) -> None:
    """Work goes on without it, so a refusal or a failed download is only remarked on."""
    if embedding.is_ready():
        return
    question = (
        f"Download {embedding.NAME} ({embedding.DOWNLOAD_MB} MB), which finds like examples by meaning?"
    )
    if may_download(args.yes) or (asks and confirm(question, default=True)):
        try:
            await download_embedder()
            return
        except ReflexionError as error:
            note(f"reflexion: {error}")
    note(WORDS_ONLY)
