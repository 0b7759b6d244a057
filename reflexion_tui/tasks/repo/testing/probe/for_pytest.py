"""The plugin for pytest, which finds it by an entry point."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .recorder import RECORDER


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if RECORDER and not RECORDER.test:
        items[:] = [item for item in items if RECORDER.is_wanted(item.nodeid)]


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_protocol(item: Any) -> Generator[None, Any, None]:
    if not RECORDER or RECORDER.test:
        yield
        return
    # A doctest's file is code, and an inherited test stands in another file than the one that runs it.
    code = getattr(getattr(item, "function", None), "__code__", None)
    is_doctest = type(item).__name__ == "DoctestItem" and _path(item).endswith(".py")
    paths = [] if is_doctest else [_path(item)]
    if code and code.co_name == getattr(item, "originalname", None):
        paths.append(code.co_filename)
    RECORDER.start(item, item.nodeid, paths)
    outcome = yield
    RECORDER.finish(completed=outcome.excinfo is None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    if RECORDER and RECORDER.test is item and (call.excinfo or call.when == "call"):
        RECORDER.stop_tracing()  # the report calls `__repr__` on the code's objects
    outcome = yield
    if not RECORDER or RECORDER.test is not item or outcome.excinfo:
        return
    report, error = outcome.get_result(), call.excinfo.value if call.excinfo else None
    denial = RECORDER.denial(item.nodeid, error) if report.failed else ""
    if denial:
        RECORDER.set_aside(denial)
        _skip(report, item, denial)
    elif report.failed and (error is None or "DocTest" in type(error).__name__):
        RECORDER.fail(None, error=" ".join(str(report.longrepr).split())[-300:])
    elif report.failed:
        RECORDER.fail(error)
    elif report.skipped:
        RECORDER.skip(None if item.get_closest_marker("xfail") else error)
    elif report.when == "call":
        RECORDER.pass_despite_skips()


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    outcome = yield
    if not RECORDER or RECORDER.test or outcome.excinfo or outcome.get_result().passed:
        return
    report = outcome.get_result()
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    error = excinfo.value if excinfo else None
    if isinstance(error, collector.CollectError):
        error = error.__cause__ or error
    paths = [_path(collector)] if type(collector).__name__ == "Module" else []
    denial = RECORDER.denial(report.nodeid, error) if report.failed else ""
    if denial:
        _skip(report, collector, denial)
    RECORDER.loading(report.nodeid, report.outcome, error, paths, denial=denial)


def pytest_unconfigure() -> None:
    if RECORDER:
        RECORDER.watch.end_soon()


def _skip(report: Any, node: Any, reason: str) -> None:
    """So that pytest goes on, and the command after it too."""
    report.outcome, report.longrepr = "skipped", (_path(node), 0, reason)


def _path(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)
