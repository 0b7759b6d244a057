"""Taking rights from this process and its children, for good."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import resource
import socket
import struct
import sys
from typing import Any

from . import abilities, metadata, namespaces, seccomp
from .kernel import checked, is_allowed, libc
from .seccomp import ALLOW, DENY, argument, rule

_LARGEST_FILE = 2**28
# The kernel counts a thread's whole stack as data, though little of it is ever used.
_ROOM_FOR_STACKS = 1024 * 8 * 2**20

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ = 0b1101  # execute, read a file, list a folder
_FILE_RIGHTS = 0b111 | 1 << 14 | 1 << 15
_MAKE_DEVICE = 1 << 6 | 1 << 11
_RIGHTS_FROM_VERSION = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}  # how many kinds of access Landlock knows
_GUARDS_LENGTH, _GUARDS_SIGNALS, _GUARDS_LOCAL_SOCKETS = 3, 6, 9  # versions of Landlock

# System call numbers on x86-64 and on arm64.
_NEVER = {
    "io_uring_setup": (425, 425),
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "unshare": (272, 97),
    "keyctl": (250, 219),
}
# System V's shared memory, semaphores and queues, and POSIX queues, are reached without opening a file.
_SHARED_OBJECTS = (
    *((29, 194), (30, 196), (31, 195)),
    *((64, 190), (65, 193), (66, 191), (220, 192)),
    *((68, 186), (69, 189), (70, 188), (71, 187)),
    *((240, 180), (241, 181)),
)
_NEW_GROUP = ((112, 157), (109, 154))
_SIGNALS = ((62, 129), (200, 130), (234, 131), (129, 138), (297, 240), (424, 424))
_TRUNCATE, _SOCKET, _SOCKETPAIR = (76, 45), (41, 198), (53, 199)
_SOCKET_KIND = 0xF  # the other bits are flags

# What a process in namespaces of its own may go on to do, and the files that this opens to it.
_EXTRAS = {
    abilities.LOOPBACK: (namespaces.own_network, [], []),
    abilities.PROCESS_FILES: (namespaces.own_process_files, ["/proc"], []),
    abilities.TERMINALS: (
        namespaces.own_terminals,
        [],
        [namespaces.TERMINALS, namespaces.NEW_TERMINAL, "/dev/tty"],
    ),
}


def find_abilities(writable: list[str]) -> list[str]:
    """Those that confined code can be given on this machine, found by trying."""
    if sys.platform != "linux":
        return [abilities.FILE_MODES, abilities.SHARED_MEMORY]
    found = [abilities.LOCAL_SOCKETS] if _guards_local_sockets() else []
    enter = functools.partial(namespaces.isolate, writable, memory=2**20)
    if any(folder.startswith(f"{namespaces.SHARED_MEMORY}/") for folder in writable) or not is_allowed(enter):
        return [*found, abilities.FILE_MODES] if is_allowed(metadata.hand_over) else found
    found += [ability for ability, (step, _, _) in _EXTRAS.items() if is_allowed(enter, step)]
    return [*found, abilities.PROCESS_GROUPS, abilities.SHARED_MEMORY, abilities.FILE_MODES]


def isolate(rules: dict[str, Any], supervisor: socket.socket) -> None:
    """Once for a run on Linux, before any of its processes is confined."""
    if abilities.PROCESS_GROUPS in rules["abilities"]:
        supervisor.close()  # or it would wait for the namespace's own processes to close it
        namespaces.isolate(rules["mounts"], rules["memory"])
        rules["write"].append(namespaces.SHARED_MEMORY)
        for ability, (step, read, write) in _EXTRAS.items():
            if ability in rules["abilities"]:
                step()
                rules["read"] += read
                rules["write"] += write
    elif abilities.FILE_MODES in rules["abilities"]:
        listener = metadata.hand_over()
        socket.send_fds(supervisor, [b"."], [listener])
        os.close(listener)
    else:
        metadata.forbid()


def confine(rules: dict[str, Any]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The host watches the memory that is really used. This only stops a sudden demand for far more.
    largest_data = rules["memory"] + _ROOM_FOR_STACKS
    for limit, size in ((resource.RLIMIT_FSIZE, _LARGEST_FILE), (resource.RLIMIT_DATA, largest_data)):
        with contextlib.suppress(ValueError, OSError):  # under a lower limit already, or on macOS
            resource.setrlimit(limit, (size, size))
    if not rules["confined"]:
        return
    if sys.platform == "darwin":
        _seatbelt(rules)
        return
    checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)), "dropping capabilities")
    version = _landlock_version()
    seccomp.install(_call_rules(rules["abilities"], version))
    _landlock([*rules["read"], "/proc/self"], rules["write"], version)


def _guards_local_sockets() -> bool:
    try:
        return _landlock_version() >= _GUARDS_LOCAL_SOCKETS
    except OSError:  # which `confine` will report
        return False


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


def _call_rules(given: list[str], landlock_version: int) -> list[list[seccomp.Step]]:
    """Denies what could reach outside, given what the namespaces and Landlock already guard."""
    denied = [*_NEVER.values(), *_SHARED_OBJECTS]
    if abilities.PROCESS_GROUPS not in given:
        denied += _NEW_GROUP
        denied += [_TRUNCATE] if landlock_version < _GUARDS_LENGTH else []
        denied += _SIGNALS if landlock_version < _GUARDS_SIGNALS else []
    local = argument(0, socket.AF_UNIX)
    # No datagrams, which could go to any named socket.
    streams = [
        [local, argument(1, kind, _SOCKET_KIND)] for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    ]
    sockets = [*streams] if abilities.LOCAL_SOCKETS in given else []
    if abilities.LOOPBACK in given:
        sockets += [[argument(0, socket.AF_INET)], [argument(0, socket.AF_INET6)]]
        sockets.append(
            [argument(0, socket.AF_NETLINK), argument(2, socket.NETLINK_ROUTE)]
        )  # lists interfaces
    return [
        *(rule(_SOCKET, ALLOW, *conditions) for conditions in sockets),
        *(rule(_SOCKETPAIR, ALLOW, *conditions) for conditions in streams),
        *(rule(call, DENY) for call in (*denied, _SOCKET, _SOCKETPAIR)),
    ]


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
