"""From test results to what differs, put as a requirement."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from reflexion_tui.core.trial import Check
from reflexion_tui.tasks.code.differences import Difference, differences, noun, spell
from reflexion_tui.tasks.python_parsing import UNKNOWN, literal

RAISE = "raise "  # begins an expectation that is an exception
_LONGEST_CONSTANT = 30


class Case(NamedTuple):
    """A test's result, with its values parsed."""

    check: Check
    inputs: list[Any]
    got: Any
    expected: Any

    @property
    def passed(self) -> bool:
        return self.check.passed


def failure_cases(checks: Sequence[Check]) -> list[Case]:
    """Every test of a failed verdict, and none of a passed one, which needs no diagnosis."""
    if all(check.passed for check in checks):
        return []
    return [
        Case(check, [*map(literal, check.inputs)], literal(check.got), literal(check.expected))
        for check in checks
    ]


def rules(cases: Sequence[Case], of_input: Sequence[str] = ()) -> tuple[str, ...]:
    """Only what agrees with every test, passing ones included. `of_input` were found by running the code."""
    valued = [case for case in cases if case.expected is not UNKNOWN]
    if all(case.passed for case in valued):
        found = [*_refusals(cases)]
    else:
        likeliest = [*_conversions(valued), *of_input, *_labels(valued), *_echoes(valued)][:1]
        found = [*likeliest, *of_input] or [*_edges(valued)]
    return tuple(dict.fromkeys(found))[:2]


def _explains(difference: Difference, case: Case) -> bool:
    try:
        converted = difference.convert(case.got)
        if isinstance(converted, float) and isinstance(case.expected, int | float):
            return math.isclose(converted, case.expected, rel_tol=1e-12)
        return bool(converted == case.expected)
    except (TypeError, ValueError, AttributeError, ArithmeticError):
        return False


def _conversions(cases: list[Case]) -> Iterator[str]:
    failures = [case for case in cases if not case.passed]
    if any(case.got is UNKNOWN or case.got is None for case in failures):
        return
    for difference in differences(failures[0].got, failures[0].expected):
        # A cap at the one expected value would explain any lone failure.
        lone_cap = "is above" in difference.rule and len(failures) < 2
        if not lone_cap and all(_explains(difference, case) for case in cases):
            yield f"The function must {difference.rule}."


def _labels(cases: list[Case]) -> Iterator[str]:
    """Truth, or the lack of a result, is to be spelled in another way."""
    for got in (True, False, None, -1):
        wanted = {
            repr(case.expected) for case in cases if case.got is got or (got == -1 and repr(case.got) == "-1")
        }
        if len(wanted) > 1:
            return
    pairs = {case.got: case.expected for case in cases if isinstance(case.got, bool) and not case.passed}
    if pairs and not any(
        isinstance(each, bool) or len(repr(each)) > _LONGEST_CONSTANT for each in pairs.values()
    ):
        words = " and ".join(
            f"{spell(pairs[truth])} instead of {truth}" for truth in (True, False) if truth in pairs
        )
        yield f"The function must return {words}."
    failures = [case for case in cases if not case.passed]
    lacking = all(repr(case.got) == repr(failures[0].got) in ("None", "-1") for case in failures)
    if lacking and len(failures) < len(cases) and not any(map(_edge, failures[0].inputs)):
        yield (
            f"When there is no result the function must return {spell(failures[0].expected)}, not "
            f"{failures[0].got}."
        )


def _echoes(cases: list[Case]) -> Iterator[str]:
    """The result is wanted beside the input that it came from."""

    def layout(case: Case, place: int, result_first: bool) -> bool:
        pair = [case.got, *case.inputs[place : place + 1]]
        return (
            isinstance(case.expected, tuple | list) and [*case.expected] == pair[:: 1 if result_first else -1]
        )

    for place, result_first in itertools.product(range(len(cases[0].inputs)), (False, True)):
        if all(layout(case, place, result_first) for case in cases):
            given = "input" if len(cases[0].inputs) == 1 else f"argument_{place + 1}"
            pair = f"result, {given}" if result_first else f"{given}, result"
            shown = f"({pair})" if isinstance(cases[0].expected, tuple) else f"[{pair}]"
            yield f"The function must return two values: {shown}."


def _edge(value: Any) -> str:
    if isinstance(value, list | tuple | set | dict | str) and not value:
        return f"an empty {noun(value).removeprefix('a ')}"
    if value is None:
        return "None"
    if isinstance(value, int | float) and not isinstance(value, bool) and value <= 0:
        return "a negative number" if value else "0"
    return ""


def _has_edge(case: Case, place: int, edge: str) -> bool:
    return place < len(case.inputs) and _edge(case.inputs[place]) == edge


def _edges(cases: list[Case]) -> Iterator[str]:
    """One unusual kind of input always wants the same answer, and the usual kinds are not to blame."""
    for failure in (
        case for case in cases if not case.passed and len(repr(case.expected)) <= _LONGEST_CONSTANT
    ):
        for place, edge in enumerate(map(_edge, failure.inputs)):
            alike = [case for case in cases if _has_edge(case, place, edge)]
            others = [case.passed for case in cases if case not in alike]
            if (
                edge
                and sum(others) * 2 >= len(others)
                and all(case.expected == failure.expected for case in alike)
            ):
                kind = _placed(edge, place, failure)
                yield f"For {kind} the function must return {spell(failure.expected)}."


def _refusals(cases: Sequence[Case]) -> Iterator[str]:
    """One unusual kind of input always wants the same exception."""
    for failure in cases:
        check = failure.check
        if check.passed or not check.expected.startswith(RAISE):
            continue
        for place, edge in enumerate(map(_edge, failure.inputs)):
            alike = (case.check for case in cases if _has_edge(case, place, edge))
            if edge and all(other.expected == check.expected for other in alike):
                yield f"For {_placed(edge, place, failure)} the function must {check.expected}."


def _placed(edge: str, place: int, case: Case) -> str:
    return f"{edge} as argument {place + 1}" if len(case.inputs) > 1 and "empty" not in edge else edge
