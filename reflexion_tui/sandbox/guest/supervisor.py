"""A warm interpreter that forks one confined process group for each order on its input."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import site
import socket
import sys
import sysconfig
from typing import Any

from . import metadata
from .confine import confine, find_abilities, isolate
from .examiner import examine


def _enter(order: dict[str, Any], supervisor: socket.socket) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(order["input"], os.O_RDONLY), 0)
    os.dup2(os.open(order["output"], os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    os.dup2(os.open(order["errors"], os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    if order["confined"] and sys.platform == "linux":
        isolate(order, supervisor)
    supervisor.close()
    os.closerange(3, 256)
    os.chdir(order["folder"])
    os.environ.update(order["environment"])
    if "argv" in order:
        confine(order)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(order["argv"][0], order["argv"])
    order["read"] += [sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "lib")]
    order["read"] += [*site.getsitepackages(), *filter(lambda path: "-packages" in path, sys.path)]
    examine(order, order["job"], order["report"])


def _supervise(leader: int, wakeups: int, listeners: list[int], writable: list[str]) -> tuple[int, int]:
    """Answer the group's calls until the leader ends, or the host goes; then end the whole group.

    Gives the exit status, and the most bytes that any one process held.
    """
    while True:
        ready = select.select([sys.stdin.fileno(), wakeups, *listeners], [], [])[0]
        host_gone = sys.stdin.fileno() in ready
        ended, status, usage = os.wait4(leader, os.WNOHANG)
        if ended or host_gone:
            break
        if wakeups in ready:
            os.read(wakeups, 1024)
        else:
            metadata.answer(listeners[0], writable)
    with contextlib.suppress(OSError):
        if not ended:
            os.kill(leader, signal.SIGKILL)  # it may not have made its group yet
        os.killpg(leader, signal.SIGKILL)
    if host_gone:
        os._exit(0)
    return os.waitstatus_to_exitcode(status), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    wakeups, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    abilities = None
    for line in sys.stdin:
        order = json.loads(line)
        if abilities is None:
            abilities = find_abilities(order["mounts"])
        order["abilities"] = abilities
        ours, theirs = socket.socketpair()
        leader = os.fork()
        if leader == 0:
            try:
                ours.close()
                _enter(order, theirs)
            except BaseException as error:
                os.write(2, f"{error}\n".encode(errors="replace"))
                os._exit(126)
            os._exit(0)
        theirs.close()
        with contextlib.suppress(OSError):
            _tell([leader, abilities])
        with ours:
            listeners = socket.recv_fds(ours, 1, 1)[1]
        _tell(_supervise(leader, wakeups, listeners, order["write"]))
        for listener in listeners:
            os.close(listener)


def _tell(news: object) -> None:
    os.write(1, json.dumps(news).encode() + b"\n")
