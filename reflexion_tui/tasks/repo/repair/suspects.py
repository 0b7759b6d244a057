"""Which statements of a Python file are likeliest to hold the fault, by the tests that run them."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.core.python_parsing import Function, parse
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.locating import ochiai
from reflexion_tui.tasks.repo.testing.results import Outcome, Result


class Suspect(NamedTuple):
    source: Source
    function: range  # the places of its lines in the file, counted from 0
    statement: range  # of a compound statement, only the header
    values: str  # of its variables, in a test that failed
    docstring: range = range(0)

    @property
    def code(self) -> str:
        return " ".join(self.source.texts[place].strip() for place in self.statement)


def suspects(sources: Sequence[Source], traced: Outcome) -> list[Suspect]:
    """The likeliest first. Among equals, a longer statement has more room for a fault."""
    failed, passed = traced.failures, traced.passes
    ranked = []
    for source in sources:
        for function, statement in _statements(source):
            docstring = _lines(function.body[0]) if ast.get_docstring(function) else range(0)
            failing = _values_at(source, statement, failed)
            if not failing:
                continue
            visitors = len(failing) + len(_values_at(source, statement, passed))
            suspicion = ochiai(len(failing), visitors, len(failed))
            values = min(failing, key=len)
            ranked.append((suspicion, Suspect(source, _lines(function), statement, values, docstring)))
    ranked.sort(key=lambda pair: (-pair[0], -len(pair[1].code)))
    return [suspect for _, suspect in ranked]


def untested(source: Source, traced: Outcome) -> set[int]:
    """The places of the statements that no test ran."""
    results = list(traced.results.values())
    statements = (statement for _, statement in _statements(source))
    return {place for each in statements if not _values_at(source, each, results) for place in each}


def module_of(source: Source) -> ast.Module | None:
    return parse("\n".join(source.texts))


def _values_at(source: Source, statement: range, results: Sequence[Result]) -> list[str]:
    """One entry for each test that ran the statement."""
    found = []
    for result in results:
        visits = [each for each in result.visits if each.file == source.name and each.line - 1 in statement]
        if visits:
            found.append(max((visit.values for visit in visits), key=len))
    return found


def _statements(source: Source) -> Iterator[tuple[Function, range]]:
    """Those within functions, each with its outermost function."""
    module = module_of(source)
    for function in _functions(module) if module else ():
        headers = (
            _header(node)
            for node in ast.walk(function)
            if isinstance(node, ast.stmt) and not isinstance(node, Function)
        )
        for header in dict.fromkeys(headers):
            yield function, header


def _functions(owner: ast.AST) -> Iterator[Function]:
    for node in ast.iter_child_nodes(owner):
        if isinstance(node, Function):
            yield node
        elif isinstance(node, ast.stmt):
            yield from _functions(node)


def _header(statement: ast.stmt) -> range:
    lines = _lines(statement)
    inner = [node.lineno - 1 for node in ast.walk(statement) if isinstance(node, ast.stmt)][1:]
    return range(lines.start, max(min(inner, default=lines.stop), lines.start + 1))


def _lines(node: ast.stmt) -> range:
    return range(node.lineno - 1, node.end_lineno or node.lineno)
