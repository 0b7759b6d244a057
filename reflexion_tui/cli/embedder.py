"""Getting the small model that finds like examples."""

import argparse

from reflexion_tui.backends import embedding
from reflexion_tui.cli.terminal import confirm, note, progress_bar
from reflexion_tui.consent import may_download
from reflexion_tui.core.errors import ReflexionError

_EMBEDDER = f"{embedding.NAME} ({embedding.DOWNLOAD_MB} MB), which finds like examples by meaning"


async def download_embedder() -> None:
    note(f"Getting {_EMBEDDER}.")
    with progress_bar() as progress:
        await embedding.pull(progress)


async def get_embedder_ready(args: argparse.Namespace, asks: bool = True) -> None:
    """Work goes on without it, so a refusal or a failed download is only remarked on."""
    if embedding.is_ready():
        return
    if may_download(args.yes) or (asks and confirm(f"Download {_EMBEDDER}?", default=True)):
        try:
            await download_embedder()
            return
        except ReflexionError as error:
            note(f"reflexion: {error}")
    note(embedding.WORDS_ONLY)
