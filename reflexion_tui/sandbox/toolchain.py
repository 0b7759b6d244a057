"""The files that a program needs to read, and no others."""

import getpass
import mimetypes
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from reflexion_tui.sandbox.dependencies import Access, cargo_packages, go_modules

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "pyvenv.cfg")
_GO_PARTS = ("src", "pkg", "go.env", "VERSION")
_SYSTEM_FILES = (
    *(f"{prefix}/{part}" for prefix in ("", "/usr", "/usr/local") for part in _PARTS),
    *("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/openssl.cnf", "/etc/ssl/certs"),
    # Tables that standard libraries consult. Passwords are kept in none of them.
    *("/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/services", "/etc/protocols"),
    *("/etc/hosts", "/etc/host.conf", "/etc/gai.conf"),
    *("/etc/nsswitch.conf", "/etc/passwd", "/etc/group", *map(str, mimetypes.knownfiles)),
    *("/dev/urandom", "/dev/random", "/dev/zero"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/loadavg", "/proc/stat", "/sys/devices/system/cpu"),
    *("/System/Library", "/Library/Developer", "/Library/Frameworks", "/opt/homebrew"),
)
# A project's tests may be started by make or a script, so its manifest names its tools too.
_MANIFESTS = {"go.mod": "go", "go.work": "go", "Cargo.toml": "cargo", "package.json": "node"}
_DEPENDENCIES = {"go": go_modules, "cargo": cargo_packages}


def programs_of(command: str | Sequence[str], folder: Path) -> list[str]:
    """The names of whatever a shell line, or an argument list, may start when it runs in `folder`."""
    words = re.findall(r"""[^\s;&|()`'"]+""", command) if isinstance(command, str) else command[:1]
    named = [word for word in words if "/" not in word or "/bin/" in word]
    return named + [program for manifest, program in _MANIFESTS.items() if (folder / manifest).is_file()]


class Toolchain:
    """Some programs, as they are installed on `path`."""

    def __init__(self, programs: Sequence[str] = (), path: str = SYSTEM_PATH) -> None:
        found = [Path(place).absolute() for name in programs if (place := shutil.which(name, path=path))]
        self._path = path
        self._names = {program.name for program in found}
        self._files = sorted({str(file) for each in found for file in _installation(each, path, depth=3)})

    @property
    def needs_build_cache(self) -> bool:
        """Without one, Go compiles its whole standard library for every run."""
        return "go" in self._names

    def set_up(self, home: Path) -> Access:
        """Furnish an empty home folder for the programs, and say what else they need."""
        user = _user_name()
        read = [*_SYSTEM_FILES, *self._files]
        environment = {
            "PATH": self._path,
            "HOME": str(home),
            "TMPDIR": str(home),
            "USER": user,
            "LOGNAME": user,
            "RUSTUP_HOME": _rustup_home(),
            "GIT_CONFIG_NOSYSTEM": "1",  # git stops at a configuration that it may not read
        }
        for name in self._names & _DEPENDENCIES.keys():
            access = _DEPENDENCIES[name](home)
            read += access.read
            environment |= access.environment
        return Access(read, environment)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"


def _rustup_home() -> str:
    return os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")


def _installation(program: Path, path: str, depth: int) -> Iterator[Path]:
    for location in {program, program.resolve()}:
        prefix = location.parent.parent
        yield location
        if location.parent.name == "shims":  # pyenv, rbenv, asdf: every version lies beside them
            yield prefix
        elif location.parent.name == "bin":
            parts = [prefix / part for part in _PARTS]
            if (prefix / "conda-meta").is_dir():
                parts += [prefix / "share/zoneinfo", *prefix.glob("*-conda-*")]  # and a compiler's sysroot
            if (prefix / "pkg/tool").is_dir():
                parts += [prefix / part for part in _GO_PARTS]
            # A link that leads out of the installation could lead to the user's own files.
            yield from (part for part in parts if part.resolve().is_relative_to(prefix.resolve()))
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
