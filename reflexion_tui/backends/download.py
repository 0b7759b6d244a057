"""Bringing a profile's model from the hub into the cache."""

import contextlib
import fnmatch
import shutil
from pathlib import Path

from reflexion_tui.backends import cache, gguf_file, hub, importing
from reflexion_tui.backends.cache import Progress, Refused
from reflexion_tui.backends.profiles import Profile, cached_file
from reflexion_tui.core.errors import BadInput


async def pull(profile: Profile, progress: Progress) -> Path:
    with cache.claimed(profile.name):
        return cached_file(profile.name) or await _pull(profile, progress)


async def _pull(profile: Profile, progress: Progress) -> Path:
    if profile.file:
        return await _pull_gguf(profile, await _resolved(profile.repo, profile.file), progress)
    await _fetch_safetensors(profile.repo, progress)
    source = hub.folder_of(profile.repo)
    model = await importing.import_model(source, profile.name, profile.quantisation, progress)
    shutil.rmtree(source)
    return model


async def _pull_gguf(profile: Profile, file: str, progress: Progress) -> Path:
    parts = [await hub.fetch(profile.repo, name, progress) for name in gguf_file.part_names(file)]
    try:
        gguf_file.check_parts(parts[0])
    except BadInput:
        for part in parts:
            part.unlink()
        raise Refused(f"{profile.repo}/{file} is not a GGUF file; choose another model") from None
    return importing.move_in(parts[0], profile.name)


async def _resolved(repo: str, pattern: str) -> str:
    """The name of the repository's GGUF file that fits the pattern most closely."""
    if "*" not in pattern:
        return pattern
    # An `mmproj` file holds a model's image encoder.
    models = [name for name in await hub.file_names(repo) if name.endswith(".gguf") and "mmproj" not in name]
    if fitting := [name for name in models if fnmatch.fnmatch(name.lower(), pattern.lower())]:
        return min(fitting, key=len)
    if not models:
        raise BadInput(f"{repo} holds no GGUF file; name a repository that does")
    raise BadInput(
        f"no file in {repo} is like {pattern}; name one as hf:{repo}/FILE, from {', '.join(models[:12])}"
    )


async def _fetch_safetensors(repo: str, progress: Progress) -> None:
    from reflexion_tui.backends import convert

    config = await hub.fetch(repo, "config.json", progress)
    convert.check_convertible(config.parent)  # before gigabytes are fetched
    for name in ("tokenizer.json", "tokenizer_config.json"):
        await hub.fetch(repo, name, progress)
    for name in ("chat_template.jinja", convert.SHARD_INDEX):
        with contextlib.suppress(hub.Missing):
            await hub.fetch(repo, name, progress)
    for name in convert.shard_names(config.parent):
        await hub.fetch(repo, name, progress)
