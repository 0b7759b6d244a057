"""The machine, as the system's own tools report it, and the builds of llama.cpp that suit it."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

_CUDA_WHEELS = ((13, 2), (13, 0), (12, 5), (12, 4), (12, 3), (12, 2), (12, 1), (11, 8))
_TOOLKIT_FOLDERS = ("/usr/local/cuda/bin", "/opt/cuda/bin", "/opt/rocm/bin", "/usr/lib/wsl/lib")


@dataclass(frozen=True)
class Build:
    device: str
    wheel: str  # its folder in the maker's index; empty if there is none
    cmake_flag: str
    compiler: str
    toolkit: str  # what to install to get the compiler
    library: str = ""  # the file that only this build has
    runtime: tuple[str, ...] = ()  # the packages with the libraries that its wheel leaves out


CPU = Build("the CPU", "cpu", "", "c++", "a C++ compiler")
_METAL = Build(
    "the Apple GPU", "metal", "-DGGML_METAL=on", "c++", "Xcode's command line tools", "libggml-metal"
)
_CUDA = Build("the NVIDIA GPU", "", "-DGGML_CUDA=on", "nvcc", "the CUDA toolkit", "libggml-cuda")
_ROCM = Build("the AMD GPU", "rocm72", "-DGGML_HIP=on", "hipcc", "ROCm", "libggml-hip")
_VULKAN = Build(
    "the GPU through Vulkan", "vulkan", "-DGGML_VULKAN=on", "glslc", "the Vulkan SDK", "libggml-vulkan"
)
GPU_ONLY_LIBRARIES = {build.library for build in (_CUDA, _ROCM, _VULKAN)}


def gpu_builds() -> list[Build]:
    """Best first. Vulkan also serves NVIDIA and AMD cards, and its wheel needs only their driver."""
    if _output("uname", "-sm").split() == ["Darwin", "arm64"]:
        return [_METAL]
    builds = []
    if driver := _version(r"CUDA (?:\w+ )?Version *: (\d+)\.(\d+)", _output("nvidia-smi")):
        toolkit = _version(r"release (\d+)\.(\d+)", _output("nvcc", "--version")) or driver
        builds.append(_cuda(min(driver, toolkit)))
    if re.search(r"\bgfx\d", _output("rocminfo")):
        builds.append(_ROCM)
    if builds or _has_vulkan_gpu():
        builds.append(_VULKAN)
    return builds


def _cuda(version: tuple[int, int]) -> Build:
    for major, minor in _CUDA_WHEELS:
        if (major, minor) <= version:
            release = f"=={major}.*" if major >= 13 else f"-cu{major}"
            runtime = (f"nvidia-cuda-runtime{release}", f"nvidia-cublas{release}")
            return replace(_CUDA, wheel=f"cu{major}{minor}", runtime=runtime)
    return _CUDA


def apple_performance_cores() -> int:
    """Zero on any other machine."""
    return int(_output("/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu").strip() or 0)


def compiler_flags() -> str:
    """What llama.cpp's C++ must be compiled with on this processor.

    Some releases of GCC take the setup of Intel's matrix unit (AMX) for dead stores and remove it. The engine
    then loads, and crashes at its first prompt.
    """
    macros = _output(CPU.compiler, "-march=native", "-dM", "-E", "-x", "c++", "-").split()
    return "-fno-tree-dse -fno-dse" if "__AMX_TILE__" in macros and "__clang__" not in macros else ""


def search_path() -> str:
    """Toolkits often leave their programs off the PATH."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), *_TOOLKIT_FOLDERS])


def find(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def _has_vulkan_gpu() -> bool:
    if summary := _output("vulkaninfo", "--summary"):
        return bool(re.search(r"TYPE_(DISCRETE|INTEGRATED)_GPU", summary))  # not a renderer in software
    return bool(re.search(r"(VGA|3D|Display).*\b(NVIDIA|AMD|Arc)\b", _output("lspci")))


def _version(pattern: str, text: str) -> tuple[int, int] | None:
    found = re.search(pattern, text)
    return (int(found[1]), int(found[2])) if found else None


def _output(program: str, *arguments: str) -> str:
    """Empty if the program is absent or fails."""
    if not (path := find(program)):
        return ""
    try:
        done = subprocess.run(
            [path, *arguments], capture_output=True, timeout=10, check=True, stdin=subprocess.DEVNULL
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")
