"""Files from the Hugging Face hub. It is slow to import, so import it only to download.

`hf_hub_download` neither checks a file's hash nor resumes in a later run, so `fetch` is built from the two
calls beneath it. Those send the token to the hub alone, wait when told to, and mend a broken connection.
"""

import asyncio
import contextlib
import functools
import hashlib
import logging
import os
import re
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO

import httpx2
import huggingface_hub
from filelock import AsyncFileLock
from huggingface_hub import HfFileMetadata, RepoFile
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, disable_progress_bars  # type: ignore[attr-defined]

from reflexion_tui.backends import cache
from reflexion_tui.backends.background import in_background
from reflexion_tui.backends.cache import Refused
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import ModelFault
from reflexion_tui.core.text import file_name

_REPORT_EVERY = 0.2  # seconds

# The library would write over our own progress bar, and over the app.
disable_progress_bars()
logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)


class Missing(Refused):
    """The hub has no such file or repository."""


async def fetch(repo: str, name: str, progress: Progress = lambda *_: None) -> Path:
    """The path of a repository's file in our cache. The hub is contacted only if it is not there yet."""
    target = cache.download_folder(repo).joinpath(*map(file_name, name.split("/")))
    if target.exists():
        return target
    url = huggingface_hub.hf_hub_url(repo, name, endpoint=_endpoint())
    with cache.writing(target.parent), _explained(f"{repo}/{name}"):
        async with AsyncFileLock(f"{target}.lock"):
            if not target.exists():
                await _download(url, target, progress)
    return target


async def file_sizes(repo: str) -> dict[str, int]:
    hub = huggingface_hub.HfApi(_endpoint())
    with _explained(f"the list of files in {repo}"):
        entries = await in_background(lambda: list(hub.list_repo_tree(repo, recursive=True)))
    return {each.path: each.size for each in entries if isinstance(each, RepoFile)}


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


async def _download(url: str, target: Path, progress: Progress) -> None:
    expected = await _describe(url, progress)
    # Named for its version, so that the halves of two versions are never joined.
    partial = target.with_name(f"{target.name}.{file_name(expected.etag or '')[:16]}.part")
    with partial.open("ab") as file:
        cache.require_space((expected.size or 0) - file.tell(), target.name)
        transfer = in_background(lambda: _transfer(url, file, expected.size))
        try:
            while not transfer.done():
                progress(target.name, file.tell(), expected.size or 0)
                await asyncio.wait([transfer], timeout=_REPORT_EVERY)
            transfer.result()
        except OSError as error:
            if error.errno or isinstance(error, HfHubHTTPError):
                raise
            # Otherwise the library found the size to be wrong, which the check below finds too.
        finally:
            transfer.cancel()  # its thread ends at its next write, since the file is closed by then
    progress(f"checking {target.name}", 0, 0)
    if not await in_background(lambda: _is_intact(partial, expected)):
        partial.unlink()
        raise ModelFault(
            f"{target.name} arrived damaged, and was deleted; check your network or proxy, and try again"
        )
    partial.replace(target)


def _transfer(url: str, file: BinaryIO, size: int | None) -> None:
    """The hub's storage sends only so much in one reply, so a larger file comes in ranges."""
    headers, most = build_hf_headers(), huggingface_hub.constants.MAX_HTTP_DOWNLOAD_SIZE
    while size and size - file.tell() > most:
        end = file.tell() + most
        in_range = {**headers, "Range": f"bytes=0-{end - 1}"}  # the library moves its start to ours
        http_get(url, file, resume_size=file.tell(), expected_size=end, headers=in_range)
    http_get(url, file, resume_size=file.tell(), expected_size=size, headers=headers)


async def _describe(url: str, progress: Progress) -> HfFileMetadata:
    """Only a hub that answers is waited for, so that a machine without a network is told at once."""
    ask = functools.partial(
        huggingface_hub.get_hf_file_metadata,
        url,
        timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT,
        endpoint=_endpoint(),
    )
    try:
        return await in_background(ask)
    except HfHubHTTPError as error:
        if not _is_passing(error.response.status_code):
            raise
    progress("waiting for the hub, which is busy", 0, 0)
    return await in_background(lambda: ask(retry_on_errors=True))


def _is_passing(status: int) -> bool:
    return status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _is_intact(path: Path, expected: HfFileMetadata) -> bool:
    """The hub's tag for a large file is its SHA-256, and for a small one its name in git."""
    size, tag = path.stat().st_size, expected.etag or ""
    if expected.size not in (None, size):
        return False
    with path.open("rb") as file:
        if re.fullmatch("[0-9a-f]{64}", tag):
            return hashlib.file_digest(file, "sha256").hexdigest() == tag
        if re.fullmatch("[0-9a-f]{40}", tag):
            return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % size)).hexdigest() == tag
        # A mirror may give no hash. Nor does a network's login page, which can stand in for any file.
        return not file.read(100).lstrip().lower().startswith((b"<!doctype", b"<html"))


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        if _is_passing(status):
            raise ModelFault(
                f"the hub is too busy to send {what} ({status}); run the command again later to resume"
            ) from None
        if status == HTTPStatus.NOT_FOUND:
            raise Missing(f"the hub refused {what} (404: not found); check the name") from None
        raise Refused(
            f"the hub refused {what} ({status}); check the name, and if the model is gated or private, "
            "get access on its page and set HF_TOKEN"
        ) from None
    except OfflineModeIsEnabled:
        raise ModelFault(f"{what} is not downloaded, and HF_HUB_OFFLINE forbids it; unset that") from None
    # A malformed proxy variable is a ValueError, and a SOCKS one an ImportError.
    except (httpx2.HTTPError, httpx2.InvalidURL, ImportError, ValueError) as error:
        cause = str(error) or type(error).__name__
        raise ModelFault(
            f"the download of {what} stopped ({cause}); check your network, and run it again to resume"
        ) from None
