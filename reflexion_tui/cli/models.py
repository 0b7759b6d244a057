"""`reflexion models`, and the first run's choice of one."""

import argparse
import contextlib
from pathlib import Path

import psutil

from reflexion_tui.backends import embedding, gguf_file
from reflexion_tui.backends.cache import Refused
from reflexion_tui.backends.embedded import installing
from reflexion_tui.backends.embedded.process import INSTALL_HINT, is_installed, usable_gpus
from reflexion_tui.backends.importing import import_model
from reflexion_tui.backends.profiles import Profile, profile_named, profiles, recommended
from reflexion_tui.backends.registry import is_served, ready_models
from reflexion_tui.cli.embedder import download_embedder
from reflexion_tui.cli.terminal import confirm, note, progress_bar, show, show_json
from reflexion_tui.config import Workspace
from reflexion_tui.consent import may_download
from reflexion_tui.core.errors import BadInput, Fault, ModelFault, ReflexionError
from reflexion_tui.core.schema import nearest


async def main(args: argparse.Namespace) -> int:
    workspace = Workspace.current()
    if args.action == "list":
        await _list(workspace, args.json)
    elif args.action == "import":
        source = Path(args.path).expanduser().absolute()
        name = args.name or gguf_file.unnumbered(source.name.lower().removesuffix(".gguf"))
        with progress_bar() as progress:
            path = await import_model(source, name, args.quantisation, progress)
        show(f"Imported to {path}. Use it with --model {gguf_file.unnumbered(path.stem)}")
    elif (args.name or "").lower() == embedding.NAME:
        await download_embedder()
        show("Ready. Jobs now find like examples by their meaning.")
    else:
        show(f"Ready. Use it with --model {await _pull(workspace, args.name)}")
    return 0


async def _suitable(workspace: Workspace) -> list[Profile]:
    return recommended(workspace, sum(free for _, free in await usable_gpus()))


async def _list(workspace: Workspace, json: bool) -> None:
    ready, known = await ready_models(workspace), profiles(workspace)
    best = [profile.name for profile in (await _suitable(workspace))[:1]]
    for name in dict.fromkeys([*ready, *known]):
        size = ready[name] / 1e9 if name in ready else known[name].download_gb
        about = f"{known[name].about}; needs {known[name].memory_gb:g} GB" if name in known else ""
        is_ready, is_best = name in ready, name in best
        if json:
            show_json({"name": name, "ready": is_ready, "gb": round(size, 2), "recommended": is_best})
        else:
            advice = f"Recommended. {about}" if is_best else about
            show(f"{name:22} {'ready' if is_ready else 'pull':5} {size:4.1f} GB  {advice}")
    if not json:
        state = "ready" if embedding.is_ready() else "pull"
        show(f"{embedding.NAME:22} {state:5} {embedding.DOWNLOAD_MB:4} MB  Finds like examples for jobs")


async def _pull(workspace: Workspace, name: str | None) -> str:
    if not name:
        return await _download_best(workspace, may_download=True)
    if name.lower().startswith("ollama:"):
        from reflexion_tui.backends import ollama  # its client is slow to import

        with progress_bar() as progress:
            await ollama.pull(name.partition(":")[2], progress)
        return name
    known, profile = list(profiles(workspace)), profile_named(name, workspace)
    if not profile:
        raise BadInput(f"no profile is named '{name}'; {nearest(name, known)} (or hf:OWNER/REPO)")
    try:
        await get_engine_ready(may_download())  # the machine may be offline by the time that it is needed
    except ReflexionError:
        note(f"llama.cpp is not installed, so {name} cannot run yet; {INSTALL_HINT}.")
    try:
        await _download(profile)
    except Refused as refusal:
        if name.lower() not in known[:-1]:
            raise
        next_best = known[known.index(name.lower()) + 1]
        raise ModelFault(f"{refusal}; or choose another model, such as {next_best}") from None
    return name


async def _download(profile: Profile) -> None:
    from reflexion_tui.backends import download  # the hub's client is slow to import

    note(f"Getting {profile.name}{profile.size_note}.")
    with progress_bar() as progress:
        await download.pull(profile, progress)
    if not embedding.is_ready():
        # Jobs need it, and the machine may be offline by then.
        try:
            await download_embedder()
        except ReflexionError:
            note(f"It could not be had. Jobs work without it; try `reflexion models pull {embedding.NAME}`.")


def _agreed(profile: Profile, may_download: bool) -> bool:
    question = f"Download {profile.name}{profile.size_note}? {profile.about}"
    return may_download or confirm(question, default=True)


async def install_engine() -> None:
    with progress_bar() as progress:
        await installing.install(progress, note)


async def get_engine_ready(may_download: bool) -> None:
    if installing.is_up_to_date():
        return
    if may_download or confirm(installing.QUESTION, default=True):
        await install_engine()
    elif not is_installed():
        raise BadInput(
            "this needs a language model; pass --yes to install llama.cpp, which runs one, or use Ollama: "
            "`ollama serve`, then `reflexion models pull ollama:qwen3:4b`"
        )


async def _download_best(workspace: Workspace, may_download: bool) -> str:
    await get_engine_ready(may_download)
    for profile in await _suitable(workspace):
        if not _agreed(profile, may_download):
            raise BadInput(
                f"no model is ready; pass --yes to download {profile.name}{profile.size_note}, or "
                "see `reflexion models list`"
            )
        try:
            await _download(profile)
        except Refused:
            note(f"The hub refused {profile.name}. The next best follows.")
        else:
            return profile.name
    raise ModelFault(f"no model could be downloaded; put a .gguf file in {workspace.root / 'models'}")


async def offer(profile: Profile, may_download: bool) -> None:
    if _agreed(profile, may_download):
        await _download(profile)


async def choose(workspace: Workspace, may_download: bool) -> str:
    """The largest model at hand that fits, else a download. The choice is saved."""
    ready, room = await ready_models(workspace), psutil.virtual_memory().total / 2
    best = max(ready, key=lambda name: ready[name] if ready[name] < room else -ready[name], default=None)
    spec = best or await _download_best(workspace, may_download)
    if not is_served(spec):
        await get_engine_ready(may_download)
    with contextlib.suppress(Fault):  # a read-only workspace chooses again next time
        workspace.remember("model", spec)
    note(f"Using {spec}. To change it, set `model` in {workspace.settings_file}.")
    return spec
