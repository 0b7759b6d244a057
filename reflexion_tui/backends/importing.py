"""Putting a model that is on this machine into the cache."""

import functools
import shutil
from pathlib import Path

from reflexion_tui.backends import cache, gguf_file
from reflexion_tui.backends.background import in_background
from reflexion_tui.backends.cache import Progress
from reflexion_tui.backends.embedded.process import ask_once, is_installed
from reflexion_tui.backends.profiles import Quantisation, cached_file
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import file_name

_SHARE_OF_16_BITS = {"Q4_0": 0.35, "Q4_K_M": 0.35, "Q8_0": 0.55, "F16": 0}


async def import_model(source: Path, name: str, quantisation: Quantisation, progress: Progress) -> Path:
    """Copy a GGUF, or convert a folder of safetensors."""
    if not source.exists():
        raise BadInput(f"{source} does not exist; give a .gguf file or a folder of safetensors")
    if existing := cached_file(name):
        raise BadInput(f"{existing} exists already; choose another --name, or delete it")
    # Always the same folder, so that what a killed import left there is cleared by the next.
    staging = cache.cache_folder() / f"{file_name(name)}.importing"
    with cache.claimed(name):
        staging.mkdir(exist_ok=True)
        try:
            if source.is_dir():
                return move_in(await _converted(source, staging, quantisation, progress), name)
            return move_in(await _copied(source, staging, progress), name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def move_in(model: Path, name: str) -> Path:
    """The first part comes last, since it is the sign that the model is ready."""
    for part in reversed(gguf_file.parts(model)):
        placed = part.replace(cache.cache_folder() / gguf_file.renamed(part, file_name(name)))
    return placed


async def _check_whole(model: Path) -> None:
    """Refuse a file that is no GGUF, or that ends before its last tensor does."""
    import gguf

    gguf_file.check_parts(model)
    for part in gguf_file.parts(model):
        try:
            await in_background(functools.partial(gguf.GGUFReader, part))
        except (ValueError, LookupError) as error:
            if "not a valid" not in str(error):  # a type that is newer than this reader
                raise BadInput(f"{part} is cut short or damaged; download it again") from None


async def _copied(source: Path, staging: Path, progress: Progress) -> Path:
    progress(f"copying {source.name}", 0, 0)
    await _check_whole(source)
    cache.require_space(gguf_file.total_size(source), f"a copy of {source.name}")
    for part in gguf_file.parts(source):
        await in_background(functools.partial(shutil.copyfile, part, staging / part.name))
    return staging / source.name


async def _converted(source: Path, staging: Path, quantisation: Quantisation, progress: Progress) -> Path:
    from reflexion_tui.backends.convert import convert

    size = sum(shard.stat().st_size for shard in source.glob("*.safetensors"))
    cache.require_space(int(size * (1 + _SHARE_OF_16_BITS[quantisation])), "converting the model")
    whole, small = staging / "whole.gguf", staging / "small.gguf"
    progress("converting to GGUF", 0, 0)
    await in_background(lambda: convert(source, whole))
    if quantisation == "F16" or not is_installed():
        return whole
    progress(f"quantising to {quantisation}", 0, 0)
    await ask_once(
        {"do": "quantise", "source": str(whole), "target": str(small), "quantisation": quantisation}
    )
    return small
