"""Installs llama.cpp for this machine's GPU, or else for its CPU, into the Python that runs this module.

With `--if-needed WORDS` it installs nothing, and exits with 10, if `reflexion WORDS` can use a server.
"""

import argparse
import asyncio
import contextlib
import dataclasses
import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from reflexion_tui.backends import cache, hardware, importing, ollama
from reflexion_tui.backends.embedded.process import INSTALL_COMMAND, is_installed, usable_gpus
from reflexion_tui.backends.hardware import CPU, Build
from reflexion_tui.cli.terminal import note, progress_bar
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput, Fault, ReflexionError

_PACKAGE = "llama-cpp-python"
_MAKERS_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl"
_NOT_NEEDED = 10
_BUILD_STEP = re.compile(r"\[ *(\d+)(?:/(\d+)|%)\]")  # as ninja and make count


def main(words: list[str]) -> int:
    try:
        if words[:1] == ["--if-needed"] and not is_needed(words[1:]):
            return _NOT_NEEDED
        with cache.writing(cache.cache_folder()):
            install(Pip(cache.cache_folder().parent / "engine-install.log"))
        _quantise_earlier_models()
    except ReflexionError as error:
        note(f"reflexion: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    return 0


def _quantise_earlier_models() -> None:
    importlib.invalidate_caches()
    for model in sorted(cache.cache_folder().glob("*.gguf")):
        try:
            with progress_bar() as progress:
                asyncio.run(importing.finish_quantising(model, progress))
        except Fault as fault:
            note(f"{model.stem} stays at 16 bits until it is next used: {fault}")


def is_needed(words: list[str]) -> bool:
    if words[:2] == ["models", "import"]:
        return True
    if words[:2] == ["models", "pull"]:
        return not any(_is_served(word) for word in words[2:])
    actors, others = _models_named(words)
    if not all(map(_is_served, actors + others)):
        return True
    return not actors and not _ollama_has_models()


def _ollama_has_models() -> bool:
    try:
        return bool(asyncio.run(ollama.local_models()))
    except ReflexionError:
        return False


def _is_served(spec: str) -> bool:
    return spec.lower().startswith(("ollama:", "openai:"))


def _models_named(words: list[str]) -> tuple[list[str], list[str]]:
    """For the actor, and for the other roles."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--model", "--models", "--reflector-model", "--judge-model"):
        parser.add_argument(flag, nargs="?")
    flags = parser.parse_known_args(words)[0]
    try:
        settings = Workspace.current().settings()
    except BadInput:  # the command itself reports that
        settings = Settings()
    actors = flags.models.split(",") if flags.models else [flags.model or settings.model]
    others = [flags.reflector_model or settings.reflector_model, flags.judge_model or settings.judge_model]
    return [each.strip() for each in actors if each], [each for each in others if each]


class Pip:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.log.write_text("")

    def install(self, *arguments: str, environment: Mapping[str, str] | None = None) -> bool:
        self._provide_pip()
        command = [sys.executable, "-m", "pip", "install", "--verbose", "--disable-pip-version-check"]
        with (
            self.log.open("a") as log,
            progress_bar() as progress,
            subprocess.Popen(
                [*command, *arguments],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                env={**os.environ, **(environment or {})},
            ) as pip,
        ):
            assert pip.stdout
            progress("installing", 0, 0)
            for line in pip.stdout:
                log.write(line)
                if step := _BUILD_STEP.search(line):
                    progress("compiling", int(step[1]), int(step[2] or 100))
        return pip.returncode == 0

    def _provide_pip(self) -> None:
        """The environments that uv makes have none."""
        ways = (
            [sys.executable, "-m", "ensurepip"],
            ["uv", "pip", "install", "--python", sys.executable, "pip"],
        )
        for command in ways:
            if not _has_pip():
                with self.log.open("a") as log, contextlib.suppress(FileNotFoundError):
                    subprocess.run(command, stdout=log, stderr=log, check=False)
        if not _has_pip():
            raise Fault(
                f"{sys.executable} has no pip, and could not get it; see {self.log}, and install pip there"
            )


def _has_pip() -> bool:
    importlib.invalidate_caches()
    return importlib.util.find_spec("pip") is not None


def install(pip: Pip) -> None:
    if own_flags := os.environ.get("CMAKE_ARGS", "").strip():
        if not _compile(pip, dataclasses.replace(CPU, device="your CMAKE_ARGS", cmake_flag=own_flags)):
            raise Fault(f"llama.cpp did not compile with your CMAKE_ARGS; see {pip.log}")
        return
    gpu_builds = hardware.gpu_builds()
    for build in [*gpu_builds, CPU]:
        if build is CPU and gpu_builds:
            note(
                f"No build for the GPU worked, so the CPU will be used; see {pip.log}. To try again, install "
                f"{gpu_builds[0].toolkit} and run `{INSTALL_COMMAND}`."
            )
        if _works(build) or _wheel_works(pip, build) or (_compile(pip, build) and _works(build)):
            note(f"llama.cpp is ready, for {build.device}.")
            return
    fix = "correct what it reports" if hardware.find(CPU.compiler) else f"install {CPU.toolkit}"
    raise Fault(f"llama.cpp could not be installed; see {pip.log}, and {fix} or use Ollama")


def _wheel_works(pip: Pip, build: Build) -> bool:
    if not _take_wheel(pip, build):
        return False
    if _works(build):
        return True
    if not build.runtime:
        return False
    note(f"Getting the libraries that it needs for {build.device}.")
    return pip.install(*build.runtime) and _works(build)


def _requirement() -> str:
    """The one version that we work with."""
    lines = metadata.requires("reflexion-tui") or []
    return next(line.partition(";")[0].strip() for line in lines if line.startswith(_PACKAGE))


def _is_pinned_version() -> bool:
    return metadata.version(_PACKAGE).partition("+")[0] == _requirement().partition("==")[2]


def _take_wheel(pip: Pip, build: Build) -> bool:
    if not build.wheel:
        return False
    note(f"Looking for a prebuilt llama.cpp for {build.device}.")
    page = f"{os.environ.get('REFLEXION_WHEELS', _MAKERS_WHEELS).rstrip('/')}/{build.wheel}/{_PACKAGE}/"
    only_there = ("--no-index", "--find-links", page, "--only-binary", ":all:")
    return _replace_engine(pip, *only_there, "--retries", "0", "--timeout", "15")


def _compile(pip: Pip, build: Build) -> bool:
    if build is not CPU and not hardware.find(build.compiler):
        note(f"Cannot compile llama.cpp for {build.device} without {build.toolkit}.")
        return False
    note(f"Compiling llama.cpp for {build.device}. This takes 5 to 30 minutes, once.")
    environment = {"CMAKE_ARGS": f"-DLLAVA_BUILD=OFF {build.cmake_flag}", "PATH": hardware.search_path()}
    if flags := hardware.compiler_flags():
        environment["CXXFLAGS"] = f"{os.environ.get('CXXFLAGS', '')} {flags}".strip()
    # pip's cache does not know a wheel's flags, so it may hold only the plain build.
    is_plain = not (build.cmake_flag or flags)
    return _replace_engine(pip, *([] if is_plain else ["--no-cache-dir"]), environment=environment)


def _replace_engine(pip: Pip, *arguments: str, environment: Mapping[str, str] | None = None) -> bool:
    replaced = pip.install(
        "--force-reinstall", "--no-deps", *arguments, _requirement(), environment=environment
    )
    return replaced and pip.install(_requirement())  # the second brings its dependencies


def _works(build: Build) -> bool:
    """A wheel can install, and yet lack a library or find no device."""
    importlib.invalidate_caches()
    if not is_installed() or not _is_pinned_version():
        return False
    try:
        has_gpu = bool(asyncio.run(usable_gpus()))
    except Fault:
        return False
    if build is CPU:  # the wheels for other GPUs than Apple's leave out the processor's fast instructions
        return has_gpu or not _libraries() & hardware.GPU_ONLY_LIBRARIES
    return has_gpu and build.library in _libraries()


def _libraries() -> set[str]:
    """The names of the installed engine's files, without their versions and endings."""
    return {file.name.partition(".")[0] for file in metadata.files(_PACKAGE) or ()}


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
