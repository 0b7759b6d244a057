"""The app on a real terminal: however it ends, it hands the terminal back and leaves no process."""

import os
import pty
import signal
import subprocess
import sys
import termios
import threading

import psutil
import pytest
from fakes import HANG, Script

pytestmark = pytest.mark.slow

LEAVE_FULL_SCREEN, SHOW_CURSOR = b"\x1b[?1049l", b"\x1b[?25h"


@pytest.mark.parametrize(
    ("reply", "awaited", "ending"),
    [
        (HANG, b"trial 1", b"q"),
        (HANG, b"trial 1", signal.SIGTERM),
        (HANG, b"trial 1", signal.SIGINT),
        (404, b"has no model", b"q"),
    ],
    ids=["quit", "terminated", "interrupted", "after a fault"],
)
def test_the_terminal_is_restored(server, reply, awaited, ending):
    server.script = Script(reply)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 140))
    modes, seen = termios.tcgetattr(theirs), b""
    command = [sys.executable, "-m", "reflexion_tui", "tasks.toml", "--model", "ollama:mock"]
    app = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    (watchdog := threading.Timer(60, app.kill)).start()
    try:
        while awaited not in seen:
            seen += os.read(ours, 2**16)
        children = psutil.Process(app.pid).children(recursive=True)
        os.write(ours, ending) if isinstance(ending, bytes) else app.send_signal(ending)
        with pytest.raises(OSError):  # every process has let go of the terminal
            while chunk := os.read(ours, 2**16):
                seen += chunk
        assert app.wait() in (0, 130) and b"Traceback" not in seen
        assert SHOW_CURSOR in seen.partition(LEAVE_FULL_SCREEN)[2]
        assert termios.tcgetattr(ours) == modes
        assert children and not psutil.wait_procs(children, timeout=10)[1]
    finally:
        watchdog.cancel()
        app.kill()
        os.close(ours)
