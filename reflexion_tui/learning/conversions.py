"""Finding a lesson as code: the model writes candidate conversions, and the sandbox tests them.

A small model sees what differs between two columns more easily as an expression than as a sentence, and an
expression can be checked without a trial.
"""

import ast
import warnings
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.model import Message
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.caller import Caller, Sampling
from reflexion_tui.engine.prompts import Prompt

CANDIDATES = 8  # in one search
_INSTRUCTIONS = "You write python code. Reply with one code block and nothing else."
_OPENING = "```python\ndef convert(result):\n    return"
_TEMPERATURE = 1.0
_LONGEST_VALUE = 120  # characters
_MOST_ROWS = 6


class Row(NamedTuple):
    """Two Python literals."""

    got: str
    expected: str


def rows_of(trial: Trial) -> list[Row]:
    """Every test's result and what it should be. None if no conversion could explain the failure."""
    checks = trial.verdict.checks
    valued = [check for check in checks if _is_literal(check.got) and _is_literal(check.expected)]
    if any(not check.passed and check not in valued for check in checks):
        return []
    rows = list(dict.fromkeys(Row(check.got, check.expected) for check in valued))
    is_a_function = len({row.got for row in rows}) == len(rows)
    # Almost anything explains a single row.
    return rows if is_a_function and sum(row.got != row.expected for row in rows) > 1 else []


class ConversionSearch:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    async def lessons(
        self, rows: Sequence[Row], hints: Sequence[Row], first: int
    ) -> AsyncGenerator[str, None]:
        """Those that hold for all of `rows`. `hints` come from like failures, and may be wrong.

        Candidates are numbered from `first`, so that a second search does not repeat the first.
        """
        shown = list(dict.fromkeys([*rows, *hints]))[:_MOST_ROWS]
        assertions = [f"assert convert({row.got}) == {row.expected}" for row in rows]
        tried: set[str] = set()
        for number in range(first, first + CANDIDATES):
            expression = expression_in(await self._candidate(shown, number))
            if not expression or expression in tried or _looks_rows_up(expression, rows):
                continue
            tried.add(expression)
            code = f"def convert(result):\n    return {expression}\n"
            if await self._caller.run.scratchpad.passes(code, "convert", assertions):
                yield f"The function must first compute `result` as described, then `return {expression}`."

    async def _candidate(self, rows: Sequence[Row], number: int) -> str:
        # Another row leads each time, since a small model attends most to one of them.
        lead = number // 4 % len(rows)
        table = "".join(
            f"    >>> convert({row.got})\n    {row.expected}\n" for row in [*rows[lead:], *rows[:lead]]
        )
        request = (
            f'Complete this function with one expression:\ndef convert(result):\n    """\n{table}    """'
        )
        prompt = Prompt(
            {"statement": request},
            lambda parts: [Message("system", _INSTRUCTIONS), Message("user", parts["statement"])],
        )
        brief = Brief(_INSTRUCTIONS, "", opening=_OPENING, closing="\n", max_tokens=48)
        sampling = Sampling(_TEMPERATURE if number else 0.0, self._caller.progress.seed("convert", number))
        return await self._caller.call("reflector", prompt, brief, sampling)


def expression_in(reply: str) -> str:
    """What the reply's last `return` gives, if that depends on `result` and fits in a lesson."""
    returns = [line.strip() for line in reply.splitlines() if line.strip().startswith("return")]
    source = returns[-1].removeprefix("return").strip() if returns else ""
    tree = _parsed(source)
    if not tree or "`" in source:
        return ""
    uses_result = any(isinstance(node, ast.Name) and node.id == "result" for node in ast.walk(tree))
    return (ast.get_source_segment(source, tree.body) or "") if uses_result else ""


def _looks_rows_up(expression: str, rows: Sequence[Row]) -> bool:
    """Whether it spells the rows out instead of converting them. True and False have no other way."""
    tree = _parsed(expression)
    assert tree
    spelled = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
    changed = [row for row in rows if row.got != row.expected and row.got not in ("True", "False", "None")]
    return len({row.expected for row in changed} & spelled) > 1


def _parsed(source: str) -> ast.Expression | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_literal(source: str) -> bool:
    tree = _parsed(source) if len(source) <= _LONGEST_VALUE else None
    try:
        return tree is not None and ast.literal_eval(tree) is not ...
    except (ValueError, TypeError):
        return False
