"""The report of one process: a line of JSON whenever something is learned about a test.

Each line is written at once, so that a process which is killed has said how far it came.
"""

from __future__ import annotations

import dis
import json
import os
import re
import sys
import time
from typing import Any

from .ending import IN_TEST
from .places import Places
from .tracer import Tracer
from .watch import Watch

_LONGEST_ERROR = 2000  # characters
# Tests replace these with mocks.
_dumps, _write, _now = json.dumps, os.write, time.monotonic


class Recorder:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.places = Places(settings["root"], settings["test_pattern"])
        self.watch = Watch(self.places, settings["patience"], self._seen)
        self._tracer = Tracer(self.places) if settings["traced"] else None
        self.test: Any = None  # the runner's object for the test that is running
        self._result: dict[str, Any] = {}
        self._started = 0.0
        self._denial, self._changed = re.compile(settings["denial_pattern"]), settings["changed"]
        self._set_aside = set(settings["set_aside"])
        with open(settings["must_run"]) as names:
            self._must_run = set(json.load(names))
        self._only = set(settings["only"])
        self._scratch = settings["root"] + os.sep
        self._reads: set[str] = set()
        path = os.path.join(settings["reports"], f"{time.time_ns()}-{os.getpid()}.jsonl")
        self._report = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        if settings["notes_reads"] and hasattr(sys, "addaudithook"):
            sys.addaudithook(self._note_read)

    def is_wanted(self, name: str) -> bool:
        return not self._only or name in self._only

    def start(self, test: object, name: str, paths: list[str]) -> None:
        """`paths` are the files that hold the test."""
        files = sorted(set(filter(None, map(self.places.name_of, paths))))
        self.places.test_files.update(files)
        self.test, self._started = test, _now()
        self._result = {"name": name, "status": "running", "files": files}
        self._say(self._result)
        os.environ[IN_TEST] = "1"
        self.watch.start()
        if self._tracer:
            self._tracer.start()

    def fail(self, cause: BaseException | None, **more: Any) -> None:
        if self._result["status"] != "failed":
            self._result.update({"status": "failed", **self._described(cause), **more})
            self._say(self._result)

    def skip(self, error: BaseException | None) -> None:
        if self._result["status"] != "failed" and not self._result.get("forced"):
            self._result.update(status="skipped", forced=self.comes_from_code(error))

    def pass_despite_skips(self) -> None:
        """A test that went on to pass has skipped only subtests."""
        if self._result["status"] == "skipped" and not (self._result["forced"] or self._result.get("denial")):
            self._result["status"] = "running"

    def denial(self, name: str, error: BaseException | None, text: str = "") -> str:
        """What the sandbox refused, if that is why this test failed and it may be set aside."""
        if name in self._must_run:
            return ""
        for _ in range(5):  # libraries raise their own exception while they handle the first
            if error is None:
                break
            places = self.places.of_error(error)
            if name not in self._set_aside and any(place["file"] in self._changed for place in places):
                return ""
            if isinstance(error, OSError) and not _is_raised_by_hand(error):
                text = self._described(error)["error"].replace(self._scratch, "")
                break
            is_wrapper = error.__cause__ or _is_raised_by_hand(error)
            error = (error.__cause__ or error.__context__) if is_wrapper else None
        found = self._denial.search(text)
        return found[0] if found else ""

    def set_aside(self, denial: str) -> None:
        if self._result["status"] != "failed":
            self._result.update(status="skipped", forced=False, denial=denial)

    def stop_tracing(self) -> None:
        if self._tracer:
            self._result["visits"] = self._tracer.stop()

    def finish(self, completed: bool) -> None:
        """A test that the runner did not see to its end stays `running`."""
        self.watch.stop()
        self.stop_tracing()
        os.environ.pop(IN_TEST, None)
        if completed and self._result["status"] == "running":
            self._result.update(status="passed", places=[])
        self._say({**self._result, "seconds": _now() - self._started})
        self.test = None

    def loading(
        self,
        name: str,
        status: str,
        error: BaseException | None,
        paths: list[str],
        output: str = "",
        denial: str = "",
    ) -> None:
        """A whole file or class that failed or was skipped, before any of its tests began."""
        files = list(filter(None, map(self.places.name_of, paths)))
        self.places.test_files.update(files)
        result = {"name": name, "status": status, "files": files, "loading": True, "output": output[-4000:]}
        forced = self.comes_from_code(error) and not denial
        self._say({**result, "forced": forced, "denial": denial, **self._described(error)})

    def comes_from_code(self, error: BaseException | None) -> bool:
        for _ in range(5):  # runners raise their own exception while they handle the first
            if error is None:
                return False
            if any(map(self.places.is_under_test, self.places.of_error(error))):
                return True
            error = error.__context__
        return False

    def _described(self, error: BaseException | None) -> dict[str, Any]:
        if error is None:
            return {}
        try:
            message = str(error)[:_LONGEST_ERROR]
        except Exception:
            message = ""
        text = f"{type(error).__name__}: {message}" if message else type(error).__name__
        return {"error": text, "places": _ends(self.places.of_error(error))}

    def _seen(self, stack: list[dict[str, Any]], hangs: bool) -> None:
        if hangs:
            self.fail(None, hangs=True, places=_ends(stack))
        elif self._result["status"] == "running":
            self._result["places"] = _ends(stack)
            self._say(self._result)

    def _note_read(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
            return
        name = self.places.name_of(os.fsdecode(arguments[0]))
        if not name or name in self._reads or name.endswith((".py", ".pyc")):
            return
        self._reads.add(name)
        stack = self.places.of_stack(sys._getframe())
        if stack:
            self._say({"read": name, "by": stack[-1]["file"]})

    def _say(self, record: dict[str, Any]) -> None:
        _write(self._report, (_dumps(record) + "\n").encode())


def _is_raised_by_hand(error: BaseException) -> bool:
    """By a `raise` statement, and not by a system call."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return bool(trace and dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS")


def _ends(places: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return places[:1] + places[1:][-1:]


def _for_this_process() -> Recorder | None:
    """None in a process that a test has started: the tests that it runs are that test's own affair."""
    settings = os.environ.get("REFLEXION_PROBE")
    return Recorder(json.loads(settings)) if settings and IN_TEST not in os.environ else None


RECORDER = _for_this_process()
