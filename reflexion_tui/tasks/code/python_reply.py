"""Taking a Python module from a reply."""

import ast
import builtins
import collections
import functools
import itertools
import re
import sys
import textwrap
import typing
from dataclasses import replace

from reflexion_tui.core.python_parsing import parse
from reflexion_tui.tasks.code.extraction import Names, Sought, Statement, joined, solution
from reflexion_tui.tasks.code.python_source import Stub, bound_names
from reflexion_tui.tasks.syntax import PYTHON, Piece, top_level, words

_COMMON_NAMES = {
    name: module.__name__
    for module in (typing, itertools, functools, collections)
    for name in getattr(module, "__all__", dir(module))
}
_BUILT_IN = frozenset(dir(builtins))
_DISPLAYS = {"print", "input", "exit", "quit", "__name__"}
_RETURNS = re.compile(r"(?m)^[ \t]*+(?:return|yield)\b")
_DEFINITION = re.compile(r"(?m)^(?:async def|def|class) (\w+)")


def extract(reply: str, entry_point: str, stub: Stub | None, tested: Names = frozenset()) -> str:
    """A whole module, from a reply that may hold prose, several blocks, examples, or only a body."""
    reader = _PythonReader(stub)
    statements = solution(reply, reader, Sought(entry_point, tested))
    if stub and stub.preamble not in joined(statements):
        statements = [*reader.statements(f"{stub.preamble}\n\n\n"), *statements]
    is_future = re.compile(r"(?m)^from __future__ ").search
    futures = "".join(joined([each]) for each in statements if is_future(each.text))
    code = joined(each for each in statements if not is_future(each.text))
    return futures + _missing_imports(code) + code


class _PythonReader:
    syntax = PYTHON

    def __init__(self, stub: Stub | None) -> None:
        self._stub = stub

    def statements(self, code: str) -> list[Statement]:
        statements = [_statement(piece) for piece in top_level(code, PYTHON)]
        actions = (each for each in statements if not (each.is_definition or each.is_broken))
        if self._stub and any(_RETURNS.search(each.text) for each in actions):
            # A function's body, whose variables may share the function's name.
            return [each if each.is_definition else replace(each, defines=frozenset()) for each in statements]
        return statements

    def completed(self, body: str) -> str:
        body = body.strip("\n")
        if not self._stub or (_DEFINITION.search(body) and not body[:1].isspace()):
            return body
        return f"{self._stub.source}\n{body if body[:1].isspace() else textwrap.indent(body, '    ')}"


def _statement(piece: Piece) -> Statement:
    tree = parse(piece.text)
    if not tree or (tree.body and all(map(_is_prose, tree.body))):
        # A broken definition is still the solution, and its error is the feedback.
        names = frozenset(_DEFINITION.findall(piece.mask) or re.findall(r"(?m)^(\w+) = ", piece.mask))
        return Statement(piece.text, names, words(piece.mask), is_definition=bool(names), is_broken=True)
    nodes = list(ast.walk(tree))
    read = frozenset(
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    )
    match tree.body:
        case [ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() as definition]:
            shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
            return Statement(
                piece.text,
                defines=frozenset([definition.name]),
                uses=read - (bound_names(tree) - shared) - _BUILT_IN,
                is_definition=True,
                is_placeholder=all(map(_is_filler, definition.body)),
            )
        case [ast.Assign(value=ast.Lambda(), targets=[ast.Name(id=name)])]:
            return Statement(
                piece.text, frozenset([name]), read - bound_names(tree) - _BUILT_IN, is_definition=True
            )
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    is_import = any(isinstance(node, ast.Import | ast.ImportFrom) for node in tree.body)
    return Statement(
        piece.text,
        defines=frozenset(bound_names(tree)),
        uses=read,
        calls=frozenset(function.id for function in called if isinstance(function, ast.Name)),
        is_display=_is_display(tree, read),
        is_placeholder=is_import,
    )


def _is_display(tree: ast.Module, read: Names) -> bool:
    match tree.body:
        case [ast.Expr(ast.Call(ast.Attribute(attr="main" | "testmod" | "exit")))]:
            return True
    return bool(read & _DISPLAYS) or any(isinstance(node, ast.Assert) for node in ast.walk(tree))


def _is_prose(node: ast.stmt) -> bool:
    """Words that happen to parse, such as `That is all` or `Output: 3`."""
    match node:
        case ast.Expr(value=value):
            return not any(isinstance(part, ast.Call) for part in ast.walk(value))
        case ast.AnnAssign(value=None):
            return True
    return False


def _is_filler(node: ast.stmt) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Raise(ast.Name(id=name) | ast.Call(ast.Name(id=name))):
            return name == "NotImplementedError"
    return False


def _missing_imports(code: str) -> str:
    """A reply that opens at `def` has had no place for its imports."""
    tree = parse(code)
    if not tree or "*" in (bound := bound_names(tree)):
        return ""
    nodes = list(ast.walk(tree))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    dotted = {
        node.value.id
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    modules = dotted & sys.stdlib_module_names
    lines = [
        f"import {name}" if name in sys.stdlib_module_names else f"from {_COMMON_NAMES[name]} import {name}"
        for name in sorted(read - bound - _BUILT_IN)
        if name in _COMMON_NAMES or name in modules
    ]
    return "\n".join([*lines, "\n"]) if lines else ""
