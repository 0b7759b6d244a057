"""A view of the machine for one process group alone, where Linux lets an ordinary user make one.

Landlock decides what may be opened. It cannot tell our files in /dev/shm from other programs', and does not
guard a file's mode or times. A private /dev/shm, and read-only mounts for all the rest, make both safe.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys

from .kernel import checked, libc

SHARED_MEMORY = "/dev/shm"
# It may hold a token, and Cargo's git library stops if it cannot read it. So it is shown empty.
_GIT_SETTINGS = "/etc/gitconfig"

_NEW_MOUNTS, _NEW_USER, _NEW_PROCESSES = 0x20000, 0x10000000, 0x20000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1


def can_isolate(writable: list[str]) -> bool:
    """Tried in a child, since a process that is refused half way cannot go back."""
    if sys.platform != "linux" or any(folder.startswith(f"{SHARED_MEMORY}/") for folder in writable):
        return False
    child = os.fork()
    if child == 0:
        try:
            isolate(writable, memory=2**20)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def isolate(writable: list[str], memory: int) -> None:
    """Leave only the `writable` folders and an empty /dev/shm, of up to `memory` bytes, open to change."""
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(_NEW_USER | _NEW_MOUNTS), "a user namespace")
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


def hide_other_processes() -> None:
    """After `isolate`. Returns in a descendant, whose exit status becomes this process's."""
    checked(libc.unshare(_NEW_PROCESSES), "a process namespace")
    # Twice, because the first process of a namespace ignores signals and must adopt its orphans.
    for _ in range(2):
        child = os.fork()
        while child:
            ended, status = os.wait()
            if ended == child:
                code = os.waitstatus_to_exitcode(status)
                os._exit(code if code >= 0 else 128 - code)


def _mount(source: str, target: str, flags: int = 0, kind: bytes = b"", options: bytes = b"") -> None:
    checked(
        libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options), "mount"
    )


def _change_mounts(beneath: str, add: int = 0, remove: int = 0) -> None:
    change = struct.pack("QQQQ", add, remove, 0, 0)
    size = ctypes.c_size_t(len(change))
    checked(libc.syscall(_MOUNT_SETATTR, _AT_CWD, os.fsencode(beneath), _AT_RECURSIVE, change, size), "mount")
