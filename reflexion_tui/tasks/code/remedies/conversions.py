"""Finding a lesson as code: the model writes candidate conversions, and the sandbox tests them.

A small model sees what differs between two columns more easily as an expression than as a sentence, and an
expression can be checked without a trial.
"""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.python_parsing import UNKNOWN, literal, names_used, parse
from reflexion_tui.core.trial import Trial
from reflexion_tui.tasks.code.remedies.candidates import INSTRUCTIONS, Search

_OPENING = "```python\ndef convert(result):\n    return"
_LONGEST_VALUE = 120  # characters
_MOST_ROWS = 6


class Mismatch(NamedTuple):
    """Two Python literals."""

    got: str
    expected: str


def rows_of(trial: Trial) -> list[Mismatch]:
    """Every test's result and what it should be. Empty if no conversion could explain the failure."""
    checks = trial.verdict.checks
    valued = [check for check in checks if _is_literal(check.got) and _is_literal(check.expected)]
    if any(not check.passed and check not in valued for check in checks):
        return []
    rows = list(dict.fromkeys(Mismatch(check.got, check.expected) for check in valued))
    is_a_function = len({row.got for row in rows}) == len(rows)
    # Almost anything explains a single row.
    return rows if is_a_function and sum(row.got != row.expected for row in rows) > 1 else []


def conversion_search(rows: Sequence[Mismatch], hints: Sequence[Mismatch]) -> Search:
    """For a conversion that holds for all of `rows`. `hints` come from like failures, and may be wrong."""

    def read(reply: str) -> tuple[str, str]:
        expression = expression_in(reply)
        if not expression or _looks_rows_up(expression, rows):
            return "", ""
        lesson = f"The function must first compute `result` as described, then `return {expression}`."
        return lesson, f"def convert(result):\n    return {expression}\n"

    shown = list(dict.fromkeys([*rows, *hints]))[:_MOST_ROWS]
    assertions = [f"assert convert({row.got}) == {row.expected}" for row in rows]
    return Search("convert", lambda number: _request(shown, number), read, "convert", assertions)


def _request(rows: Sequence[Mismatch], number: int) -> PromptSpec:
    # Another row leads each time, since a small model attends most to one of them.
    lead = number // 4 % len(rows)
    rotated = [*rows[lead:], *rows[:lead]]
    table = "".join(f"    >>> convert({row.got})\n    {row.expected}\n" for row in rotated)
    request = f'Complete this function with one expression:\ndef convert(result):\n    """\n{table}    """'
    return PromptSpec(INSTRUCTIONS, request, prefill=_OPENING, closing="\n", max_tokens=48)


def expression_in(reply: str) -> str:
    """What the reply's last `return` gives, if that depends on `result` and fits in a lesson."""
    returns = [line.strip() for line in reply.splitlines() if line.strip().startswith("return")]
    source = returns[-1].removeprefix("return").strip() if returns else ""
    tree = _parsed(source)
    if not tree or "`" in source or "result" not in names_used(tree):
        return ""
    return ast.get_source_segment(source, tree) or ""


def _looks_rows_up(expression: str, rows: Sequence[Mismatch]) -> bool:
    """Whether it spells the rows out instead of converting them. True and False have no other way."""
    tree = _parsed(expression)
    assert tree
    spelled = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
    changed = [row for row in rows if row.got != row.expected and row.got not in ("True", "False", "None")]
    return len({row.expected for row in changed} & spelled) > 1


def _parsed(source: str) -> ast.expr | None:
    module = parse(source)
    match module.body if module else None:
        case [ast.Expr(value=expression)]:
            return expression
    return None


def _is_literal(source: str) -> bool:
    return len(source) <= _LONGEST_VALUE and literal(source) not in (UNKNOWN, ...)
