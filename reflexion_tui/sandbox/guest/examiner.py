"""Runs Python tests against a candidate that lives in another process and never sees them."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import json
import os
import sys
import time
import types
from typing import Any, Callable

from .channel import CANDIDATE_FILE, Channel, Gone
from .confine import confine

_LONGEST_VALUE = 2000
_ALIASES = {("np", "numpy"), ("pd", "pandas")}


def examine(rules: dict[str, Any], job_file: str, report_file: str) -> None:
    to_candidate, to_examiner = os.pipe(), os.pipe()
    # Forked before the job is read, so that no expected value is ever in the candidate's memory.
    if os.fork() == 0:
        try:
            os.close(to_candidate[1])
            os.close(to_examiner[0])
            confine(rules)
            Channel(to_candidate[0], to_examiner[1], {"load": _load, "get": _get}).listen()
        finally:
            os._exit(0)
    os.close(to_candidate[0])
    os.close(to_examiner[1])
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    with open(report_file, "w", buffering=1) as report:
        confine(rules)
        examiner = Examiner(Channel(to_examiner[0], to_candidate[1], {}), job)
        examiner.run(lambda line: report.write(json.dumps(line) + "\n"))


def _load(code: str) -> dict[str, str]:
    """The candidate's names; a module's comes with that of the module."""
    # A worker process that is started afresh has to import the code.
    with open(os.path.join(os.environ["HOME"], CANDIDATE_FILE), "w", errors="replace") as file:
        file.write(code)
    sys.path.append(os.environ["HOME"])
    module = sys.modules["solution"] = types.ModuleType("solution")
    module.__file__ = file.name
    exec(compile(code, CANDIDATE_FILE, "exec", dont_inherit=True), vars(module))
    names = vars(module).items()
    return {name: value.__name__ if isinstance(value, types.ModuleType) else "" for name, value in names}


def _get(name: str) -> Any:
    return getattr(sys.modules["solution"], name)


def _show(value: Any) -> str:
    try:
        return repr(value)[:_LONGEST_VALUE]
    except Exception:
        return f"a {type(value).__name__}"


class _KeepSides(ast.NodeTransformer):
    """Makes `assert a == b` remember both sides."""

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        def kept(side: str, value: ast.expr) -> ast.expr:
            arguments = [ast.Constant(side), value, ast.Constant(ast.unparse(value))]
            return ast.Call(ast.Name("__keep__", ast.Load()), arguments, [])

        test = node.test
        if isinstance(test, ast.Compare) and [type(each) for each in test.ops] in ([ast.Eq], [ast.Is]):
            calls = [
                any(isinstance(part, ast.Call) for part in ast.walk(side))
                for side in (test.left, *test.comparators)
            ]
            left, right = ("expected", "got") if calls == [False, True] else ("got", "expected")
            test.left, test.comparators[0] = kept(left, test.left), kept(right, test.comparators[0])
        else:
            node.test = kept("claim", test)
        return node


class Examiner:
    def __init__(self, channel: Channel, job: dict[str, Any]) -> None:
        self._channel, self._job = channel, job
        self._sides: dict[str, tuple[Any, str]] = {}
        self._names: dict[str, Any] = {"__name__": "tests", "__keep__": self._keep}

    def run(self, report: Callable[[dict[str, Any]], object]) -> None:
        loaded = self._attempt(self._bind, self._job["seconds"] * 3)  # imports can be slow
        report(loaded)
        for test in self._job["tests"] if loaded["passed"] else ():
            report(self._attempt(lambda test=test: self._execute(test), self._job["seconds"]))  # type: ignore[misc]
            if self._channel.broken:
                break

    def _keep(self, side: str, value: Any, source: str) -> Any:
        if side in self._sides or side == "claim" or "claim" in self._sides:
            self._sides.clear()
        self._sides[side] = (value, source)
        return value

    def _bind(self) -> None:
        entry, setup = self._job["entry_point"], self._job["setup"]
        offered = self._channel.ask("load", self._job["code"])
        if entry and entry not in offered:
            raise NameError(f"the code does not define {entry}")
        nodes = [node for source in (setup, *self._job["tests"]) for node in ast.walk(ast.parse(source))]
        for name in {node.id for node in nodes if isinstance(node, ast.Name)} & offered.keys():
            if name in ("math", offered[name]) or (name, offered[name]) in _ALIASES:
                # Our own copy, since tests lean on math.isclose and the like.
                self._names[name] = importlib.import_module(offered[name] if name in ("np", "pd") else name)
            elif not hasattr(builtins, name):
                self._names[name] = self._channel.ask("get", name)
        bound = {entry: self._channel.ask("get", entry)} if entry else {}
        self._names.update(bound)
        exec(compile(setup, "setup", "exec", dont_inherit=True), self._names)
        self._names.update(bound)

    def _execute(self, test: str) -> None:
        tree = ast.parse(test)
        called = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        tree = ast.fix_missing_locations(_KeepSides().visit(tree))
        exec(compile(tree, "test", "exec", dont_inherit=True, optimize=0), self._names)
        # A test function that nothing calls would pass by never running.
        for name in defined:
            if name not in called and name.startswith("test"):
                self._names[name]()
            elif name not in called and name == "check":
                self._names[name](self._names[self._job["entry_point"]])

    def _attempt(self, action: Callable[[], None], seconds: float) -> dict[str, Any]:
        channel = self._channel
        channel.deadline, channel.last_call, asked = time.monotonic() + seconds, None, channel.questions
        self._sides.clear()
        result: dict[str, Any] = {"passed": False}
        try:
            action()
            result["passed"] = not channel.broken
        except BaseException as error:  # pytest fails a test with one that is no Exception
            line = getattr(error, "candidate_line", None)
            if line is not None or not (isinstance(error, AssertionError) and self._sides):
                self._sides.clear()
                result.update(raised=type(error).__name__, message=str(error)[:500], line=line or 0)
        result["touched"] = channel.questions > asked
        with contextlib.suppress(Gone):
            for side, (value, source) in self._sides.items():
                result[side], result[f"{side}_source"] = _show(value), source
            if channel.last_call:
                function, args, keywords = channel.last_call
                result["function"] = next(
                    (name for name, each in self._names.items() if each is function), ""
                )
                result["args"] = [
                    *map(_show, args),
                    *(f"{key}={_show(each)}" for key, each in keywords.items()),
                ]
        return {**result, "stopped": channel.broken}
