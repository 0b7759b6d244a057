"""`reflexion doctor`."""

import argparse
import importlib.util
import shutil
from collections.abc import AsyncIterator

import psutil

from reflexion_tui.backends import hardware, ollama
from reflexion_tui.backends.embedded.cores import default_threads
from reflexion_tui.backends.embedded.process import INSTALL_COMMAND, INSTALL_HINT, is_installed, usable_gpus
from reflexion_tui.backends.registry import ready_models
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import show
from reflexion_tui.core.errors import Fault, ReflexionError
from reflexion_tui.core.model import Message, Request
from reflexion_tui.core.text import counted
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.code.other_language import built_in_languages

OK, OPTIONAL, BROKEN = "✓", "·", "✗"
_ENGINE = "Embedded llama.cpp"


async def main(args: argparse.Namespace) -> int:
    status = 0
    async with open_runtime(args) as runtime:
        async for mark, topic, finding in _findings(runtime):
            show(f"{mark} {topic}: {finding}", {OK: "green", BROKEN: "red"}.get(mark, ""))
            if mark == BROKEN:
                status = Fault.exit_status
    return status


async def _findings(runtime: Runtime) -> AsyncIterator[tuple[str, str, str]]:
    yield OK, "Machine", f"{counted(default_threads(), 'core')}, {psutil.virtual_memory().total / 1e9:.0f} GB"
    lessons = runtime.notebook.read().lessons
    yield OK, "Notebook", f"{counted(len(lessons), 'lesson')} in {runtime.notebook.path}"
    if obstacle := await runtime.sandbox_obstacle():
        fix = "use Linux 5.13 or later with Landlock on, or pass --trust to run without"
        yield BROKEN, "Sandbox", f"{obstacle}; {fix}"
    else:
        yield OK, "Sandbox", "a confined process could not read a test file"
        yield _abilities(await runtime.sandbox_abilities())
    try:
        yield await _engine(runtime)
    except ReflexionError as error:
        yield BROKEN, _ENGINE, f"{error}; install it again with `{INSTALL_COMMAND}`"
    try:
        yield OK, "Ollama", f"{counted(len(await ollama.local_models()), 'model')} at {ollama.host()}"
    except ReflexionError as error:
        yield OPTIONAL, "Ollama", str(error)
    try:
        yield OK, "Model", await _model(runtime)
    except ReflexionError as error:
        yield BROKEN, "Model", str(error)
    for name, language in (built_in_languages() | runtime.settings.languages).items():
        program = shutil.which((language.compile or language.run)[0])
        yield (OK, name, program) if program else (OPTIONAL, name, f"install {language.install or name}")
    games = importlib.util.find_spec("alfworld")
    yield (OK, "ALFWorld", "installed") if games else (OPTIONAL, "ALFWorld", "install the `alfworld` extra")


def _abilities(abilities: dict[str, bool]) -> tuple[str, str, str]:
    given = ", ".join(each for each, is_given in abilities.items() if is_given)
    lacking = ", ".join(each for each, is_given in abilities.items() if not is_given)
    finding = "cannot reach the network, or change a file outside its folder, even by chmod or utime"
    if given:
        finding += f"; can use {given}"
    if lacking:
        finding += f"; is denied {lacking}, which need user namespaces or a newer Linux"
    return OPTIONAL if lacking else OK, "Sandboxed code", finding


async def _engine(runtime: Runtime) -> tuple[str, str, str]:
    if not is_installed():
        return OPTIONAL, _ENGINE, f"absent; {INSTALL_HINT}"
    if gpus := await usable_gpus():
        names = ", ".join(f"{name} ({free / 1e9:.1f} GB free)" for name, free in gpus)
        if runtime.settings.engine.gpu_layers == 0:
            return OPTIONAL, _ENGINE, f"could use {names}; remove engine.gpu_layers = 0 from the settings"
        return OK, _ENGINE, f"can use {names}"
    if builds := hardware.gpu_builds():
        idle = builds[0]
        finding = f"on the CPU, and cannot use {idle.device}; run `{INSTALL_COMMAND}`"
        if not hardware.find(idle.compiler):
            finding += f", after installing {idle.toolkit} if that fails"
        return OPTIONAL, _ENGINE, finding
    return OK, _ENGINE, "on the CPU; no GPU was found"


async def _model(runtime: Runtime) -> str:
    if not runtime.settings.model:
        if ready := await ready_models(runtime.workspace):
            return f"the first run will choose from {', '.join(ready)}"
        raise Fault("none is ready; run `reflexion models pull`")
    model = await runtime.load_models()
    async for _ in model.stream(Request((Message("user", "Hello"),), max_tokens=1)):
        pass
    info = model.info
    device = info.device or "not known"
    finding = f"{info.name} answers; device: {device}; context {info.context}; {info.details}"
    return f"{finding}; {info.idle_gpu}" if info.idle_gpu else finding
