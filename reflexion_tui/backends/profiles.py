"""The models that we know of, and those already on this machine."""

import re
from pathlib import Path
from typing import Annotated, Literal

import psutil
from pydantic import Field

from reflexion_tui.backends import gguf_file
from reflexion_tui.backends.cache import ORIGIN_NOTE, cache_folder
from reflexion_tui.backends.embedded.cores import default_threads
from reflexion_tui.config import Temperature, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import Schema
from reflexion_tui.core.text import file_name
from reflexion_tui.files import TOML, bundled, read_toml

Quantisation = Literal["Q4_0", "Q4_K_M", "Q8_0", "F16"]
_SHARE_OF_MEMORY = 0.6  # the rest is for the user's other programs
_SHARE_OF_VIDEO_MEMORY = 0.8  # the rest is for the context
_HUB_PREFIX = re.compile(r"hf:|(https://)?(hf|huggingface)\.co/", re.IGNORECASE)
_HUB_MODEL = re.compile(
    r"(?P<repo>[\w.-]+/[\w.-]+)"
    r"(:(?P<quantisation>[\w.-]+)|(/(blob|resolve)/main)?/(?P<file>[^?]+\.gguf)(\?.*)?|(/tree/main)?/?)"
)


class Profile(Schema):
    name: str
    about: str = ""
    repo: Annotated[str, Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")]
    # A GGUF, or a pattern for one with `*`. Without it, the repository's safetensors are converted.
    file: Annotated[str, Field(pattern=r"^[\w*][\w./*+-]*$")] | None = None
    quantisation: Quantisation = "Q4_0"  # the quickest on a CPU
    download_gb: float = 0
    memory_gb: float = 0
    wants_gpu: bool = False
    cores: int = 1  # without a GPU, it is too slow on fewer
    context: Annotated[int, Field(ge=256)] | None = None
    # Sampling. What is left out here is taken from the GGUF.
    temperature: Temperature | None = None
    top_k: Annotated[int, Field(ge=0, le=10**6)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None
    presence_penalty: Annotated[float, Field(ge=0, le=2)] | None = None

    @property
    def sampling(self) -> dict[str, float]:
        keys = {"temperature", "top_k", "top_p", "min_p", "presence_penalty"}
        return self.model_dump(include=keys, exclude_none=True)

    @property
    def size_note(self) -> str:
        return f" ({self.download_gb:g} GB)" if self.download_gb else ""

    @property
    def origin(self) -> str:
        return gguf_file.unnumbered(f"{self.repo}/{self.file}").lower()

    def check_origin_of(self, model: Path) -> None:
        """Two repositories may give their files one name."""
        note = model.with_suffix(ORIGIN_NOTE)
        if note.exists() and (origin := note.read_text()) != self.origin:
            raise BadInput(
                f"{model} came from {origin}, not from {self.origin}; rename or delete it, and pull again"
            )


def _folders(workspace: Workspace) -> list[Path]:
    return [bundled("models"), workspace.root / "models"]


def profiles(workspace: Workspace) -> dict[str, Profile]:
    found = {}
    for folder in _folders(workspace):
        for path in sorted(folder.glob(f"*{TOML}")):
            for name, table in read_toml(path).items():
                data = {"name": name, **table} if isinstance(table, dict) else table
                found[name.lower()] = Profile.parse(data, f"{path}, [{name}]")
    return found


def profile_named(spec: str, workspace: Workspace) -> Profile | None:
    return hub_profile(spec) or profiles(workspace).get(spec.lower())


def hub_profile(spec: str) -> Profile | None:
    """The profile of a GGUF that is named by its place on the hub, or by the address of its page."""
    if not (prefix := _HUB_PREFIX.match(spec)):
        return None
    if not (found := _HUB_MODEL.fullmatch(spec, prefix.end())):
        raise BadInput(
            f"'{spec}' names no model; write hf:OWNER/REPO:QUANTISATION or hf:OWNER/REPO/FILE.gguf"
        )
    quantisation = found["quantisation"] or "Q4_K_M"
    if found["file"]:
        name = f"{found['repo'].partition('/')[0]}/{gguf_file.unnumbered(Path(found['file']).stem)}"
    else:
        name = f"{found['repo']}-{quantisation}"
    file = found["file"] or f"*{quantisation}*"
    return Profile.parse({"name": file_name(name.lower()), "repo": found["repo"], "file": file}, spec)


def _models_in(folder: Path) -> dict[str, Path]:
    """Of a split model, only the first part."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("*.[gG][gG][uU][fF]"), key=lambda path: -path.lstat().st_size):
        if path == gguf_file.parts(path)[0]:
            found.setdefault(gguf_file.unnumbered(path.stem).lower(), path)
    return found


def cached_file(name: str) -> Path | None:
    return _models_in(cache_folder()).get(file_name(name).lower())


def gguf_files(workspace: Workspace) -> dict[str, Path]:
    """By name: files that the user dropped in, then downloads and imports."""
    found: dict[str, Path] = {}
    for folder in [*reversed(_folders(workspace)), cache_folder()]:
        for name, path in _models_in(folder).items():
            found.setdefault(name, path)
    return found


def file_of(profile: Profile, workspace: Workspace) -> Path | None:
    return gguf_files(workspace).get(file_name(profile.name).lower())


def absent_profile(spec: str, workspace: Workspace) -> Profile | None:
    """The profile that `spec` names, if its model is still to be downloaded."""
    profile = profile_named(spec, workspace)
    return profile if profile and not file_of(profile, workspace) else None


def recommended(workspace: Workspace, video_bytes: int) -> list[Profile]:
    """Those that suit this machine, best first."""
    room = psutil.virtual_memory().total / 1e9 * _SHARE_OF_MEMORY

    def suits(profile: Profile) -> bool:
        fits_gpu = video_bytes > 0 and profile.download_gb <= video_bytes / 1e9 * _SHARE_OF_VIDEO_MEMORY
        suits_cpu = not profile.wants_gpu and profile.cores <= default_threads()
        return profile.memory_gb <= room and (fits_gpu or suits_cpu)

    return [profile for profile in profiles(workspace).values() if suits(profile)]
