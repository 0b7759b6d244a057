"""The files that a program needs to read, and no others."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "pyvenv.cfg")
SYSTEM_FILES = (
    *(f"{prefix}/{part}" for prefix in ("", "/usr", "/usr/local") for part in _PARTS),
    *("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/ssl/openssl.cnf"),
    *(
        "/dev/urandom",
        "/dev/random",
        "/dev/zero",
        "/proc/cpuinfo",
        "/proc/meminfo",
        "/sys/devices/system/cpu",
    ),
    *("/System/Library", "/Library/Developer", "/Library/Frameworks", "/opt/homebrew"),
)


def _rustup_home() -> str:
    return os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")


def environment(path: str) -> dict[str, str]:
    return {"PATH": path, "RUSTUP_HOME": _rustup_home()}


def files_of(program: str, path: str) -> list[str]:
    found = shutil.which(program, path=path)
    return [str(file) for file in _installation(Path(found).absolute(), path, depth=3)] if found else []


def _installation(program: Path, path: str, depth: int) -> Iterator[Path]:
    for location in {program, program.resolve()}:
        prefix = location.parent.parent
        yield location
        if location.parent.name == "shims":  # pyenv, rbenv, asdf: every version lies beside them
            yield prefix
        elif location.parent.name == "bin":
            # A link that leads out of the installation could lead to the user's own files.
            yield from (
                prefix / part for part in _PARTS if (prefix / part).resolve().is_relative_to(prefix.resolve())
            )
        if (location.parent / "rustup").exists():
            yield Path(_rustup_home())
    if depth:
        for interpreter in _interpreters(program, path):
            yield from _installation(interpreter, path, depth - 1)


def _interpreters(program: Path, path: str) -> Iterator[Path]:
    """What a script's first line names, and what a virtual environment was made from."""
    try:
        with program.open("rb") as file:
            script = re.match(rb"#!\s*(?:\S*/env\s+)?(\S+)", file.readline(500))
        if script and (found := shutil.which(os.fsdecode(script[1]), path=path)):
            yield Path(found)
        settings = (program.parent.parent / "pyvenv.cfg").read_text(errors="replace")
    except OSError:
        return
    if (home := re.search(r"^home = (.+)", settings, re.MULTILINE)) and Path(home[1], "python3").exists():
        yield Path(home[1], "python3")
