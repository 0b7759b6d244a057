"""Finding a lesson about a function's input: the model writes first lines for it, and the sandbox tests them.

A line either converts an argument, or returns early for an empty one.
"""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.python_parsing import UNKNOWN, literal, names_used, parse
from reflexion_tui.core.trial import Check, Trial
from reflexion_tui.tasks.code.remedies.candidates import INSTRUCTIONS, Search

_GUARD = "if"
_MOST_TESTS_SHOWN = 4
_LONGEST_ATTEMPT = 1200  # characters; a longer one seldom lacks only its first line
_LONGEST_LINE = 160


@dataclass(frozen=True)
class FailedFunction:
    """An attempt, with tests whose calls and right results are known."""

    module: ast.Module
    function: ast.FunctionDef
    checks: Sequence[Check]  # the failed ones first

    @classmethod
    def of(cls, trial: Trial) -> Self | None:
        """None if no first line could explain the failure."""
        checks = sorted(trial.verdict.checks, key=lambda check: check.passed)
        known = [each for each in checks if _is_known(each)]
        module = parse(trial.trajectory.answer)
        if not (known and module) or any(not each.passed and each not in known for each in checks):
            return None
        name = known[0].call.partition("(")[0]
        functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == name]
        if not functions:
            return None
        failed = cls(module, functions[-1], known)
        try:
            is_short = len(ast.unparse(module)) <= _LONGEST_ATTEMPT
        except RecursionError:
            return None
        return failed if is_short and failed.beginnings() else None

    @property
    def parameters(self) -> list[str]:
        return [each.arg for each in self.function.args.args]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def body(self) -> list[ast.stmt]:
        """Without the docstring, which states the task and so speaks against the missing line."""
        statements = self.function.body
        return statements[1:] if ast.get_docstring(self.function) and statements[1:] else statements

    def source(self) -> str:
        return ast.unparse(self._beginning_with([]))

    def with_first_line(self, line: ast.stmt) -> str:
        changed = self._beginning_with([line])
        return "\n".join(ast.unparse(changed if node is self.function else node) for node in self.module.body)

    def beginnings(self) -> list[str]:
        """How the line may begin."""
        wanted = {check.expected for check in self.failures}
        has_an_exception = len(wanted) == 1 and len(self.failures) < len(self.checks)
        guards = [_GUARD] if has_an_exception and self.parameters else []
        # Another input seldom makes a function return another type.
        if all(map(_returned_another_type, self.failures)):
            return guards
        return [*guards, *(f"{name} =" for name in self.parameters)]

    def _beginning_with(self, lines: list[ast.stmt]) -> ast.FunctionDef:
        changed = copy.copy(self.function)
        changed.body = [*lines, *self.body]
        return changed


def first_line_search(failed: FailedFunction) -> Search:
    """For a line with which the attempt passes every test."""
    beginnings = failed.beginnings()

    def request(number: int) -> PromptSpec:
        return _request(failed, beginnings[number % len(beginnings)])

    def read(reply: str) -> tuple[str, str]:
        line = _first_line_in(reply, failed)
        return (_lesson(line, failed), failed.with_first_line(line)) if line else ("", "")

    assertions = [f"assert {check.call} == {check.expected}" for check in failed.checks]
    return Search("first line", request, read, failed.function.name, assertions, likeliest=len(beginnings))


def _request(failed: FailedFunction, beginning: str) -> PromptSpec:
    tests = "\n".join(f">>> {each.call}\n{each.expected}" for each in failed.checks[:_MOST_TESTS_SHOWN][::-1])
    source = failed.source()
    signature = source.partition(":\n")[0]
    old_first_word = ast.unparse(failed.body[0]).split()[0]
    return PromptSpec(
        INSTRUCTIONS,
        f"{source}\n\nThis function must give these results:\n{tests}\n"
        "Add the line that it lacks at its start.",
        prefill=f"```python\n{signature}:\n    {beginning}",
        closing=f"\n    {old_first_word}" if beginning == _GUARD else "\n",
        max_tokens=96,
    )


def _first_line_in(reply: str, failed: FailedFunction) -> ast.stmt | None:
    """The reply may stop anywhere after that line, so the shortest start of it that parses is read."""
    lines = reply[max(reply.find(f"def {failed.function.name}("), 0) :].splitlines()
    for length in range(1, len(lines) + 1):
        module = parse("\n".join(lines[:length]))
        match module.body if module else None:
            case [ast.FunctionDef(body=[*_, ast.Assign() | ast.If() as line])]:
                return line
    return None


def _lesson(line: ast.stmt, failed: FailedFunction) -> str:
    """Empty for a line that is about the tests, and not about inputs in general."""
    match line:
        case ast.If(test=test, body=[ast.Return() as early], orelse=[]) if _names_only_empty_values(test):
            text, about = f"if {ast.unparse(test)}: {ast.unparse(early)}", test
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in names_used(value):
            if _spells_a_test(value, failed.failures):
                return ""
            text, about = ast.unparse(line), value
        case _:
            return ""
    used = [name for name in failed.parameters if name in names_used(about)]
    if not used or "`" in text or len(text) > _LONGEST_LINE:
        return ""
    # The tasks that share the lesson may name their arguments otherwise.
    if len(failed.parameters) == 1:
        return f"The function must begin with `{text}`, where `{used[0]}` is its argument."
    places = (f"`{name}` is its argument {failed.parameters.index(name) + 1}" for name in used)
    return f"The function must begin with `{text}`, where {' and '.join(places)}."


def _names_only_empty_values(condition: ast.expr) -> bool:
    """Any other value could single one test out."""
    return not any(node.value for node in ast.walk(condition) if isinstance(node, ast.Constant))


def _spells_a_test(expression: ast.expr, failures: Sequence[Check]) -> bool:
    spelled = {ast.unparse(node) for node in ast.walk(expression) if isinstance(node, ast.expr)}
    values = (value for check in failures for value in (*check.inputs, check.expected))
    return any(value in spelled and literal(value) for value in values)


def _is_known(check: Check) -> bool:
    values = (*check.inputs, check.expected)
    return bool(parse(check.call) and check.call) and all(literal(each) is not UNKNOWN for each in values)


def _returned_another_type(check: Check) -> bool:
    got, expected = literal(check.got), literal(check.expected)
    are_numbers = {type(got), type(expected)} <= {int, float}
    return got is not UNKNOWN and type(got) is not type(expected) and not are_numbers
