"""Reading Python, in prompts, tests and replies. Nothing here runs it."""

import ast
import builtins
import collections
import functools
import itertools
import re
import sys
import textwrap
import typing
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_tui.tasks.fences import blocks

Function = ast.FunctionDef | ast.AsyncFunctionDef
_COMMON_NAMES = {
    name: module.__name__
    for module in (typing, itertools, functools, collections)
    for name in getattr(module, "__all__", dir(module))
}
_MAX_TRAILING_LINES = 40


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def called_names(tests: Sequence[str]) -> list[str]:
    """In order, but with built-in names last, since `set(f(x))` tests `f`."""
    nodes = (node for test in tests if (tree := parse(test)) for node in ast.walk(tree))
    names = [node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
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


def extract(reply: str, entry_point: str, stub: Stub | None) -> str:
    """A whole module, from a reply that may hold prose, several blocks, examples, or only a body."""
    name = re.escape(entry_point) or r"\w+"
    defines = re.compile(rf"(?m)^((async def|def|class) {name}\b|{name} = )")
    codes = [block.code for block in blocks(reply)]
    whole = [
        textwrap.dedent(code)
        for code in codes
        if defines.search(code) or defines.match(textwrap.dedent(code).strip())
    ]
    if whole:
        code = _runnable(next((each for each in reversed(whole) if parse(each)), whole[-1]))
        helpers = [
            _runnable(each)
            for each in codes
            if not defines.search(textwrap.dedent(each)) and _only_defines(each)
        ]
        code = "\n\n".join(
            filter(None, [stub.preamble if stub and stub.preamble not in code else "", *helpers, code])
        )
    elif stub and not re.search(r"(?m)^def ", codes[0]):
        body = codes[0].strip("\n")
        body = body if body[:1].isspace() else textwrap.indent(body, "    ")
        code = _runnable(f"{stub.source}\n{body}")
    else:
        code = _runnable(codes[0])
    futures = re.findall(r"(?m)^from __future__ .*\n", code)
    return (
        "".join(futures)
        + _missing_imports(code)
        + re.sub(r"(?m)^from __future__ .*\n", "", code).strip("\n")
        + "\n"
    )


def _only_defines(code: str) -> bool:
    tree = parse(code)
    return bool(
        tree
        and all(isinstance(node, Function | ast.ClassDef | ast.Import | ast.ImportFrom) for node in tree.body)
    )


def _runnable(code: str) -> str:
    """Without the prose around it or the examples after it. A syntax error within it stays, as feedback."""
    lines = code.split("\n")
    if not parse(code):
        starts = (
            n for n, line in enumerate(lines) if re.match(r"(def|class|import|from|async) |@|\w+ = ", line)
        )
        lines = lines[next(starts, 0) :]
        margins = [n for n, line in enumerate(lines) if n and re.match(r"(?!def |class )[^\s)\]}]", line)]
        ends = (
            end
            for end in [len(lines), *reversed(margins[-_MAX_TRAILING_LINES:])]
            if parse("\n".join(lines[:end]))
        )
        lines = lines[: next(ends, len(lines))]
    tree = parse("\n".join(lines))
    for node in reversed(tree.body if tree else []):
        if node.col_offset == 0 and re.match(
            r"print\(|assert\b|if __name__|\w+ = .*\binput\(", lines[node.lineno - 1]
        ):
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).rstrip()


def _missing_imports(code: str) -> str:
    """A reply that opens at `def` has had no place for its imports."""
    nodes = list(ast.walk(parse(code) or ast.Pass()))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    bound |= {getattr(node, field, None) or "" for node in nodes for field in ("name", "asname", "arg")}
    dotted = {
        node.value.id
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    if "*" in bound:
        return ""
    lines = [
        f"import {name}" if name in sys.stdlib_module_names else f"from {_COMMON_NAMES[name]} import {name}"
        for name in sorted(read - bound - set(dir(builtins)))
        if name in _COMMON_NAMES or name in dotted & sys.stdlib_module_names
    ]
    return "\n".join([*lines, "\n"]) if lines else ""


def split_check(test: str, entry_point: str) -> list[str]:
    """HumanEval's `check(candidate)` as separate tests, so that each gets its own verdict."""
    body = tree.body if (tree := parse(test)) else []
    check = next((node for node in body if isinstance(node, ast.FunctionDef) and node.name == "check"), None)
    if not check or not check.args.args or any(isinstance(node, ast.Return) for node in check.body):
        return [test]
    tests, pending = [], [node for node in body[: body.index(check)] if "METADATA" not in ast.unparse(node)]
    for statement in check.body:
        uses = [
            node
            for node in ast.walk(statement)
            if isinstance(node, ast.Name) and node.id == check.args.args[0].arg
        ]
        for use in uses:
            use.id = entry_point
        if (
            isinstance(statement, ast.Assert)
            and isinstance(statement.test, ast.Constant)
            and statement.test.value
        ):
            continue
        pending.append(statement)
        if any(isinstance(node, ast.Assert) for node in ast.walk(statement)) and not isinstance(
            statement, Function
        ):
            tests.append("\n".join(map(ast.unparse, pending)))
            pending = []
    calls = [ast.unparse(node) for node in pending]
    return [*tests, "\n".join(calls)] if any(entry_point in call for call in calls) or not tests else tests
