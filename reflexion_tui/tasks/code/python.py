"""Python: the tests run in one confined process, and the candidate in another."""

import ast
import builtins
import re
from collections.abc import Sequence
from typing import Any

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.python_parsing import names_used, parse
from reflexion_tui.core.text import one_line, shorten, without_addresses
from reflexion_tui.core.trial import Check
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.tasks.code.diagnosis import RAISE
from reflexion_tui.tasks.code.dialect import LONGEST_SHOWN, NOT_RUN
from reflexion_tui.tasks.code.python_reply import extract
from reflexion_tui.tasks.code.python_source import Stub, called_names
from reflexion_tui.tasks.code.task import CodeTask

# A model copies out a long docstring before it writes any code, unless the function has one already.
_SHORT_DOCSTRING = '\n    """As specified above."""'
_WORTH_SKIPPING = 200
_REFUSAL = re.compile(r"\[Errno (?:1|13|30|101|-3)\] |out of pty devices")


class Python:
    name = "python"
    assertion = "assert"

    def __init__(self, task: CodeTask, sandbox: Sandbox) -> None:
        self._task, self._sandbox = task, sandbox
        self._stub = Stub.of(task.prompt, task.entry_point)
        named = (name for name in called_names(task.tests or task.hidden_tests) if name in task.prompt)
        self.entry_point = task.entry_point or (self._stub.name if self._stub else next(named, ""))
        self.opening = self._stub.signature if self._stub else ""
        if self._stub and len(self._stub.source) - len(self._stub.preamble) > _WORTH_SKIPPING:
            self.opening += _SHORT_DOCSTRING

    def extract(self, reply: str) -> str:
        return extract(
            reply.replace(_SHORT_DOCSTRING, ""), self.entry_point, self._stub, self._task.tested_words
        )

    def example(self, call: str, value: str) -> str:
        return f"assert {call} == {value}" if value else f"assert {call}"

    async def usable(self, tests: Sequence[str]) -> list[str]:
        return [test for test in tests if is_self_contained(test, self.entry_point)]

    async def check(self, code: str, tests: Sequence[str]) -> list[Check]:
        # The prompt's helpers are the tests' own: a candidate cannot redefine them to agree with itself.
        setup = f"{self._stub.preamble if self._stub else ''}\n{self._task.setup}"
        loaded, *reports = await self._sandbox.examine(code, self.entry_point, setup, tests)
        if not loaded["passed"]:
            self._blame_task(loaded, setup + self._task.prompt)
            await self._blame_sandbox(loaded, setup)
            return _failed(tests, f"The code {_mishap(loaded, code)}")
        if all(report["passed"] and not report["touched"] for report in reports):
            raise Fault(f"the tests of {self._task.id} never use the code, so nothing could fail them")
        checks = []
        for test, report in zip(tests, reports, strict=False):
            self._blame_task(report, test + self._task.prompt)
            await self._blame_sandbox(report, test)
            checks.append(await self._with_denial_named(_check(test, report, code), report))
        return checks + _failed(tests[len(checks) :], NOT_RUN)

    async def _blame_sandbox(self, report: dict[str, Any], test: str) -> None:
        """No solution could pass a test whose own lines are refused something."""
        if report.get("line") or not _REFUSAL.search(report.get("message", "")) or report.get("objection"):
            return
        denied = ", ".join(["the network", "your files", *await self._sandbox.lacks()])
        raise Fault(
            f"the sandbox does not let `{_name(test)}` of {self._task.id} run: "
            f"{one_line(report['message'])}; a test cannot use {denied}"
        )

    async def _with_denial_named(self, check: Check, report: dict[str, Any]) -> Check:
        lacks = await self._sandbox.lacks() if _REFUSAL.search(report.get("message", "")) else ()
        note = f" (on this machine the sandbox denies code {', '.join(lacks)})"
        return check.but(detail=check.detail + note) if lacks else check

    def _blame_task(self, report: dict[str, Any], source: str) -> None:
        """A test that cannot run, or that imports a missing module, is not the model's mistake."""
        if report.get("raised") == "UnrunnableTest" and not report.get("line"):
            raise Fault(f"a test of {self._task.id} cannot be run: {report['message']}; correct it")
        module = report.get("message", "").partition("'")[2].rstrip("'")
        if report.get("raised") == "ModuleNotFoundError" and any(
            f"{word} {module}" in source for word in ("import", "from")
        ):
            raise Fault(
                f"{self._task.id} needs the module {module}; set sandbox.python to an interpreter that has it"
            )


