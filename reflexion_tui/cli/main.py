"""The entry point: every failure ends here, as one line and an exit status."""

import argparse
import asyncio
import atexit
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Iterator

from reflexion_tui.cli import parser
from reflexion_tui.core.errors import Fault, ReflexionError, explain
from reflexion_tui.core.text import one_line
from reflexion_tui.debug import log, logging_to

INTERRUPTED = 130


def main(words: list[str] | None = None) -> int:
    # NumPy's idle threads would otherwise spin on the cores that the models need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    atexit.register(gc.freeze)  # a last search for garbage only delays the exit
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    with contextlib.ExitStack() as until_exit:
        return _run(sys.argv[1:] if words is None else words, until_exit)


def _run(words: list[str], until_exit: contextlib.ExitStack) -> int:
    args = argparse.Namespace()
    try:
        if os.name == "nt":
            raise Fault("Windows itself is not supported; run reflexion in WSL 2")
        args = parser.parse(words)
        if getattr(args, "debug", False):
            until_exit.enter_context(_debug_log())
            log.debug(f"started with {words}")
        if args.command == "completion":
            print(parser.completion_script(args.shell))
            return 0
        return asyncio.run(_dispatch(args))
    except (KeyboardInterrupt, asyncio.CancelledError):
        print(f"reflexion: interrupted{_how_to_go_on(args)}", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
    except Exception as error:
        log.error("the command failed", exc_info=True)
        print(f"reflexion: {one_line(explain(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, ReflexionError) else Fault.exit_status


def _how_to_go_on(args: argparse.Namespace) -> str:
    command, action = getattr(args, "command", ""), getattr(args, "action", "")
    if command in ("run", "compare") or action == "resume":
        return "; `reflexion runs resume` finishes a run"
    if command == "learn" or action in ("report", "pull") or getattr(args, "to", None):
        return "; the same command goes on where it stopped"
    return ""


@contextlib.contextmanager
def _debug_log() -> Iterator[None]:
    from reflexion_tui.config import Workspace  # not for --help, which must be instant

    path = Workspace.current().state / "debug.log"
    with logging_to(path):
        yield
    print(f"reflexion: the log is {path}", file=sys.stderr)


@contextlib.contextmanager
def lasting_imports() -> Iterator[None]:
    """Modules last as long as the process, so searching them for garbage only delays the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def _dispatch(args: argparse.Namespace) -> int:
    this = asyncio.current_task()
    assert this
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(ending, this.cancel)
    # A module a command, imported on demand: headless commands never load Textual.
    with lasting_imports():
        command = importlib.import_module(f"reflexion_tui.cli.{args.command}")
    status: int = await command.main(args)
    return status
