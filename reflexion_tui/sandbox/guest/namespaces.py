"""A view of the machine for one process group alone, where Linux lets an ordinary user make one.

Landlock decides what may be opened. It cannot tell our files in /dev/shm, /dev/pts and /proc from other
programs', nor our loopback servers from theirs, and does not guard a file's mode or times. Private ones, and
read-only mounts for all the rest, make these safe.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
import struct

from .kernel import checked, libc

SHARED_MEMORY, TERMINALS, NEW_TERMINAL = "/dev/shm", "/dev/pts", "/dev/ptmx"
# It may hold a token, and Cargo's git library stops if it cannot read it. So it is shown empty.
_GIT_SETTINGS = "/etc/gitconfig"

_NEW_MOUNTS, _NEW_USER, _NEW_PROCESSES = 0x20000, 0x10000000, 0x20000000
_NEW_NETWORK, _NEW_HOST_NAME = 0x40000000, 0x4000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_READ_ONLY_AND_INERT = 0b1111  # no set-user-id, devices or programs
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1


def isolate(writable: list[str], memory: int) -> None:
    """Leave only the `writable` folders and an empty /dev/shm, of up to `memory` bytes, open to change.

    Returns in a descendant that sees no other program's processes. Its exit status becomes this process's.
    """
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(_NEW_USER | _NEW_MOUNTS | _NEW_PROCESSES), "a user namespace")
    identity = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, line in identity.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(line)
    _mount("none", "/", flags=_RECURSIVE | _PRIVATE)
    if os.path.exists(_GIT_SETTINGS):
        _mount(os.devnull, _GIT_SETTINGS, flags=_BIND)
    _change_mounts("/", add=_READ_ONLY)
    for folder in writable:
        _mount(folder, folder, flags=_BIND)
        _change_mounts(folder, remove=_READ_ONLY)
    _mount("tmpfs", SHARED_MEMORY, kind=b"tmpfs", options=b"size=%d" % memory)
    # Twice, because the first process of a namespace ignores signals and must adopt its orphans.
    for _ in range(2):
        child = os.fork()
        while child:
            ended, status = os.wait()
            if ended == child:
                code = os.waitstatus_to_exitcode(status)
                os._exit(code if code >= 0 else 128 - code)
    os.setsid()  # which tells the host that the two above are not the code's


def own_network() -> None:
    """Loopback alone, with none of the machine's servers on it."""
    checked(libc.unshare(_NEW_NETWORK | _NEW_HOST_NAME), "a network namespace")
    socket.sethostname("localhost")  # the machine's name may stand for an address that is not here
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def own_process_files() -> None:
    _mount("proc", "/proc", flags=_READ_ONLY_AND_INERT, kind=b"proc")


def own_terminals() -> None:
    _mount("devpts", TERMINALS, kind=b"devpts", options=b"newinstance,ptmxmode=0666")
    _mount(f"{TERMINALS}/ptmx", NEW_TERMINAL, flags=_BIND)


def _mount(source: str, target: str, flags: int = 0, kind: bytes = b"", options: bytes = b"") -> None:
    checked(
        libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options), "mount"
    )


def _change_mounts(beneath: str, add: int = 0, remove: int = 0) -> None:
    change = struct.pack("QQQQ", add, remove, 0, 0)
    size = ctypes.c_size_t(len(change))
    checked(libc.syscall(_MOUNT_SETATTR, _AT_CWD, os.fsencode(beneath), _AT_RECURSIVE, change, size), "mount")
