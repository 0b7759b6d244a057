"""A warm interpreter that forks one confined process group for each order on its input."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import site
import sys
import sysconfig
from typing import Any

from .confine import confine, isolate
from .examiner import examine
from .namespaces import can_isolate


def _enter(order: dict[str, Any]) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(order["input"], os.O_RDONLY), 0)
    os.dup2(os.open(order["output"], os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    os.dup2(os.open(order["errors"], os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.closerange(3, 256)
    if order["isolated"]:
        isolate(order)
    os.chdir(order["folder"])
    os.environ.update(order["environment"])
    if "argv" in order:
        confine(order)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(order["argv"][0], order["argv"])
    order["read"] += [sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "lib")]
    order["read"] += [*site.getsitepackages(), *filter(lambda path: "-packages" in path, sys.path)]
    examine(order, order["job"], order["report"])


def _supervise(leader: int, wakeups: int) -> int:
    """Wait for the leader, or for the host to go; then end the whole group."""
    while True:
        host_gone = sys.stdin in select.select([sys.stdin, wakeups], [], [])[0]
        ended, status = os.waitpid(leader, os.WNOHANG)
        if ended or host_gone:
            break
        os.read(wakeups, 1024)
    with contextlib.suppress(OSError):
        if not ended:
            os.kill(leader, signal.SIGKILL)  # it may not have made its group yet
        os.killpg(leader, signal.SIGKILL)
    if host_gone:
        os._exit(0)
    return os.waitstatus_to_exitcode(status)


def main() -> None:
    wakeups, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    isolates = None
    for line in sys.stdin:
        order = json.loads(line)
        if isolates is None:
            isolates = can_isolate(order["mounts"])
        order["isolated"] = isolates and order["confined"]
        leader = os.fork()
        if leader == 0:
            try:
                _enter(order)
            except BaseException as error:
                os.write(2, f"{error}\n".encode(errors="replace"))
                os._exit(126)
            os._exit(0)
        with contextlib.suppress(OSError):
            os.write(1, b"%d\n" % leader)
        os.write(1, b"%d\n" % _supervise(leader, wakeups))
