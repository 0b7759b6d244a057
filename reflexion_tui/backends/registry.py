"""From a `--model` value to a model. The servers' clients are imported on use, to keep the start quick."""

import contextlib
from pathlib import Path

from reflexion_tui.backends import gguf_file
from reflexion_tui.backends.embedded.model import EmbeddedModel
from reflexion_tui.backends.embedded.process import is_installed
from reflexion_tui.backends.importing import finish_quantising
from reflexion_tui.backends.profiles import Profile, file_of, gguf_files, hub_profile, profile_named, profiles
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput, Fault, ModelFault
from reflexion_tui.core.model import DEFAULT_CONTEXT, Model, ModelInfo
from reflexion_tui.core.schema import nearest


def model_name(spec: str) -> str:
    """What a model's evidence is kept under."""
    if profile := hub_profile(spec):
        return profile.name
    return (Path(spec).stem if spec.lower().endswith(".gguf") else spec).lower().removesuffix(":latest")


def is_served(spec: str) -> bool:
    """Whether it runs without the embedded engine."""
    return spec.lower().startswith(("ollama:", "openai:"))


def check_exists(spec: str, workspace: Workspace) -> None:
    """So that a mistyped name is refused before the engine is installed for it."""
    if not profile_named(spec, workspace):
        _locate(spec, None, workspace)


async def open_model(spec: str, settings: Settings, workspace: Workspace) -> Model:
    backend, _, name = spec.partition(":")
    if backend.lower() == "ollama" and name:
        from reflexion_tui.backends.ollama_model import OllamaModel

        return await OllamaModel.open(name, model_name(spec), settings.engine)
    if backend.lower() == "openai" and name:
        from reflexion_tui.backends.openai import OpenAIModel

        return await OpenAIModel.open(name, model_name(spec), settings.url, settings.engine)
    profile = profile_named(spec, workspace)
    info = ModelInfo(
        name=model_name(spec),
        context=settings.engine.context or (profile and profile.context) or DEFAULT_CONTEXT,
    )
    sampling = profile.sampling if profile else {}
    path = _locate(spec, profile, workspace)
    with contextlib.suppress(Fault):  # it runs at 16 bits too, and the next start tries again
        await finish_quantising(path)
    model = EmbeddedModel(path, info, settings.engine, settings.parallel, sampling)
    await model.load()
    return model


def _locate(spec: str, profile: Profile | None, workspace: Workspace) -> Path:
    files = gguf_files(workspace)
    for path in (
        Path(spec).expanduser(),
        workspace.root / spec,
        files.get(gguf_file.unnumbered(spec.lower().removesuffix(".gguf"))),
        file_of(profile, workspace) if profile else None,
    ):
        if path and path.is_file():
            if profile:
                profile.check_origin_of(path)
            return path
    if profile:
        raise BadInput(f"{spec} is not downloaded{profile.size_note}; run `reflexion models pull {spec}`")
    if spec.lower().endswith(".gguf"):
        raise BadInput(f"the model file {spec} does not exist; see `reflexion models list`")
    names = {*profiles(workspace), *files}
    raise BadInput(f"no model is named '{spec}'; {nearest(spec, names)} (or ollama:{spec})")


async def ready_models(workspace: Workspace) -> dict[str, int]:
    """What needs no download, with its size in bytes. Nothing is compiled where Ollama will do."""
    from reflexion_tui.backends.ollama import local_models

    served = {}
    with contextlib.suppress(ModelFault, BadInput):
        served = {f"ollama:{name}": size for name, size in await local_models()}
    files = gguf_files(workspace) if is_installed() or not served else {}
    return {name: gguf_file.total_size(path) for name, path in files.items() if path.is_file()} | served
