"""Reading Python, in prompts, tests and replies. Nothing here runs it."""

import ast
import builtins
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_tui.core.python_parsing import Function, names_used, parse


def bound_names(tree: ast.AST) -> set[str]:
    """Every name that is assigned, defined, imported or taken as an argument, in any scope."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.alias(asname=str(name)):
                names.add(name)
            case ast.AST(name=str(name)):  # type: ignore[misc]
                names.add(name.partition(".")[0])
    return names


def called_names(tests: Sequence[str]) -> list[str]:
    """Those that the tests do not define. In order, but built-in ones last, since `set(f(x))` tests `f`."""
    trees = [tree for test in tests if (tree := parse(test))]
    own = set().union(*map(bound_names, trees))
    calls = (node.func for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    names = [function.id for function in calls if isinstance(function, ast.Name) and function.id not in own]
    return sorted(dict.fromkeys(names), key=lambda name: hasattr(builtins, name))


def signature(function: Function) -> str:
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    keyword = "async def" if isinstance(function, ast.AsyncFunctionDef) else "def"
    return f"{keyword} {function.name}({ast.unparse(function.args)}){returns}:"


@dataclass(frozen=True)
class Stub:
    """A prompt that is itself Python: imports and helpers, then the function to complete."""

    source: str
    name: str
    preamble: str
    signature: str

    @classmethod
    def of(cls, prompt: str, entry_point: str) -> "Stub | None":
        source = textwrap.dedent(prompt).strip("\n")
        tree = parse(source) or parse(f"{source}\n    pass")
        last = tree.body[-1] if tree and tree.body else None
        if not isinstance(last, Function) or entry_point not in ("", last.name):
            return None
        start = min(node.lineno for node in (last, *last.decorator_list))
        return cls(source, last.name, "\n".join(source.split("\n")[: start - 1]).strip(), signature(last))


def split_check(test: str, entry_point: str) -> list[str]:
    """HumanEval's `check(candidate)` as separate tests, so that each gets its own verdict."""
    body = tree.body if (tree := parse(test)) else []
    check = next((node for node in body if isinstance(node, ast.FunctionDef) and node.name == "check"), None)
    if not check or not check.args.args or any(isinstance(node, ast.Return) for node in check.body):
        return [test]
    tests, pending = [], [node for node in body[: body.index(check)] if "METADATA" not in ast.unparse(node)]
    for statement in check.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id == check.args.args[0].arg:
                node.id = entry_point
        match statement:
            case ast.Assert(ast.Constant(value)) if value:
                continue
        pending.append(statement)
        asserts = any(isinstance(node, ast.Assert) for node in ast.walk(statement))
        if asserts and not isinstance(statement, Function):
            tests.append("\n".join(map(ast.unparse, pending)))
            pending = []
    # What follows `check` counts too, except for the lines that would call it.
    callers = {check.name}
    for statement in body[body.index(check) + 1 :]:
        if callers & names_used(statement):
            callers |= bound_names(statement)
        else:
            pending.append(statement)
    calls = [ast.unparse(node) for node in pending]
    return [*tests, "\n".join(calls)] if any(entry_point in call for call in calls) or not tests else tests
