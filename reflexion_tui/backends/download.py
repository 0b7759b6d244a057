"""Bringing a profile's model from the hub into the cache."""

import contextlib
import fnmatch
import re
import shutil
from pathlib import Path

from reflexion_tui.backends import cache, gguf_file, hub, importing
from reflexion_tui.backends.cache import Refused
from reflexion_tui.backends.profiles import Profile, cached_file
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput

# An image encoder, a head that drafts tokens, and the statistics behind a quantisation.
_COMPANION = re.compile(r"mmproj|(^|/)mtp-[^/]*$|(^|/)imatrix[^/]*$|\.imatrix\.gguf$", re.IGNORECASE)


async def pull(profile: Profile, progress: Progress) -> Path:
    with cache.claimed(profile.name):
        if not (model := cached_file(profile.name)):
            if profile.file:
                return await _pull_gguf(profile, await _resolved(profile.repo, profile.file), progress)
            return await _pull_safetensors(profile, progress)
    profile.check_origin_of(model)
    await importing.finish_quantising(model, progress)
    return model


async def _pull_gguf(profile: Profile, file: str, progress: Progress) -> Path:
    parts = [await hub.fetch(profile.repo, name, progress) for name in gguf_file.part_names(file)]
    try:
        gguf_file.check_parts(parts[0])
    except BadInput:
        for part in parts:
            part.unlink()
        raise Refused(f"{profile.repo}/{file} is not a GGUF file; choose another model") from None
    model = importing.move_in(parts[0], profile.name)
    model.with_suffix(cache.ORIGIN_NOTE).write_text(profile.origin)
    return model


async def _resolved(repo: str, pattern: str) -> str:
    """The name of the repository's GGUF file that fits the pattern most closely."""
    if "*" not in pattern:
        return pattern
    files = await hub.file_sizes(repo)
    models = {
        name: sum(files.get(part, 0) for part in gguf_file.part_names(name))
        for name in sorted(files)
        if name.lower().endswith(".gguf") and not _COMPANION.search(name)
    }
    if fitting := [name for name in models if fnmatch.fnmatch(name.lower(), pattern.lower())]:
        # Q4_0 is neither IQ4_0 nor Q4_0_8_8.
        whole_tag = re.compile(rf"(?<![a-z0-9]){re.escape(pattern.strip('*'))}(?!\w)", re.IGNORECASE)
        exact = list(filter(whole_tag.search, fitting)) or fitting
        # A draft model that comes with the real one is far smaller.
        largest = max(models[name] for name in exact)
        large = [name for name in exact if 2 * models[name] >= largest]
        return min(large, key=lambda name: len(gguf_file.unnumbered(Path(name).name)))
    if not models:
        raise BadInput(f"{repo} holds no GGUF file; name a repository that does")
    choices = ", ".join(list(models)[:12])
    raise BadInput(f"no file in {repo} is like {pattern}; name one as hf:{repo}/FILE, from {choices}")


async def _pull_safetensors(profile: Profile, progress: Progress) -> Path:
    from reflexion_tui.backends import convert

    repo, folder = profile.repo, cache.download_folder(profile.repo)
    await hub.fetch(repo, "config.json", progress)
    convert.check_convertible(folder)  # before gigabytes are fetched
    for name in ("tokenizer.json", "tokenizer_config.json"):
        await hub.fetch(repo, name, progress)
    for name in ("chat_template.jinja", convert.SHARD_INDEX):
        with contextlib.suppress(hub.Missing):
            await hub.fetch(repo, name, progress)
    for name in convert.shard_names(folder):
        await hub.fetch(repo, name, progress)
    model = await importing.import_model(folder, profile.name, profile.quantisation, progress)
    shutil.rmtree(folder)
    return model
