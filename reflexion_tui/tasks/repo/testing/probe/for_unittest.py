"""unittest has no plugins, so its test case and its result are wrapped."""

from __future__ import annotations

import functools
import sys
import unittest
from collections.abc import Callable
from typing import Any

from .recorder import RECORDER, Recorder

__unittest = True  # unittest leaves this module's frames out of its tracebacks


def install() -> None:
    if not RECORDER:
        return
    unittest.TestCase.run = _recorded(RECORDER, unittest.TestCase.run)  # type: ignore[method-assign]
    listeners: dict[str, Callable[..., None]] = {
        "addError": _failed,
        "addFailure": _failed,
        "addSubTest": _subtest_ended,
        "addUnexpectedSuccess": _passed_unexpectedly,
        "addSkip": _skipped,
        "addExpectedFailure": _failed_as_expected,
    }
    for name, listener in listeners.items():
        method = getattr(unittest.TestResult, name)
        setattr(unittest.TestResult, name, _heard(method, functools.partial(listener, RECORDER)))
    for name in ("addError", "addSubTest"):
        setattr(unittest.TestResult, name, _unless_denied(RECORDER, getattr(unittest.TestResult, name)))
    watch = RECORDER.watch
    unittest.TestResult.stopTestRun = lambda self: watch.end_soon()  # type: ignore[method-assign]


def _recorded(recorder: Recorder, run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def recorded_run(test: Any, result: Any = None) -> Any:
        # pytest brings a result of its own kind, and a test may run further tests inside it.
        if recorder.test or _is_stand_in(test) or not isinstance(result, unittest.TestResult):
            return run(test, result)
        if not recorder.is_wanted(test.id()):
            return result
        recorder.start(test, test.id(), _paths(test))
        completed = False
        try:
            result = run(test, result)
            completed = True
            return result
        finally:
            recorder.finish(completed)

    return recorded_run


def _heard(method: Callable[..., None], listener: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def heard_method(result: Any, *arguments: Any, **keywords: Any) -> None:
        listener(*arguments, *keywords.values())
        method(result, *arguments, **keywords)

    return heard_method


def _unless_denied(recorder: Recorder, method: Callable[..., None]) -> Callable[..., None]:
    """A test that the sandbox stopped is no error to unittest, so that the command goes on."""

    @functools.wraps(method)
    def unless_denied(result: Any, test: Any, *arguments: Any, **keywords: Any) -> None:
        error, name = ([*arguments, *keywords.values()][-1] or (None, None))[1], _loading_name(test)
        is_own = recorder.test is test or recorder.test is None
        in_words = str(error).strip().rpartition("\n")[2] if _is_stand_in(test) else ""
        denial = recorder.denial(name, error, in_words) if is_own else ""
        if not denial:
            method(result, test, *arguments, **keywords)
        elif recorder.test:
            recorder.set_aside(denial)
        else:
            recorder.loading(name, "skipped", None, [], denial=denial)

    return unless_denied


def _is_stand_in(test: Any) -> bool:
    """The loader makes one for a module that it could not import."""
    return type(test).__module__ == "unittest.loader"


def _loading_name(test: Any) -> str:
    return str(test._testMethodName if _is_stand_in(test) else test.id())


def _paths(test: Any) -> list[str]:
    module = sys.modules.get(type(test).__module__)
    code = getattr(getattr(test, test._testMethodName, None), "__code__", None)
    inherited = [code.co_filename] if code and code.co_name == test._testMethodName else []
    return [getattr(module, "__file__", None) or "<none>", *inherited]


def _failed(recorder: Recorder, test: Any, error: Any) -> None:
    if recorder.test is test:
        recorder.fail(error[1])
    elif recorder.test is None:
        # The loader's error holds the real one, as a traceback in words.
        cause = None if _is_stand_in(test) else error[1]
        recorder.loading(_loading_name(test), "failed", cause, [], "" if cause else str(error[1]))


def _subtest_ended(recorder: Recorder, test: Any, subtest: Any, error: Any) -> None:
    if error:
        _failed(recorder, test, error)


def _passed_unexpectedly(recorder: Recorder, test: Any) -> None:
    if recorder.test is test:
        recorder.fail(AssertionError("it is marked as an expected failure, and passed"))


def _failed_as_expected(recorder: Recorder, test: Any, error: Any) -> None:
    if recorder.test is test:
        recorder.skip(None)


def _skipped(recorder: Recorder, test: Any, reason: Any) -> None:
    error = sys.exc_info()[1]
    is_forced_subtest = getattr(test, "test_case", test) is recorder.test and recorder.comes_from_code(error)
    if recorder.test is test or is_forced_subtest:
        recorder.skip(error)
    elif recorder.test is None:
        recorder.loading(_loading_name(test), "skipped", error, [])
