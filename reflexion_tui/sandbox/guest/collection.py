"""Running the test functions and classes that a test defines, as unittest and pytest would.

The task's interpreter need not have pytest, and a failure has to arrive as the exception that it was.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import types
from typing import Any, Callable, Iterator


class UnrunnableTest(Exception):
    """The test's fault, whatever the candidate does."""


def is_test_function(name: str) -> bool:
    return name.startswith("test") or name == "check"


class Collector:
    def __init__(self, module: dict[str, Any]) -> None:
        self._module = module
        self._started: set[str] = set()
        self._failures: list[BaseException] = []
        module["__watch__"] = self._watch

    def run(self, code: types.CodeType, entry_point: Any, last_line: int) -> None:
        """Runs a test's source, then each test that it defined and did not run. Raises the first failure."""
        self._started, self._failures = set(), []
        before = dict(self._module)
        self._run_script(code, last_line)
        defined = {name: each for name, each in self._module.items() if before.get(name) is not each}
        functions = {
            name: each
            for name, each in defined.items()
            if is_test_function(name) and isinstance(each, types.FunctionType) and name not in self._started
        }
        check = functions.pop("check", None)
        classes = [each for each in defined.values() if isinstance(each, type) and _test_names(each)]
        if functions or classes:
            _run_module(types.SimpleNamespace(**self._module), list(functions.values()), classes)
        if check and "check" not in self._started and check.__code__.co_argcount < 2:
            _finish(check(entry_point) if check.__code__.co_argcount else check())
        if self._failures:  # the source has called a test itself, and caught its failure
            raise self._failures[0]

    def _run_script(self, code: types.CodeType, last_line: int) -> None:
        for runner in {"unittest", "pytest"} & set(code.co_names):
            # Its own `main` would look for tests in the wrong place, and then exit.
            vars(importlib.import_module(runner))["main"] = lambda *_, **__: 0
        try:
            _finish(eval(code, self._module))
        except SystemExit as ending:
            script = ending.__traceback__ and ending.__traceback__.tb_next
            if ending.code or not script or script.tb_lineno < last_line:
                raise

    @contextlib.contextmanager
    def _watch(self, name: str) -> Iterator[None]:
        self._started.add(name)
        try:
            yield
        except BaseException as failure:
            self._failures.append(failure)
            raise


def _finish(result: Any) -> None:
    """Sees a test's body through, if calling it only made a coroutine, and heeds a `return False`."""
    if isinstance(result, types.CoroutineType):
        import asyncio

        result = asyncio.run(result)
    if isinstance(result, (types.GeneratorType, types.AsyncGeneratorType)):
        raise UnrunnableTest("a generator cannot be a test")
    if result is False:
        raise AssertionError("it returned False")


def _run_module(module: Any, functions: list[types.FunctionType], classes: list[type]) -> None:
    _call_hook(module, "setUpModule", "setup_module", about=module)
    for function in functions:
        for arguments in _cases(function):
            _call_hook(module, "setup_function", about=function)
            _finish(function(**arguments))
            _call_hook(module, "teardown_function", about=function)
    inherited = {base for each in classes for base in each.__mro__[1:]}
    for each in classes:
        if each not in inherited or each.__name__.startswith("Test") or _is_test_case(each):
            _run_class(each)  # any other is a mixin
    _call_hook(module, "tearDownModule", "teardown_module", about=module)


def _is_test_case(owner: type) -> bool:
    return any(base.__module__ == "unittest.case" for base in owner.__mro__)


def _run_class(owner: type) -> None:
    if _is_test_case(owner):
        _run_test_case(owner)
    else:
        _run_plain_class(owner)
    for inner in vars(owner).values():
        if isinstance(inner, type) and _test_names(inner):
            _run_class(inner)


def _test_names(owner: type) -> list[str]:
    """Its own tests, or those of the classes within it."""
    return [name for name in dir(owner) if name.lower().startswith("test") or name == "runTest"]


def _test_methods(owner: type) -> list[str]:
    members = ((name, getattr(owner, name)) for name in _test_names(owner))
    return [name for name, member in members if callable(member) and not isinstance(member, type)]


def _call_hook(owner: Any, *names: str, about: Any) -> None:
    """A hook may or may not take the thing that it prepares for."""
    import inspect

    for name in names:
        if hook := getattr(owner, name, None):
            _finish(hook(about) if inspect.signature(hook).parameters else hook())


def _cases(test: Callable[..., Any], owner: type | None = None) -> list[dict[str, Any]]:
    """The arguments for each call that `pytest.mark.parametrize` asks for; without it, one call with none."""
    marks = [mark for each in (test, owner) for mark in getattr(each, "pytestmark", ())]
    tables = [list(_rows(*mark.args, **mark.kwargs)) for mark in marks if mark.name == "parametrize"]
    if not all(tables):
        raise UnrunnableTest(f"{test.__name__} has no parameters to run with")
    return [{name: row[name] for row in rows for name in row} for rows in itertools.product(*tables)]


def _rows(argnames: Any, argvalues: Any, **_: Any) -> Iterator[dict[str, Any]]:
    is_text = isinstance(argnames, str)
    names = argnames.replace(",", " ").split() if is_text else argnames
    for row in argvalues:
        if type(row).__name__ == "ParameterSet":
            yield dict(zip(names, row.values))
        else:
            yield dict(zip(names, [row] if is_text and len(names) == 1 else row))


def _run_plain_class(owner: type) -> None:
    _call_hook(owner, "setup_class", about=owner)
    for name in _test_methods(owner):
        for arguments in _cases(getattr(owner, name), owner):
            instance = owner()
            method = getattr(instance, name)
            _call_hook(instance, "setup_method", about=method)
            _finish(method(**arguments))
            _call_hook(instance, "teardown_method", about=method)
    _call_hook(owner, "teardown_class", about=owner)


def _run_test_case(owner: Any) -> None:
    import unittest

    failures: list[BaseException] = []

    class Result(unittest.TestResult):
        def addError(self, test: Any, error: Any) -> None:
            failures.append(error[1])
            self.stop()

        addFailure = addExpectedFailure = addError  # type: ignore[assignment]

        def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
            if error:
                self.addError(test, error)

        def addSkip(self, test: Any, reason: str) -> None:
            failures.append(AssertionError("a skipped test is not a pass"))

    cases = []
    for name in _test_methods(owner):
        cases.append(case := owner(name))
        if not isinstance(case, unittest.IsolatedAsyncioTestCase):
            # unittest would take an `async def` for passed without awaiting it.
            method = getattr(case, name)
            setattr(case, name, functools.wraps(method)(lambda method=method: _finish(method())))
    unittest.TestSuite(cases).run(Result())
    if failures:
        raise failures[0]
