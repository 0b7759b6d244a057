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
from .collection import Collector, is_test_function
from .confine import confine

_LONGEST_VALUE = 2000
_ALIASES = {("np", "numpy"), ("pd", "pandas")}


def examine(rules: dict[str, Any], job_file: str, report_file: str) -> None:
    to_candidate, to_examiner = os.pipe(), os.pipe()
    # Forked before the job is read, so that no expected value is ever in the candidate's memory.
    candidate = os.fork()
    if candidate == 0:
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
        channel = Channel(to_examiner[0], to_candidate[1], {})
        Examiner(channel, job).run(lambda line: report.write(json.dumps(line) + "\n"))
    if not channel.broken:  # the supervisor learns how much memory a process used only if it is waited for
        channel.dismiss()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(candidate, 0)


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


class _Instrument(ast.NodeTransformer):
    """Makes each assertion remember its sides, and each test function report how it went."""

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        test = node.test
        if isinstance(test, ast.Compare) and [type(each) for each in test.ops] in ([ast.Eq], [ast.Is]):
            test.left, test.comparators[0] = _kept_sides(test.left, test.comparators[0])
        else:
            node.test = _kept("claim", test)
        return node

    def visit_Call(self, node: ast.Call) -> ast.Call:
        plain_arguments = [each for each in node.args[:2] if not isinstance(each, ast.Starred)]
        if getattr(node.func, "attr", "") == "assertEqual" and len(plain_arguments) == 2:
            node.args[:2] = _kept_sides(*plain_arguments)
        return node

    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.generic_visit(node)
        for each in node.body:
            if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef)) and is_test_function(each.name):
                watch = ast.Call(ast.Name("__watch__", ast.Load()), [ast.Constant(each.name)], [])
                each.body = [ast.With([ast.withitem(watch)], each.body)]
        return node


def _kept(side: str, value: ast.expr) -> ast.expr:
    arguments = [ast.Constant(side), value, ast.Constant(ast.unparse(value))]
    return ast.Call(ast.Name("__keep__", ast.Load()), arguments, [])


def _kept_sides(left: ast.expr, right: ast.expr) -> list[ast.expr]:
    calls = [any(isinstance(part, ast.Call) for part in ast.walk(side)) for side in (left, right)]
    names = ("expected", "got") if calls == [False, True] else ("got", "expected")
    return [_kept(names[0], left), _kept(names[1], right)]


def _is_asynchronous(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.Await) or getattr(node, "id", "") == "asyncio" for node in ast.walk(tree))


class Examiner:
    def __init__(self, channel: Channel, job: dict[str, Any]) -> None:
        self._channel, self._job = channel, job
        self._sides: dict[str, tuple[Any, str]] = {}
        self._names: dict[str, Any] = {"__name__": "__main__", "__keep__": self._keep}
        self._collector = Collector(self._names)
        self._questions_when_kept = 0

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
        self._questions_when_kept = self._channel.questions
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
        self._channel.subjects = list(self._names.values())
        exec(compile(setup, "setup", "exec", dont_inherit=True), self._names)
        self._names.update(bound)

    def _execute(self, test: str) -> None:
        tree = ast.parse(test)
        self._channel.awaits = _is_asynchronous(tree)
        tree = ast.fix_missing_locations(_Instrument().visit(tree))
        code = compile(tree, "test", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True, optimize=0)
        self._collector.run(code, self._names.get(self._job["entry_point"]), last_line=tree.body[-1].lineno)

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
            is_assertion = line is None and isinstance(error, AssertionError)
            if not (is_assertion and self._sides and self._questions_when_kept == channel.questions):
                self._sides.clear()
                result.update(raised=type(error).__name__, message=str(error)[:500], line=line or 0)
                result["objection"] = result["message"].strip() if is_assertion else ""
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
