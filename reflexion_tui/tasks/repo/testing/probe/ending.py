"""Witnessing how this process ends, since an exit status of 0 does not show that a check ran to its end.

After an end that cannot be witnessed, such as the C library's `exit`, the report holds only a beginning.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
from types import CodeType
from typing import Any

from .places import Places

IN_TEST = "REFLEXION_PROBE_IN_TEST"
_NESTED = "REFLEXION_PROBE_NESTED"
# Tests replace these with mocks.
_dumps, _open, _write, _close, _exit, _getpid = json.dumps, os.open, os.write, os.close, os._exit, os.getpid


class Witness:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._places = Places(settings["root"], settings["test_pattern"])
        self._pid, self._is_nested = _getpid(), _NESTED in os.environ
        self._report = os.path.join(settings["reports"], f"{self._pid}-{os.urandom(4).hex()}.ending")
        self._program = self._script = ""
        self._has_begun = False
        self._exit_through: list[str] | None = None  # None while the program runs

    def install(self) -> None:
        os.environ[_NESTED] = "1"
        os._exit = self._exit_at_once  # type: ignore[assignment]
        atexit.register(self._end)  # the first to be registered is the last to run

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "exec" and isinstance(arguments[0], CodeType):
                self._hear_code(arguments[0], is_main=not (self._program or sys._getframe().f_back))
            elif event == "cpython.run_module":
                self._run_module(arguments[0])
            elif event == "os.exec":
                self._hear_exit(0)

        hear.__cantrace__ = True  # type: ignore[attr-defined]
        sys.addaudithook(hear)

    def _hear_code(self, code: CodeType, is_main: bool) -> None:
        if is_main:
            self._script = self._places.name_of(code.co_filename)
            self._program = self._script or os.path.basename(sys.argv[0] or "-")
            self._run(exec, code, vars(sys.modules["__main__"]))
        elif self._program and not self._has_begun and self._places.name_of(code.co_filename):
            self._has_begun = True
            self._say("began")

    def _run_module(self, name: str) -> None:
        import runpy

        stems = [os.path.join(folder, *name.split(".")) for folder in sys.path]
        paths = (stem + ending for stem in stems for ending in (".py", f"{os.sep}__main__.py"))
        self._script = self._places.name_of(next(filter(os.path.isfile, paths), "<none>"))
        self._program = self._script or name
        self._run(runpy._run_module_as_main, name, name != "__main__")  # type: ignore[attr-defined]

    def _run(self, main: Any, *arguments: Any) -> None:
        """In the interpreter's stead, which would tell nobody where a SystemExit came from."""
        try:
            try:
                main(*arguments)
            except Exception as error:
                trace = error.__traceback__ and error.__traceback__.tb_next  # without our own frame
                sys.excepthook(type(error), error.with_traceback(trace), trace)
                raise SystemExit(1) from None
            raise SystemExit
        except SystemExit as end:
            self._exit_through = self._through(end.code, self._places.of_error(end))
            raise

    def _through(self, status: object, stack: list[dict[str, Any]]) -> list[str]:
        """The files whose code brought about a successful exit, unless it is the script's own."""
        succeeds = status is None or (isinstance(status, int) and status % 256 == 0)
        files = [place["file"] for place in stack]
        return files if succeeds and files[-1:] != [self._script] else []

    def _exit_at_once(self, status: int) -> None:
        self._hear_exit(status)
        _exit(status)

    def _hear_exit(self, status: int) -> None:
        caller = sys._getframe(1).f_back
        stack = self._places.of_stack(caller)
        if stack or (caller and threading.current_thread() is threading.main_thread()):
            self._exit_through = self._through(status, stack)
            self._end()

    def _end(self) -> None:
        if self._exit_through is not None:
            self._say("ended", through=self._exit_through)

    def _say(self, event: str, **more: Any) -> None:
        if _getpid() == self._pid:  # a fork is its parent's affair
            names = {"program": self._program, "script": self._script, "nested": self._is_nested}
            report = _open(self._report, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            _write(report, (_dumps({"language": "python", **names, event: True, **more}) + "\n").encode())
            _close(report)


def install() -> None:
    """Not in a process that a test has started, which that test judges. Python 3.7 has no audit hooks."""
    settings = os.environ.get("REFLEXION_PROBE")
    if settings and IN_TEST not in os.environ and hasattr(sys, "addaudithook"):
        Witness(json.loads(settings)).install()
