"""Taking rights from this process and its children, for good."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import resource
import struct
import sys
from typing import Any

_libc = ctypes.CDLL(None, use_errno=True)
_MACHINE = os.uname().machine
_LARGEST_FILE = 2**28

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ = 0b1101  # execute, read a file, list a folder
_FILE_RIGHTS = 0b111 | 1 << 14 | 1 << 15
_MAKE_DEVICE = 1 << 6 | 1 << 11

# System call numbers on x86-64 and on arm64.
_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_NEVER = {
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "setsid": (112, 157),
    "setpgid": (109, 154),
    "unshare": (272, 97),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "truncate": (76, 45),
}
# Landlock does not guard a file's mode, owner, times or attributes.
_METADATA = {
    "x86_64": (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452, 463, 466),
    "aarch64": (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452, 463, 466),
}
_SIGNALS = {"x86_64": (62, 129, 200, 234, 297, 424), "aarch64": (129, 130, 131, 138, 240, 424)}
_FORKS = {"x86_64": (57, 58), "aarch64": ()}
_CLONE, _SOCKETPAIR, _CLONE3 = (56, 220), (53, 199), 435
_CLONE_THREAD = 0x10000


def confine(rules: dict[str, Any], forks: bool) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Each can fail: under a lower limit already, or on macOS. The host watches memory as well.
    for limit, size in ((resource.RLIMIT_FSIZE, _LARGEST_FILE), (resource.RLIMIT_DATA, rules["memory"])):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (size, size))
    if not rules["confined"]:
        return
    if sys.platform == "darwin":
        _seatbelt(rules, forks)
        return
    if _MACHINE not in _AUDIT_ARCH:
        raise OSError(f"no system call filter is written for {_MACHINE}")
    _checked(_libc.prctl(38, 1, 0, 0, 0), "no_new_privs")
    _checked(_libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)), "dropping capabilities")
    version = _landlock([*rules["read"], f"/proc/{os.getpid()}"], rules["write"])
    _seccomp(forks, rules["builds"], signals=version >= 6)


def _checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(f"{what} is unavailable ({os.strerror(ctypes.get_errno())})")
    return result


def _landlock(read: list[str], write: list[str]) -> int:
    version = _checked(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1), "Landlock")
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    # From version 6, signals and abstract sockets cannot reach outside either.
    header = struct.pack("QQQ", handled, 0, 0b11) if version >= 6 else struct.pack("Q", handled)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, header, ctypes.c_size_t(len(header)), 0), "Landlock")
    for paths, rights in ((read, _READ), (write, handled & ~_MAKE_DEVICE)):
        for path in filter(os.path.exists, paths):
            opened = os.open(path, getattr(os, "O_PATH", 0))
            rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & _FILE_RIGHTS, opened)
            _checked(_libc.syscall(_ADD_RULE, ruleset, 1, rule, 0), "Landlock")
            os.close(opened)
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0), "Landlock")
    os.close(ruleset)
    return version


def _seccomp(forks: bool, builds: bool, signals: bool) -> None:
    load, equal, at_least, has_bit, answer = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, deny = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x50000 | errno.EPERM)
    column = list(_AUDIT_ARCH).index(_MACHINE)
    denied = [numbers[column] for numbers in _NEVER.values()]
    for allowed, calls in ((builds, _METADATA), (signals, _SIGNALS), (forks, _FORKS)):
        denied += () if allowed else calls[_MACHINE]
    program = [(load, 0, 0, 4), (equal, 1, 0, _AUDIT_ARCH[_MACHINE]), deny]
    program += [(load, 0, 0, 0), (at_least, 0, 1, 0x40000000), deny]
    for number in denied:
        program += [(equal, 0, 1, number), deny]
    # A datagram pair could write to a named socket; stream and packet pairs have the lowest bit set.
    program += [(equal, 0, 4, _SOCKETPAIR[column]), (load, 0, 0, 24), (has_bit, 0, 1, 1), allow, deny]
    if not forks:
        # clone3 hides its flags from a filter; libc falls back to clone, where threads may pass.
        program += [(equal, 0, 1, _CLONE3), (answer, 0, 0, 0x50000 | errno.ENOSYS)]
        program += [(equal, 0, 3, _CLONE[column]), (load, 0, 0, 16), (has_bit, 1, 0, _CLONE_THREAD), deny]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    _checked(_libc.prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0), "seccomp")


def _seatbelt(rules: dict[str, Any], forks: bool) -> None:
    """The profile that sandbox-exec would apply, applied here since a warm process cannot exec."""

    def beneath(paths: list[str]) -> str:
        return " ".join(
            f"(subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)})" for path in paths
        )

    profile = (
        '(version 1) (deny default) (import "system.sb") (deny network*)'
        " (allow sysctl-read file-read-metadata process-exec) (allow signal (target same-sandbox))"
        f" (allow file-read* file-map-executable {beneath(rules['read'] + rules['write'])})"
        f" (allow file-write* {beneath(rules['write'])}){' (allow process-fork)' if forks else ''}"
    )
    reason = ctypes.c_char_p()
    if _libc.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(reason)):
        raise OSError(f"the macOS sandbox refused: {reason.value!r}")
