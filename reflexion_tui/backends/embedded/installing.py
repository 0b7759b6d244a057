"""Installing llama.cpp for this machine's GPU, or else for its CPU, into the Python that runs reflexion."""

import asyncio
import contextlib
import dataclasses
import importlib.util
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path

from reflexion_tui.backends import cache, hardware, importing
from reflexion_tui.backends.embedded.process import INSTALL_COMMAND, is_installed, usable_gpus
from reflexion_tui.backends.hardware import CPU, Build
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import Fault

QUESTION = "Install llama.cpp, which runs the model? With no prebuilt one it is compiled, in 3 to 30 minutes."
_PACKAGE = "llama-cpp-python"
_MAKERS_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl"
_BUILD_SETTINGS = Path(__file__).with_name("only_what_we_load.cmake")
_BUILD_STEP = re.compile(r"\[ *(\d+)(?:/(\d+)|%)\]")  # as ninja and make count


def is_up_to_date() -> bool:
    importlib.invalidate_caches()
    return is_installed() and _is_pinned_version()


async def install(progress: Progress, note: Callable[[str], None]) -> None:
    with cache.claimed(_PACKAGE):
        await _install(Pip(cache.cache_folder().parent / "engine-install.log", progress, note))
    importlib.invalidate_caches()
    for model in sorted(cache.cache_folder().glob("*.gguf")):
        try:
            await importing.finish_quantising(model, progress)
        except Fault as fault:
            note(f"{model.stem} stays at 16 bits until it is next used: {fault}")


class Pip:
    def __init__(self, log: Path, progress: Progress, note: Callable[[str], None]) -> None:
        self.log, self._progress, self.note = log, progress, note
        self.log.write_text("")

    async def install(self, *arguments: str, environment: Mapping[str, str] | None = None) -> bool:
        self._progress("installing", 0, 0)
        await asyncio.to_thread(self._provide_pip)
        pip = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "pip", "install", "--verbose", "--disable-pip-version-check"),
            *arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
            limit=2**24,  # bytes in a line of a compiler's
        )
        assert pip.stdout
        try:
            with self.log.open("ab", buffering=0) as log:
                async for line in pip.stdout:
                    log.write(line)
                    if step := _BUILD_STEP.search(line.decode(errors="replace")):
                        self._progress("compiling", int(step[1]), int(step[2] or 100))
            return await pip.wait() == 0
        finally:
            if pip.returncode is None:  # it was cancelled, and the compilers must end too
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pip.pid, signal.SIGTERM)
                await pip.wait()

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


async def _install(pip: Pip) -> None:
    if own_flags := os.environ.get("CMAKE_ARGS", "").strip():
        if not await _compile(pip, dataclasses.replace(CPU, device="your CMAKE_ARGS", cmake_flag=own_flags)):
            raise Fault(f"llama.cpp did not compile with your CMAKE_ARGS; see {pip.log}")
        return
    gpu_builds = hardware.gpu_builds()
    for build in [*gpu_builds, CPU]:
        if build is CPU and gpu_builds:
            pip.note(
                f"No build for the GPU worked, so the CPU will be used; see {pip.log}. To try again, install "
                f"{gpu_builds[0].toolkit} and run `{INSTALL_COMMAND}`."
            )
        is_ready = await _works(build) or await _wheel_works(pip, build)
        if is_ready or (await _compile(pip, build) and await _works(build)):
            pip.note(f"llama.cpp is ready, for {build.device}.")
            return
    fix = "correct what it reports" if hardware.find(CPU.compiler) else f"install {CPU.toolkit}"
    raise Fault(f"llama.cpp could not be installed; see {pip.log}, and {fix} or use Ollama")


async def _wheel_works(pip: Pip, build: Build) -> bool:
    if not await _take_wheel(pip, build):
        return False
    if await _works(build):
        return True
    if not build.runtime:
        return False
    pip.note(f"Getting the libraries that it needs for {build.device}.")
    return await pip.install(*build.runtime) and await _works(build)


def _requirement() -> str:
    """The one version that we work with."""
    lines = metadata.requires("reflexion-tui") or []
    return next(line.partition(";")[0].strip() for line in lines if line.startswith(_PACKAGE))


def _is_pinned_version() -> bool:
    return metadata.version(_PACKAGE).partition("+")[0] == _requirement().partition("==")[2]


async def _take_wheel(pip: Pip, build: Build) -> bool:
    if not build.wheel:
        return False
    pip.note(f"Looking for a prebuilt llama.cpp for {build.device}.")
    page = f"{os.environ.get('REFLEXION_WHEELS', _MAKERS_WHEELS).rstrip('/')}/{build.wheel}/{_PACKAGE}/"
    only_there = ("--no-index", "--find-links", page, "--only-binary", ":all:")
    return await _replace_engine(pip, *only_there, "--retries", "0", "--timeout", "15")


async def _compile(pip: Pip, build: Build) -> bool:
    if build is not CPU and not hardware.find(build.compiler):
        pip.note(f"Cannot compile llama.cpp for {build.device} without {build.toolkit}.")
        return False
    pip.note(f"Compiling llama.cpp for {build.device}. This takes 3 to 30 minutes, once.")
    environment = {"CMAKE_ARGS": f"-DLLAVA_BUILD=OFF {build.cmake_flag}", "PATH": hardware.search_path()}
    if flags := hardware.compiler_flags():
        environment["CXXFLAGS"] = f"{os.environ.get('CXXFLAGS', '')} {flags}".strip()
    # pip's cache does not know a wheel's flags, so it may hold only the plain build.
    is_plain = not (build.cmake_flag or flags)
    settings = ("--config-settings", f"cmake.define.CMAKE_PROJECT_INCLUDE={_BUILD_SETTINGS}")
    return await _replace_engine(
        pip, *settings, *([] if is_plain else ["--no-cache-dir"]), environment=environment
    )


async def _replace_engine(pip: Pip, *arguments: str, environment: Mapping[str, str] | None = None) -> bool:
    replaced = await pip.install(
        "--force-reinstall", "--no-deps", *arguments, _requirement(), environment=environment
    )
    return replaced and await pip.install(_requirement())  # the second brings its dependencies


async def _works(build: Build) -> bool:
    """A wheel can install, and yet lack a library or find no device."""
    if not is_up_to_date():
        return False
    try:
        has_gpu = bool(await usable_gpus())
    except Fault:
        return False
    if build is CPU:  # the wheels for other GPUs than Apple's leave out the processor's fast instructions
        return has_gpu or not _libraries() & hardware.GPU_ONLY_LIBRARIES
    return has_gpu and build.library in _libraries()


def _libraries() -> set[str]:
    """The names of the installed engine's files, without their versions and endings."""
    return {file.name.partition(".")[0] for file in metadata.files(_PACKAGE) or ()}
