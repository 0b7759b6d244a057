"""Putting a model that is on this machine into the cache."""

import contextlib
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

from reflexion_tui.backends import cache, gguf_file
from reflexion_tui.backends.background import in_background
from reflexion_tui.backends.embedded.process import ask_once, is_installed
from reflexion_tui.backends.profiles import Quantisation, cached_file
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import file_name

_SHARE_OF_16_BITS = {"Q4_0": 0.35, "Q4_K_M": 0.35, "Q8_0": 0.55, "F16": 0}


async def import_model(source: Path, name: str, quantisation: Quantisation, progress: Progress) -> Path:
    """Copy a GGUF, or convert a folder of safetensors."""
    if not source.exists():
        raise BadInput(f"{source} does not exist; give a .gguf file or a folder of safetensors")
    if existing := cached_file(name):
        raise BadInput(f"{existing} exists already; choose another --name, or delete it")
    with _staging(name) as staging:
        if not source.is_dir():
            return move_in(await _copied(source, staging, progress), name)
        whole = await _converted(source, staging, quantisation, progress)
        if quantisation == "F16":
            return move_in(whole, name)
        if not is_installed():
            return move_in(whole, name, awaiting=quantisation)
        return move_in(await _quantised(whole, staging, quantisation, progress), name)


async def finish_quantising(model: Path, progress: Progress = lambda *_: None) -> None:
    """Quantising takes the engine, so a model that was converted before it came still has 16 bits."""
    note = model.with_suffix(cache.QUANTISATION_NOTE)
    if not (model.parent == cache.cache_folder() and note.exists() and is_installed()):
        return
    with _staging(model.stem) as staging:
        if (quantisation := note.read_text().strip()) in _SHARE_OF_16_BITS:
            size = int(model.stat().st_size * _SHARE_OF_16_BITS[quantisation])
            cache.require_space(size, f"quantising {model.stem}")
            move_in(await _quantised(model, staging, quantisation, progress), model.stem)


def move_in(model: Path, name: str, awaiting: Quantisation | None = None) -> Path:
    """The first part comes last, since it is the sign that the model is ready."""
    for part in reversed(gguf_file.parts(model)):
        placed = part.replace(cache.cache_folder() / gguf_file.renamed(part, file_name(name)))
    for note in (cache.ORIGIN_NOTE, cache.QUANTISATION_NOTE):  # of an earlier model with this name
        placed.with_suffix(note).unlink(missing_ok=True)
    if awaiting:
        placed.with_suffix(cache.QUANTISATION_NOTE).write_text(awaiting)
    return placed


@contextlib.contextmanager
def _staging(name: str) -> Iterator[Path]:
    """Always the same folder, so that what a killed import left there is cleared by the next."""
    folder = cache.cache_folder() / f"{file_name(name)}.importing"
    with cache.claimed(name):
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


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
    whole = staging / "whole.gguf"
    progress("converting to GGUF", 0, 0)
    await in_background(lambda: convert(source, whole))
    return whole


async def _quantised(whole: Path, staging: Path, quantisation: str, progress: Progress) -> Path:
    small = staging / "small.gguf"
    progress(f"quantising to {quantisation}", 0, 0)
    await ask_once(
        {"do": "quantise", "source": str(whole), "target": str(small), "quantisation": quantisation}
    )
    return small
