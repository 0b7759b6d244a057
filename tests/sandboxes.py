"""The sandbox as it is on other machines."""

import ctypes
import sys

import pytest
from toolchains import succeeds

from reflexion_tui.sandbox import supervisor

LANDLOCK = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) if sys.platform == "linux" else 0
with_namespaces = pytest.mark.skipif(not succeeds("unshare", "-Urm", "true"), reason="no user namespaces")
with_all_namespaces = pytest.mark.skipif(
    not succeeds("unshare", "-Urnpf", "--mount-proc", "true"), reason="no private network and /proc"
)
with_local_sockets = pytest.mark.skipif(LANDLOCK < 9, reason="this Landlock does not guard local sockets")


def pretend(monkeypatch, statement):
    """Runs a statement in the supervisor before it starts work."""
    monkeypatch.setattr(supervisor, "_BOOT", supervisor._BOOT.replace("main()", f"{statement}; main()"))


def refuse(monkeypatch, module, function):
    pretend(monkeypatch, f"sys.modules['guest.{module}'].{function} = lambda *_, **__: 1 / 0")


def without_namespaces(monkeypatch):
    refuse(monkeypatch, "namespaces", "isolate")
