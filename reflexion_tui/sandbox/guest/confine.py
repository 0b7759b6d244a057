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

from . import namespaces
from .kernel import checked, libc

_MACHINE = os.uname().machine
_LARGEST_FILE = 2**28

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ = 0b1101  # execute, read a file, list a folder
_FILE_RIGHTS = 0b111 | 1 << 14 | 1 << 15
_MAKE_DEVICE = 1 << 6 | 1 << 11
_RIGHTS_FROM_VERSION = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}  # how many kinds of access Landlock knows
_GUARDS_SIGNALS, _GUARDS_LOCAL_SOCKETS = 6, 9  # versions of Landlock

# System call numbers on x86-64 and on arm64.
_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_NEVER = {
    "io_uring_setup": (425, 425),
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "setsid": (112, 157),
    "setpgid": (109, 154),
    "unshare": (272, 97),
    "keyctl": (250, 219),
}
# System V's shared memory, semaphores and queues, and POSIX queues, are reached without opening a file.
_SHARED_OBJECTS = {
    "x86_64": (29, 30, 31, 64, 65, 66, 68, 69, 70, 71, 220, 240, 241),
    "aarch64": (180, 181, *range(186, 197)),
}
# A file's length, mode, owner, times and attributes, which Landlock does not always guard.
_TRUNCATE = (76, 45)
_METADATA = {
    "x86_64": (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452, 463, 466),
    "aarch64": (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452, 463, 466),
}
_SIGNALS = {"x86_64": (62, 129, 200, 234, 297, 424), "aarch64": (129, 130, 131, 138, 240, 424)}
_SOCKET, _SOCKETPAIR = (41, 198), (53, 199)
_LOCAL_FAMILY = 1  # AF_UNIX


def isolate(rules: dict[str, Any]) -> None:
    """Once for a process group, before any of its members is confined."""
    namespaces.isolate(rules["mounts"], rules["memory"])
    rules["write"].append(namespaces.SHARED_MEMORY)
    if _landlock_version() < _GUARDS_SIGNALS:  # a pool ends its workers with a signal
        namespaces.hide_other_processes()


def confine(rules: dict[str, Any]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Each can fail: under a lower limit already, or on macOS. The host watches memory as well.
    for limit, size in ((resource.RLIMIT_FSIZE, _LARGEST_FILE), (resource.RLIMIT_DATA, rules["memory"])):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (size, size))
    if not rules["confined"]:
        return
    if sys.platform == "darwin":
        _seatbelt(rules)
        return
    if _MACHINE not in _AUDIT_ARCH:
        raise OSError(f"no system call filter is written for {_MACHINE}")
    checked(libc.prctl(38, 1, 0, 0, 0), "no_new_privs")
    checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)), "dropping capabilities")
    version = _landlock_version()
    _landlock([*rules["read"], "/proc/self"], rules["write"], version)
    _seccomp(_denied_calls(rules, version), local_sockets=version >= _GUARDS_LOCAL_SOCKETS)


def _landlock_version() -> int:
    return checked(libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1), "Landlock")


def _landlock(read: list[str], write: list[str], version: int) -> None:
    handled = (1 << max(count for first, count in _RIGHTS_FROM_VERSION.items() if first <= version)) - 1
    header = struct.pack("Q", handled)
    if version >= _GUARDS_SIGNALS:
        header += struct.pack("QQ", 0, 0b11)  # signals and abstract sockets cannot reach outside
    ruleset = checked(libc.syscall(_CREATE_RULESET, header, ctypes.c_size_t(len(header)), 0), "Landlock")
    for paths, rights in ((read, _READ), (write, handled & ~_MAKE_DEVICE)):
        for path in filter(os.path.exists, paths):
            opened = os.open(path, getattr(os, "O_PATH", 0))
            rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & _FILE_RIGHTS, opened)
            checked(libc.syscall(_ADD_RULE, ruleset, 1, rule, 0), "Landlock")
            os.close(opened)
    checked(libc.syscall(_RESTRICT_SELF, ruleset, 0), "Landlock")
    os.close(ruleset)


def _denied_calls(rules: dict[str, Any], landlock_version: int) -> list[int]:
    """Those that could reach outside, given what the namespaces and Landlock already guard."""
    column = list(_AUDIT_ARCH).index(_MACHINE)
    denied = [*(numbers[column] for numbers in _NEVER.values()), *_SHARED_OBJECTS[_MACHINE]]
    if rules["isolated"]:
        return denied
    denied.append(_TRUNCATE[column])
    if not rules["builds"]:
        denied += _METADATA[_MACHINE]
    if landlock_version < _GUARDS_SIGNALS:
        denied += _SIGNALS[_MACHINE]
    return denied


def _seccomp(denied: list[int], local_sockets: bool) -> None:
    load, equal, at_least, has_bit, answer = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, deny = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x50000 | errno.EPERM)
    column = list(_AUDIT_ARCH).index(_MACHINE)
    program = [(load, 0, 0, 4), (equal, 1, 0, _AUDIT_ARCH[_MACHINE]), deny]
    program += [(load, 0, 0, 0), (at_least, 0, 1, 0x40000000), deny]
    for number in denied if local_sockets else [*denied, _SOCKET[column]]:
        program += [(equal, 0, 1, number), deny]
    # Only local sockets, and no datagrams, which could go to any named socket. Streams have the lowest bit.
    is_local = [(load, 0, 0, 16), (equal, 0, 3, _LOCAL_FAMILY)]
    is_stream = [(load, 0, 0, 24), (has_bit, 0, 1, 1)]
    for number in (_SOCKET[column], _SOCKETPAIR[column]):
        program += [(equal, 0, 6, number), *is_local, *is_stream, allow, deny]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    checked(libc.prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0), "seccomp")


def _seatbelt(rules: dict[str, Any]) -> None:
    """The profile that sandbox-exec would apply, applied here since a warm process cannot exec."""

    def beneath(paths: list[str]) -> str:
        return " ".join(
            f"(subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)})" for path in paths
        )

    profile = (
        '(version 1) (deny default) (import "system.sb") (deny network*)'
        " (allow sysctl-read file-read-metadata process-exec process-fork ipc-posix-sem)"
        " (allow signal (target same-sandbox))"
        f" (allow file-read* file-map-executable {beneath(rules['read'] + rules['write'])})"
        f" (allow file-write* {beneath(rules['write'])})"
    )
    reason = ctypes.c_char_p()
    if libc.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(reason)):
        raise OSError(f"the macOS sandbox refused: {reason.value!r}")
