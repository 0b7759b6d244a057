"""Filters on system calls. A filter is a list of steps in the kernel's little language, BPF."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
from typing import Optional, Sequence

from .kernel import checked, libc

Call = tuple[Optional[int], Optional[int]]  # its number on x86-64, and on arm64
Step = tuple[int, int, int, int]

ALLOW, DENY, UNSUPPORTED, ASK = 0x7FFF0000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOTSUP, 0x7FC00000
WITH_LISTENER = 8

_MACHINE = os.uname().machine
_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_SECCOMP = (317, 277)
_LOAD, _EQUAL, _AT_LEAST, _AND, _ANSWER = 0x20, 0x15, 0x35, 0x54, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # places in the record of a call
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_OTHER_ABI = 0x40000000
_ALL_BITS = 0xFFFFFFFF


def number_of(call: Call) -> int | None:
    if _MACHINE not in _AUDIT_ARCH:
        raise OSError(f"no system call filter is written for {_MACHINE}")
    return call[list(_AUDIT_ARCH).index(_MACHINE)]


def rule(call: Call, answer: int, *conditions: Sequence[Step]) -> list[Step]:
    """Answers a call that meets every condition. Any other goes on to the next rule."""
    number = number_of(call)
    if number is None:
        return []
    steps = [(_ANSWER, 0, 0, answer)]
    for *loading, (_, _, _, value) in reversed([_holds(_NUMBER, number), *conditions]):
        steps = [*loading, (_EQUAL, 0, len(steps), value), *steps]
    return steps


def argument(place: int, value: int, mask: int = _ALL_BITS) -> list[Step]:
    """A condition for `rule`."""
    load, compare = _holds(_ARGUMENTS + 8 * place, value)
    return [load, (_AND, 0, 0, mask), compare]


def _holds(offset: int, value: int) -> list[Step]:
    return [(_LOAD, 0, 0, offset), (_EQUAL, 0, 0, value)]


def install(rules: Sequence[Sequence[Step]], flags: int = 0) -> int:
    """For good. The first rule that fits decides, and a call that none fits is allowed."""
    seccomp, deny = number_of(_SECCOMP), (_ANSWER, 0, 0, DENY)
    program = [(_LOAD, 0, 0, _ARCHITECTURE), (_EQUAL, 1, 0, _AUDIT_ARCH[_MACHINE]), deny]
    program += [(_LOAD, 0, 0, _NUMBER), (_AT_LEAST, 0, 1, _OTHER_ABI), deny]
    program += [*(step for steps in rules for step in steps), (_ANSWER, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    checked(libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0), "no_new_privs")
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return checked(libc.syscall(seccomp, _SET_FILTER, flags, header), "seccomp")