def is_self_contained(test: str, entry_point: str) -> bool:
    """One assertion about the function, with no name that nothing defines."""
    match _statements(test):
        case [ast.Assert() as claim] if not isinstance(claim.test, ast.Tuple):
            names = names_used(claim) - {"math"}
            unknown = {name for name in names if name == entry_point or not hasattr(builtins, name)}
            return unknown == {entry_point} if entry_point else len(unknown) == 1
    return False


def _statements(test: str) -> list[ast.stmt]:
    return tree.body if (tree := parse(test)) else []


def _name(test: str) -> str:
    return shorten(one_line(test).removeprefix("assert "), LONGEST_SHOWN)


def _failed(tests: Sequence[str], detail: str) -> list[Check]:
    return [Check(name=_name(test), passed=False, detail=detail) for test in tests]


def _mishap(report: dict[str, Any], code: str) -> str:
    if report["stopped"]:
        return f"{report['stopped']}."
    lines = code.split("\n")
    where = f" at `{lines[report['line'] - 1].strip()}`" if 0 < report.get("line", 0) <= len(lines) else ""
    return (
        f"raised {report.get('raised')}{': ' * bool(report.get('message'))}{report.get('message', '')}{where}"
    )


def _stated_expectation(test: str) -> str:
    """Read from the source, since a call that raises never reaches the other side of `==`."""
    match _statements(test):
        case [*_, ast.Assert(ast.Compare(ast.Call(), [ast.Eq() | ast.Is()], [expected]))]:
            return ast.unparse(expected)
    return ""


def _stated_exception(test: str) -> str:
    """What a test that is one `try`, or one `with raises(…)`, wants to be raised."""
    for statement in _statements(test):
        match statement:
            case ast.Try(handlers=[ast.ExceptHandler(type=ast.Name(id=name), body=body), *_]):
                objects = any(isinstance(each, ast.Assert | ast.Raise) for each in body)
                return "" if objects else name
            case ast.With(items=[ast.withitem(ast.Call(helper, [ast.Name(id=name)], []))]):
                return name if "raises" in ast.unparse(helper).lower() else ""
    return ""


def _check(test: str, report: dict[str, Any], code: str) -> Check:
    inputs, function = tuple(report.get("args", ())), report.get("function")
    source = report.get("got_source", "")
    direct = bool(function) and (not source or (source.startswith(f"{function}(") and source.endswith(")")))
    call = shorten(f"{function}({', '.join(inputs)})" if direct else source or _name(test), LONGEST_SHOWN)
    got = without_addresses(report.get("got", ""))
    expected = without_addresses(report.get("expected") or _stated_expectation(test))
    wanted = f"; expected {shorten(expected, LONGEST_SHOWN)}" if expected else ""
    if direct and not (expected or report["stopped"]) and (exception := _stated_exception(test)):
        expected, wanted = f"{RAISE}{exception}", f"; expected it to raise {exception}"
    if report["passed"]:
        detail = ""
    elif expected.startswith(RAISE) and not report.get("line"):
        detail = f"{call} raised nothing{wanted}"
    elif report.get("objection"):
        detail = f"The test failed: {report['objection']}" + f" (the last call was {call})" * direct
    elif report["stopped"] or "raised" in report:
        detail = f"{call} {_mishap(report, code).rstrip('.')}{wanted}"
    elif got:
        detail = f"{call} returned {shorten(got, LONGEST_SHOWN)}{wanted}"
    else:
        detail = f"This is false: {shorten(report.get('claim_source', test), LONGEST_SHOWN)}"
        detail += f" (the last call was {call})" if direct and call not in detail else ""
    if not direct:
        call, inputs, got, expected = "", (), "", ""
    return Check(
        name=_name(test),
        passed=report["passed"],
        detail=without_addresses(detail),
        call=call,
        inputs=inputs,
        got=got,
        expected=expected,
    )
