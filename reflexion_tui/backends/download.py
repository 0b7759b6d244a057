"""Bringing a model into the user's cache."""

import asyncio
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from reflexion_tui.backends.embedded.model import fingerprint
from reflexion_tui.backends.embedded.process import ask_once, is_installed
from reflexion_tui.backends.profiles import Profile, Quantisation, cache_folder
from reflexion_tui.core.errors import BadInput, Fault, ModelFault
from reflexion_tui.core.text import file_name

Progress = Callable[[str, int, int], None]
_SAFETENSORS_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


class Refused(ModelFault):
    """The hub will not serve this model, though it may serve another."""


async def pull(profile: Profile, progress: Progress) -> Path:
    staging = profile.path.with_suffix(".download")
    try:
        staging.mkdir(parents=True, exist_ok=True)
        with FileLock(profile.path.with_suffix(".lock"), timeout=0):
            if profile.file and not profile.path.exists():
                await _fetch(profile.repo, profile.file, staging / "model", progress)
                (staging / "model").replace(profile.path)
            elif not profile.path.exists():
                for name in _SAFETENSORS_FILES:
                    await _fetch(profile.repo, name, staging / name, progress)
                await import_model(staging, profile.name, profile.quantisation, progress)
            shutil.rmtree(staging)
    except Timeout:
        raise Fault(f"another reflexion is downloading {profile.name}; wait for it") from None
    except OSError as error:
        raise Fault(f"cannot write to {staging}: {error.strerror}; the download resumes next time") from None
    return profile.path


async def _fetch(repo: str, name: str, target: Path, progress: Progress) -> None:
    """Not through huggingface_hub, which starts an interrupted file again from its first byte."""
    if target.exists():
        return
    partial, version = (target.with_name(f"{target.name}.{ending}") for ending in ("part", "etag"))
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if have:
        # One byte back, so that the range is never empty.
        headers["Range"] = f"bytes={have - 1}-"
        if version.exists():
            headers["If-Range"] = version.read_text()
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    try:
        async with (
            httpx.AsyncClient(follow_redirects=True, timeout=httpx.Timeout(300, connect=15)) as http,
            http.stream("GET", f"{hub}/{repo}/resolve/main/{name}", headers=headers) as response,
        ):
            if response.is_client_error:
                raise Refused(f"the hub refused {repo} ({response.status_code}); choose another model")
            response.raise_for_status()
            have = have - 1 if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
            total = have + int(response.headers.get("Content-Length", 0))
            if etag := response.headers.get("ETag"):
                version.write_text(etag)
            with partial.open("ab") as file:
                file.truncate(have)
                async for block in response.aiter_bytes():
                    have += file.write(block)
                    progress(name, have, total)
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        cause = str(error) or type(error).__name__
        raise ModelFault(
            f"the download of {repo} stopped ({cause}); run the command again to resume"
        ) from None
    partial.replace(target)


async def import_model(source: Path, name: str, quantisation: Quantisation, progress: Progress) -> Path:
    """Copy a GGUF, or convert a folder of safetensors."""
    if not source.exists():
        raise BadInput(f"{source} does not exist; give a .gguf file or a folder of safetensors")
    target = cache_folder() / f"{file_name(name)}.gguf"
    if target.exists():
        raise BadInput(f"{target} exists already; choose another --name, or delete it")
    whole, small = target.with_suffix(".whole"), target.with_suffix(".small")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_file():
            fingerprint(source)
            await asyncio.to_thread(shutil.copyfile, source, whole)
            return whole.replace(target)
        from reflexion_tui.backends.convert import convert

        progress("converting to GGUF", 0, 0)
        await asyncio.to_thread(convert, source, whole)
        if quantisation == "F16" or not is_installed():
            return whole.replace(target)
        progress(f"quantising to {quantisation}", 0, 0)
        await ask_once(
            {"do": "quantise", "source": str(whole), "target": str(small), "quantisation": quantisation}
        )
        return small.replace(target)
    except OSError as error:
        raise Fault(f"cannot write {target}: {error.strerror or error}") from None
    finally:
        whole.unlink(missing_ok=True)
        small.unlink(missing_ok=True)
