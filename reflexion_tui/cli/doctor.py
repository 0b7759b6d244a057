"""`reflexion doctor`."""

import argparse
import importlib.util
import shutil
from collections.abc import AsyncIterator

import psutil

from reflexion_tui.backends import ollama
from reflexion_tui.backends.embedded.cores import default_threads
from reflexion_tui.backends.embedded.process import INSTALL_HINT, is_installed
from reflexion_tui.backends.registry import ready_models
from reflexion_tui.cli.models import has_gpu
from reflexion_tui.cli.opening import open_runner
from reflexion_tui.cli.terminal import show
from reflexion_tui.core.errors import Fault, ReflexionError
from reflexion_tui.core.model import Message, Request
from reflexion_tui.core.text import counted
from reflexion_tui.runner.runner import Runner
from reflexion_tui.tasks.code.other_language import built_in_languages

OK, OPTIONAL, BROKEN = "✓", "·", "✗"
_GPU_BUILD = (
    "CPU only. For a GPU, reinstall with -DGGML_CUDA=on, -DGGML_METAL=on or -DGGML_VULKAN=on:\n"
    "    CMAKE_ARGS=-DGGML_CUDA=on pip install --force-reinstall --no-deps --no-cache-dir "
    "llama-cpp-python==0.3.38"
)


async def main(args: argparse.Namespace) -> int:
    status = 0
    async with open_runner(args) as runner:
        async for mark, topic, finding in _findings(runner):
            show(f"{mark} {topic}: {finding}", {OK: "green", BROKEN: "red"}.get(mark, ""))
            status = Fault.exit_status if mark == BROKEN else status
    return status


async def _findings(runner: Runner) -> AsyncIterator[tuple[str, str, str]]:
    yield OK, "Machine", f"{counted(default_threads(), 'core')}, {psutil.virtual_memory().total / 1e9:.0f} GB"
    yield (
        OK,
        "Notebook",
        f"{counted(len(runner.notebook.read().lessons), 'lesson')} in {runner.notebook.path}",
    )
    if obstacle := await runner.sandbox_obstacle():
        yield (
            BROKEN,
            "Sandbox",
            f"{obstacle}; use Linux 5.13 or later with Landlock on, or pass --trust to run without",
        )
    else:
        yield OK, "Sandbox", "a confined process could not read a test file"
    if not is_installed():
        yield OPTIONAL, "Embedded llama.cpp", f"absent; {INSTALL_HINT}"
    else:
        yield OK, "Embedded llama.cpp", "built for the GPU" if await has_gpu() else _GPU_BUILD
    try:
        yield OK, "Ollama", f"{counted(len(await ollama.local_models()), 'model')} at {ollama.host()}"
    except ReflexionError as error:
        yield OPTIONAL, "Ollama", str(error)
    try:
        yield OK, "Model", await _model(runner)
    except ReflexionError as error:
        yield BROKEN, "Model", str(error)
    for name, language in (built_in_languages() | runner.settings.languages).items():
        program = shutil.which((language.compile or language.run)[0])
        yield (OK, name, program) if program else (OPTIONAL, name, f"install {language.install or name}")
    games = importlib.util.find_spec("alfworld")
    yield (OK, "ALFWorld", "installed") if games else (OPTIONAL, "ALFWorld", "install the `alfworld` extra")


async def _model(runner: Runner) -> str:
    if not runner.settings.model:
        if ready := await ready_models(runner.workspace):
            return f"the first run will choose from {', '.join(ready)}"
        raise Fault("none is ready; run `reflexion models pull`")
    model = await runner.load_models()
    async for _ in model.stream(Request((Message("user", "Hello"),), max_tokens=1)):
        pass
    return f"{model.info.name} answers; context {model.info.context}; {model.info.details}"
