"""Keeping changes of a file's mode, times and owner to the scratch folders, where no mount can.

Landlock does not guard them, and a linker cannot do without them. So the kernel hands each such call to the
supervisor, which opens the file itself, sees where it lies, and changes the very file that it looked at.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import select
import struct
from typing import Any, NamedTuple

from . import seccomp
from .kernel import libc

_RECEIVE, _IS_WAITING, _SEND = 0xC0502100, 0x80082102, 0xC0182101
_REQUEST = struct.Struct("QIIiIQ6Q")
_AT_CWD, _NO_FOLLOW = -100, 0x100
_LONGEST_PATH = 4096
_UNCHANGED = 0xFFFFFFFF

# Each call's arguments. `file` is an open file, or the folder at which `path` starts.
_CALLS: dict[seccomp.Call, str] = {
    (90, None): "path mode",  # chmod
    (91, 52): "file mode",  # fchmod
    (268, 53): "file path mode",  # fchmodat
    (452, 452): "file path mode flags",  # fchmodat2
    (92, None): "path user group",  # chown
    (93, 55): "file user group",  # fchown
    (94, None): "link user group",  # lchown
    (260, 54): "file path user group flags",  # fchownat
    (132, None): "path seconds",  # utime
    (235, None): "path microseconds",  # utimes
    (261, None): "file path microseconds",  # futimesat
    (280, 88): "file path nanoseconds flags",  # utimensat
}
# Setting and removing extended attributes, and file_setattr. Programs do without, as on many a file system.
_ATTRIBUTES = (
    (188, 5),
    (189, 6),
    (190, 7),
    (197, 14),
    (198, 15),
    (199, 16),
    (463, 463),
    (466, 466),
    (469, 469),
)
_IOCTL = (16, 29)
# What chattr and fsverity ask for: flags, extended flags, two forms of the generation number, and sealing.
_ATTRIBUTE_REQUESTS = (0x40086602, 0x401C5820, 0x40087602, 0x40086604, 0x40806685)


def hand_over() -> int:
    """From now on this process and its children wait for `answer`. Returns the listener to give it."""
    return seccomp.install(_rules(seccomp.ASK), seccomp.WITH_LISTENER)


def forbid() -> None:
    """For a machine on which some other program is the one listener that the kernel allows."""
    seccomp.install(_rules(seccomp.DENY))


def _rules(answer: int) -> list[list[seccomp.Step]]:
    return [
        *(seccomp.rule(call, answer) for call in _CALLS),
        *(seccomp.rule(call, seccomp.UNSUPPORTED) for call in _ATTRIBUTES),
        *(
            seccomp.rule(_IOCTL, seccomp.UNSUPPORTED, seccomp.argument(1, each))
            for each in _ATTRIBUTE_REQUESTS
        ),
    ]


class _Caller(NamedTuple):
    pid: int
    arguments: dict[str, int]

    def read(self, name: str, size: int) -> bytes:
        """What an argument points at."""
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, self.arguments[name])

    def open_target(self) -> int:
        """The file that the call names, as the caller would find it."""
        name = "link" if "link" in self.arguments else "path"
        path = self.read(name, _LONGEST_PATH).partition(b"\0")[0] if self.arguments.get(name) else b""
        file = ctypes.c_int(self.arguments.get("file", _AT_CWD)).value
        if not path and "file" not in self.arguments:
            raise FileNotFoundError(errno.ENOENT, "")
        home = b"/proc/%d/" % self.pid
        start = home + (b"cwd" if file == _AT_CWD else b"fd/%d" % file)
        if not path:
            return os.open(start, os.O_PATH)
        if path.startswith(b"/proc/self/"):  # how the C library names an open file
            path = home + path[len(b"/proc/self/") :]
        follows = name == "path" and not self.arguments.get("flags", 0) & _NO_FOLLOW
        return os.open(os.path.join(start, path), os.O_PATH | (0 if follows else os.O_NOFOLLOW))

    def times(self) -> bytes | None:
        """As utimensat takes them. None means now."""
        if self.arguments.get("seconds"):
            return struct.pack("q8xq8x", *struct.unpack("qq", self.read("seconds", 16)))
        if self.arguments.get("microseconds"):
            parts = struct.unpack("4q", self.read("microseconds", 32))
            return struct.pack("4q", parts[0], parts[1] * 1000, parts[2], parts[3] * 1000)
        return struct.pack("32s", self.read("nanoseconds", 32)) if self.arguments.get("nanoseconds") else None


def answer(listener: int, writable: list[str]) -> None:
    """Does or refuses one waiting call."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    if not any(events & select.POLLIN for _, events in waiting.poll(0)):
        return  # the last process has ended, and older kernels would wait for ever
    request = ctypes.create_string_buffer(_REQUEST.size)
    if _control(listener, _RECEIVE, request):
        return  # the caller has been interrupted
    ticket, pid, _, number, _, _, *values = _REQUEST.unpack(request.raw)
    names = next(names for call, names in _CALLS.items() if seccomp.number_of(call) == number)
    caller, failure = _Caller(pid, dict(zip(names.split(), values))), 0
    try:
        with contextlib.ExitStack() as opened:
            target = caller.open_target()
            opened.callback(os.close, target)
            if _control(listener, _IS_WAITING, struct.pack("Q", ticket)):
                return  # and its pid may be another's by now
            _change(f"/proc/self/fd/{target}", caller, writable)
    except (OSError, OverflowError, struct.error) as error:
        failure = getattr(error, "errno", None) or errno.EINVAL
    _control(listener, _SEND, struct.pack("QqiI", ticket, 0, -failure, 0))


def _change(target: str, caller: _Caller, writable: list[str]) -> None:
    place, arguments = os.readlink(target) + "/", caller.arguments
    refusal = PermissionError(errno.EPERM, "")
    if not any(place.startswith(f"{folder}/") for folder in writable if os.path.isdir(folder)):
        raise refusal
    if "mode" in arguments:
        os.chmod(target, arguments["mode"] & 0o7777)
    elif "user" in arguments:
        # The supervisor may be root, and the caller has no right to give a file away.
        for name, own in (("user", os.geteuid()), ("group", os.getegid())):
            if arguments[name] & _UNCHANGED not in (own, _UNCHANGED):
                raise refusal
    elif libc.utimensat(_AT_CWD, os.fsencode(target), caller.times(), 0):
        raise OSError(ctypes.get_errno(), "")


def _control(listener: int, request: int, record: Any) -> int:
    return int(libc.ioctl(listener, ctypes.c_ulong(request), record))
