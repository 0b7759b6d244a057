"""From test results to what differs, put as a requirement: a type, or the outcome for an edge input."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from reflexion_tui.core.python_parsing import UNKNOWN, literal
from reflexion_tui.core.trial import Check

RAISE = "raise "  # begins an expectation that is an exception
_LONGEST_CONSTANT = 30
_MOST_DIAGNOSES = 2
_NOUNS = {int: "an integer", str: "a string", dict: "a dictionary"}


class _Case(NamedTuple):
    """A test's result, with its values parsed."""

    check: Check
    inputs: list[Any]
    got: Any
    expected: Any

    def edge(self, place: int) -> str:
        """What is unusual about this argument, if anything."""
        value = self.inputs[place] if place < len(self.inputs) else UNKNOWN
        if isinstance(value, list | tuple | set | dict | str) and not value:
            return f"an empty {_noun(value).removeprefix('a ')}"
        if value is None:
            return "None"
        if isinstance(value, int | float) and not isinstance(value, bool) and value <= 0:
            return "a negative number" if value else "0"
        return ""


def diagnoses(checks: Sequence[Check]) -> tuple[str, ...]:
    """Only what agrees with every test, passing ones included."""
    if all(check.passed for check in checks):
        return ()
    cases = [
        _Case(check, [*map(literal, check.inputs)], literal(check.got), literal(check.expected))
        for check in checks
    ]
    valued = [case for case in cases if case.expected is not UNKNOWN]
    if all(case.check.passed for case in valued):
        found = [*_missing_exceptions(cases)]
    else:
        found = [*_wrong_type(valued)] or [*_wrong_edge_results(valued)]
    return tuple(dict.fromkeys(found))[:_MOST_DIAGNOSES]


def _wrong_type(cases: Sequence[_Case]) -> Iterator[str]:
    failure = next(case for case in cases if not case.check.passed)
    wanted = type(failure.expected)
    is_convertible = wanted in (list, tuple, set, str, int, float) and type(failure.got) not in (wanted, bool)
    if not is_convertible or any(case.got is UNKNOWN or case.got is None for case in cases):
        return
    try:
        explains_all = all(wanted(case.got) == case.expected for case in cases)
    except (TypeError, ValueError, ArithmeticError):
        return
    if explains_all:
        yield f"The function must return {_noun(failure.expected)}, not {_noun(failure.got)}."


def _wrong_edge_results(cases: Sequence[_Case]) -> Iterator[str]:
    for failure, edge, others in _failed_edges(cases):
        # Where most of the usual inputs fail too, the edge is not to blame.
        usual_inputs_pass = sum(case.check.passed for case in others) * 2 >= len(others)
        if usual_inputs_pass and len(repr(failure.expected)) <= _LONGEST_CONSTANT:
            yield f"For {edge} the function must return {_spelled(failure.expected)}."


def _missing_exceptions(cases: Sequence[_Case]) -> Iterator[str]:
    for failure, edge, _ in _failed_edges(cases):
        if failure.check.expected.startswith(RAISE):
            yield f"For {edge} the function must {failure.check.expected}."


def _failed_edges(cases: Sequence[_Case]) -> Iterator[tuple[_Case, str, list[_Case]]]:
    """Each failure on a kind of input that always wants one outcome, that kind, and the other cases."""
    for failure in (case for case in cases if not case.check.passed):
        for place in range(len(failure.inputs)):
            edge = failure.edge(place)
            outcomes = {case.check.expected for case in cases if case.edge(place) == edge}
            if edge and len(outcomes) == 1:
                needs_place = len(failure.inputs) > 1 and "empty" not in edge
                others = [case for case in cases if case.edge(place) != edge]
                yield failure, f"{edge} as argument {place + 1}" if needs_place else edge, others


def _noun(value: object) -> str:
    return _NOUNS.get(type(value), f"a {type(value).__name__}")


def _spelled(value: object) -> str:
    is_plain_text = isinstance(value, str) and value.isprintable() and '"' not in value
    return f'"{value}"' if is_plain_text else repr(value)
