"""Choosing, installing and fitting the engine, against fake tools. None of this needs a GPU."""

import asyncio
import io
import shutil
import sys
import zipfile
from types import SimpleNamespace

import psutil
import pytest
from fakes import Handler, Server, fault, halted
from tiny_models import INNER, WIDTH, write_gguf

from reflexion_tui.backends import hardware, profiles
from reflexion_tui.backends.embedded import installing, process
from reflexion_tui.backends.embedded.fitting import Needs, Placement, placements
from reflexion_tui.cli import install_engine

pytestmark = pytest.mark.slow

GB = 10**9
KEEPING_STORES = "-fno-tree-dse -fno-dse"
NVIDIA = {"nvidia-smi": "Driver Version: 560.35   CUDA Version: 12.6"}
CUDA_12 = "nvidia-cuda-runtime-cu12 nvidia-cublas-cu12"
NVCC = {"nvcc": "Cuda compilation tools, release 12.2, V12.2.140"}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """Makes these the only programs on the machine. Each prints its text."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setattr(hardware, "search_path", lambda: str(folder))
    monkeypatch.delenv("CMAKE_ARGS", raising=False)
    monkeypatch.delenv("CXXFLAGS", raising=False)

    def provide(outputs):
        for name, output in outputs.items():
            (folder / name).write_text(f"#!/bin/sh\necho '{output}'\n" if output else "#!/bin/sh\nexit 9\n")
            (folder / name).chmod(0o755)

    return provide


@pytest.mark.parametrize(
    ("outputs", "wheels"),
    [
        ({}, []),
        ({"uname": "Darwin arm64"}, ["metal"]),
        ({"uname": "Darwin x86_64"}, []),
        (NVIDIA, ["cu125", "vulkan"]),
        (NVIDIA | NVCC, ["cu122", "vulkan"]),
        ({"nvidia-smi": "CUDA Version: 13.1"}, ["cu130", "vulkan"]),
        ({"nvidia-smi": "CUDA Version: 11.4"}, ["", "vulkan"]),
        ({"nvidia-smi": None} | NVCC, []),
        ({"rocminfo": "Name: gfx1100"}, ["rocm72", "vulkan"]),
        ({"vulkaninfo": "deviceType = PHYSICAL_DEVICE_TYPE_DISCRETE_GPU"}, ["vulkan"]),
        ({"vulkaninfo": "deviceType = PHYSICAL_DEVICE_TYPE_CPU"}, []),
        (
            {"lspci": "03:00.0 VGA compatible controller: Advanced Micro Devices [AMD/ATI] Navi 33"},
            ["vulkan"],
        ),
        ({"lspci": "00:00.0 Host bridge: Advanced Micro Devices [AMD] Root Complex"}, []),
    ],
)
def test_the_gpu_is_detected(tools, outputs, wheels):
    tools(outputs)
    assert [build.wheel for build in hardware.gpu_builds()] == wheels


@pytest.fixture
def install(tools, monkeypatch, capsys):
    """Runs the installer with a fake pip, on which only these wheels and CMake flags work."""

    def run(outputs, working, broken=(), present=(), without_device=()):
        tools(outputs)
        tried, installed = [], list(present)

        async def pip_install(_, *arguments, environment=None):
            if "--force-reinstall" in arguments:
                if environment:
                    flags = environment["CMAKE_ARGS"].removeprefix("-DLLAVA_BUILD=OFF ")
                    tried.append(flags + environment.get("CXXFLAGS", "") or "plain")
                    assert ("--no-cache-dir" in arguments) == (tried[-1] != "plain")
                else:
                    tried.append(arguments[arguments.index("--find-links") + 1].split("/")[-3])
                if tried[-1] not in (*working, *broken, *without_device):
                    return False
                installed.append(tried[-1])
            elif arguments[0].startswith("nvidia"):
                tried.append(" ".join(arguments))
            return True

        async def usable_gpus():
            if installed[-1] in broken and tried[-1] not in working:
                raise fault("a library is missing")
            return (
                [] if installed[-1] in ("cpu", "plain", KEEPING_STORES, *without_device) else [("A GPU", GB)]
            )

        def libraries():
            kinds = {"cu": "cuda", "vulkan": "vulkan", "metal": "metal"}
            return {f"libggml-{kind}" for sign, kind in kinds.items() if sign in installed[-1].lower()}

        monkeypatch.setattr(installing, "_libraries", libraries)
        monkeypatch.setattr(installing.Pip, "install", pip_install)
        monkeypatch.setattr(installing, "is_installed", lambda: bool(installed))
        monkeypatch.setattr(installing, "usable_gpus", usable_gpus)
        monkeypatch.setattr(installing, "_is_pinned_version", lambda: True)
        return SimpleNamespace(status=install_engine.main(), tried=tried, said=capsys.readouterr().err)

    return run


@pytest.mark.parametrize(
    ("outputs", "working", "broken", "tried"),
    [
        (NVIDIA, ["cu125"], [], ["cu125"]),
        (NVIDIA | NVCC, ["-DGGML_CUDA=on"], [], ["cu122", "-DGGML_CUDA=on"]),
        (NVIDIA, ["vulkan"], ["cu125"], ["cu125", CUDA_12, "vulkan"]),
        (NVIDIA, [CUDA_12], ["cu125"], ["cu125", CUDA_12]),
        ({"uname": "Darwin arm64", "c++": "?"}, ["-DGGML_METAL=on"], [], ["metal", "-DGGML_METAL=on"]),
        ({}, ["cpu"], [], ["cpu"]),
        ({"c++": "?"}, ["plain"], [], ["cpu", "plain"]),
        ({"c++": "#define __AMX_TILE__ 1"}, [KEEPING_STORES], [], ["cpu", KEEPING_STORES]),
        ({"c++": "#define __AMX_TILE__ 1\n#define __clang__ 1"}, ["plain"], [], ["cpu", "plain"]),
    ],
)
def test_a_wheel_is_preferred_to_compiling(install, outputs, working, broken, tried):
    done = install(outputs, working, broken)
    assert (done.status, done.tried) == (0, tried) and "No build for the GPU" not in done.said


def test_a_failed_gpu_build_falls_back_to_the_cpu_and_says_so(install):
    done = install(NVIDIA | NVCC | {"c++": "?"}, ["plain"])
    assert (done.status, done.tried) == (0, ["cu122", "-DGGML_CUDA=on", "vulkan", "cpu", "plain"])
    assert "the CPU will be used" in done.said and "CUDA toolkit" in done.said


def test_a_build_passes_only_for_itself(install):
    assert install(NVIDIA, ["cu125"], present=["vulkan"]).tried == ["cu125"]
    assert install(NVIDIA, [], present=["cu125"]).tried == []


def test_a_gpu_wheel_that_finds_no_device_does_not_stay(install):
    done = install(NVIDIA, ["cpu"], without_device=["vulkan"])
    assert (done.status, done.tried) == (0, ["cu125", "vulkan", "cpu"])


def test_the_engine_finds_the_libraries_in_nvidias_packages(tmp_path, monkeypatch):
    (libraries := tmp_path / "site/nvidia/cublas/lib").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/mine")
    assert process._environment()["LD_LIBRARY_PATH"].startswith(f"/mine:{libraries}")


def pip_with_log(folder, progress=lambda *_: None):
    return installing.Pip(folder / "log", progress, print)


async def test_a_python_without_pip_gets_it_or_is_named(tmp_path, monkeypatch):
    """It has no ensurepip either, so uv is asked."""
    monkeypatch.setattr(installing.sys, "executable", shutil.which("false"))
    monkeypatch.setattr(installing, "_has_pip", (tmp_path / "asked").exists)
    monkeypatch.setenv("PATH", str(tmp_path))
    pip = pip_with_log(tmp_path)
    with halted("has no pip"):
        await pip.install("anything")
    (tmp_path / "uv").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\n')
    (tmp_path / "uv").chmod(0o755)
    await pip.install("anything")
    assert (tmp_path / "asked").read_text().startswith("pip install --python")


def test_a_compiler_that_is_there_is_not_blamed(install):
    done = install({"c++": "?"}, [])
    assert done.status == 3 and "C++ compiler" not in done.said


def test_with_neither_wheel_nor_compiler_the_fix_is_named(install):
    done = install({}, [])
    assert done.status == 3 and "install a C++ compiler or use Ollama" in done.said


def test_the_users_own_flags_are_obeyed(install, monkeypatch):
    monkeypatch.setenv("CMAKE_ARGS", "-DGGML_SYCL=on")
    assert install(NVIDIA | {"c++": "?"}, ["-DGGML_SYCL=on"]).tried == ["-DGGML_SYCL=on"]


class WheelIndex(Handler):
    """The maker's layout, with an empty wheel for Vulkan alone."""

    def do_GET(self):
        name = f"llama_cpp_python-{installing._requirement().partition('==')[2]}"
        if self.path == "/vulkan/llama-cpp-python/":
            page = f'<!DOCTYPE html><a href="/{name}-py3-none-any.whl">wheel</a>'
            return self.answer(200, page.encode(), {"Content-Type": "text/html"})
        if not self.path.endswith(".whl"):
            return self.answer(404, b"")
        with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
            facts = f"Metadata-Version: 2.1\nName: llama_cpp_python\nVersion: {name.partition('-')[2]}\n"
            wheel.writestr(f"{name}.dist-info/METADATA", facts)
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}.dist-info/RECORD", "")
        return self.answer(200, data.getvalue())


async def test_pip_takes_a_wheel_from_the_makers_index(tmp_path, monkeypatch):
    index = Server(WheelIndex)
    monkeypatch.setenv("REFLEXION_WHEELS", index.url)
    monkeypatch.setenv("PIP_DRY_RUN", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    pip = pip_with_log(tmp_path)
    for wheel in ("metal", "vulkan"):
        await installing._take_wheel(pip, hardware.Build("a GPU", wheel, "", "", ""))
        assert ("Would install llama_cpp_python" in pip.log.read_text()) == (wheel == "vulkan")
    index.stop()


async def test_compiling_shows_its_progress(tmp_path):
    (tmp_path / "pip.py").write_text("print('  [3/12] Building a.cpp'); print('  [ 50%] Building b.cpp')")
    shown = []
    pip = pip_with_log(tmp_path, lambda *step: shown.append(step))
    assert await pip.install(environment={"PYTHONPATH": str(tmp_path)})
    assert shown[1:] == [("compiling", 3, 12), ("compiling", 50, 100)]


async def test_a_cancelled_install_leaves_no_compiler_running(tmp_path):
    (tmp_path / "pip.py").write_text("import os; os.system('sleep 60 & echo [$!/1]; wait')")
    steps = asyncio.Queue()
    pip = pip_with_log(tmp_path, lambda _, done, total: total and steps.put_nowait(done))
    installing_it = asyncio.create_task(pip.install(environment={"PYTHONPATH": str(tmp_path)}))
    process = psutil.Process(await steps.get())
    installing_it.cancel()
    await asyncio.wait([installing_it])
    psutil.wait_procs([process], timeout=2)
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.fixture
def installs(monkeypatch, home):
    """On a machine with no engine. It counts the tries to install one, which all fail."""
    tries = []

    async def fail(_):
        tries.append(1)
        raise fault("no compiler")

    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    monkeypatch.setattr(installing, "_install", fail)
    (home / "my.gguf").touch()
    (home / "q.toml").write_text('prompt = "One and one?"\nanswer = "2"')
    return tries


@pytest.mark.parametrize(
    ("words", "is_needed"),
    [
        ("run q.toml", False),
        ("run q.toml --model my.gguf", True),
        ("run q.toml --model smollm3-3b", True),
        ("run q.toml --model mistyped", False),
        ("run q.toml --judge-model my.gguf", True),
        ("compare q.toml --models ollama:x,my.gguf", True),
    ],
)
def test_beside_ollama_the_engine_is_installed_only_for_a_model_that_needs_it(
    cli, server, installs, words, is_needed
):
    cli(*words.split(), "--yes")
    assert len(installs) == is_needed


def test_a_job_that_needs_no_model_installs_nothing(cli, installs):
    assert cli("learn", "example:helpdesk", "--job", "desk", "--max-seconds", "0").status == 0
    assert cli("ask", "--job", "desk", "The printer upstairs jams", "--yes").status == 0
    assert not installs


def test_with_nobody_to_ask_nothing_is_installed(cli, installs):
    done = cli("run", "q.toml", "--model", "my.gguf")
    assert (done.status, installs) == (2, []) and "pass --yes to install llama.cpp" in done.err


NEEDS = Needs(weight_bytes=5 * GB, bytes_a_cell=150_000, layers=37, cells=8192, fewest_cells=2048)


@pytest.mark.parametrize(
    ("memory", "video_memory", "setting", "expected"),
    [
        (16, 12, -1, Placement(37, 8192)),
        (16, 6.3, -1, Placement(37, 4608)),
        (16, 4, -1, Placement(20, 8192)),
        (16, 0.3, -1, Placement(0, 8192)),
        (16, 12, 0, Placement(0, 8192)),
        (16, 12, 10, Placement(10, 8192)),
        (6.2, 0, -1, Placement(0, 3840)),
    ],
)
def test_layers_and_context_are_fitted_to_the_free_memory(memory, video_memory, setting, expected):
    first, *_, last = 2 * placements(NEEDS, int(memory * GB), int(video_memory * GB), setting)
    assert (first, last.gpu_layers) == (expected, 0)


def test_a_model_that_is_too_large_is_refused_before_it_loads():
    with halted(r"needs 5\.0 GB of memory, and 4\.0 GB is free; .* smaller model"):
        placements(NEEDS, 3 * GB, GB, -1)


def test_memory_that_a_gpu_shares_with_the_machine_counts_once():
    with halted(r"4\.0 GB is free"):
        placements(NEEDS, 4 * GB, 12 * GB, -1, is_one_memory=True)
    assert placements(NEEDS, int(6.3 * GB), 12 * GB, -1, is_one_memory=True)[0] == Placement(37, 4608)


def needs_of(home, architecture, parallel=1):
    pytest.importorskip("llama_cpp")
    from reflexion_tui.backends.embedded import loading, native

    native.start()
    path = write_gguf(home / f"{architecture}.gguf", architecture)
    return loading._needs(
        {"path": str(path), "context": 8192, "context_is_fixed": False, "parallel": parallel}
    )


@pytest.mark.parametrize(("architecture", "layers"), [("llama", 2), ("gemma3", 2), ("lfm2", 1), ("mamba", 0)])
def test_only_layers_that_attend_are_given_a_cache(home, architecture, layers):
    assert needs_of(home, architecture).bytes_a_cell == layers * 2 * WIDTH * 2  # keys and values, at 16 bits


def test_a_recurrent_state_is_counted_for_each_sequence(home):
    state = 2 * INNER * (16 + 3) * 4  # two layers, each with its state and its convolution, at 32 bits
    more = needs_of(home, "mamba", 51).weight_bytes - needs_of(home, "mamba", 1).weight_bytes
    assert more == pytest.approx(100 * state, rel=0.02)


def test_a_gpu_that_has_less_room_than_it_said_gets_fewer_layers(home, monkeypatch):
    pytest.importorskip("llama_cpp")
    from reflexion_tui.backends.embedded import loading, native

    def weights(path, gpu_layers, **options):
        if gpu_layers > 2:
            raise native.OutOfMemory(path)
        return native.Weights(path, 0, **options)

    monkeypatch.setattr(native, "gpus", lambda: [native.Gpu("Card", 8 * GB)])
    monkeypatch.setattr(loading, "Weights", weights)
    order = {"path": str(write_gguf(home / "t.gguf")), "context": 512, "context_is_fixed": False}
    assert (
        loading.load(order | {"parallel": 1, "threads": 1, "gpu_layers": -1}).device == "Card (2 of 3 layers)"
    )


@pytest.mark.parametrize(
    ("memory", "cores", "video_memory", "best"),
    [
        (16, 2, 0, "smollm3-3b"),
        (16, 8, 0, "qwen3-4b"),
        (16, 2, 4, "qwen3-4b"),
        (16, 2, 8, "qwen3-8b"),
        (4, 2, 0, "qwen2.5-coder-1.5b"),
    ],
)
async def test_the_model_that_is_offered_suits_the_machine(
    runtime, monkeypatch, memory, cores, video_memory, best
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=memory * GB))
    monkeypatch.setattr(profiles, "default_threads", lambda: cores)
    assert profiles.recommended(runtime.workspace, video_memory * GB)[0].name == best


def test_doctor_names_the_device_and_how_to_get_an_idle_gpu(cli, home, tools, monkeypatch):
    pytest.importorskip("llama_cpp")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    write_gguf(home / "t.gguf")
    assert "device: CPU;" in cli("doctor", "--model", "t.gguf").out
    tools(NVIDIA)
    said = cli("doctor", "--model", "t.gguf").out
    assert "llama.cpp cannot use the NVIDIA GPU" in said and "install_engine" in said


@pytest.mark.parametrize(
    ("on_gpu", "words"), [(GB, "GPU;"), (GB / 2, "GPU (50% of"), (0, "leaves the GPU idle")]
)
def test_doctor_names_the_device_that_ollama_uses(cli, server, tools, on_gpu, words):
    tools(NVIDIA)
    server.models[0]["size_vram"] = on_gpu
    server.script.replies = ["Hello."]
    assert words in cli("doctor", "--model", "ollama:mock").out


@pytest.mark.parametrize(
    ("damage", "status", "words"),
    [
        (lambda data: b"<html>", 2, "not a GGUF file; download it again"),
        (lambda data: data[:-999], 3, "download it again"),
        (lambda data: data[:200], 3, "download it again"),
        (lambda data: data.replace(b"llama", b"alien"), 3, "too new for this llama.cpp"),
    ],
)
def test_a_wrong_model_file_gets_one_line(cli, home, damage, status, words):
    pytest.importorskip("llama_cpp")
    path = write_gguf(home / "t.gguf")
    path.write_bytes(damage(path.read_bytes()))
    done = cli("run", "tasks.toml", "--model", path)
    assert (done.status, done.err.count("\n")) == (status, 1) and words in done.err


def test_a_split_model_runs_under_its_name(cli, home):
    pytest.importorskip("llama_cpp")
    (home / "models").mkdir()
    write_gguf(home / "models/t.gguf", tensors_a_part=8)
    assert "t answers" in cli("doctor", "--model", "t").out
