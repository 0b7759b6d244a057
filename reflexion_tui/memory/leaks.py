"""Whether lessons hand the actor its tests.

Told every failed test, a model may answer just those calls. So lessons, like examples, hold one back.
A rule for one unusual input, such as an empty list, is general, even if a single test stands behind it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from reflexion_tui.core.trial import Check, Trial, Verdict
from reflexion_tui.core.wording import LITERAL
from reflexion_tui.memory.mentions import Atoms, atoms, in_digits, is_numeric, single_values
from reflexion_tui.memory.rules import is_vague

_UNSPOKEN_RESULTS = {"none", "null", "true", "false"}  # "7 is prime" says True without the word
_EDGE_VALUES = {"0", "1", "-1", *_UNSPOKEN_RESULTS}
_NOT_RUN = "not run"  # the detail of a test that an earlier failure cut off
_ASSERTION = re.compile(r"(?i)\b(?:assert|expect)(?!ionerror).{0,200}\w\(.*")
_VALUE = re.compile(rf"{LITERAL.pattern}|(?<![\w.])-?\d+(?:\.\d+)?")
_TOLERANCE = re.compile(r"(?:<|tol=|delta=|places=) ?[\d.e-]+")


class _Test(NamedTuple):
    passed: bool
    inputs: Sequence[str]
    result: str
    function: str = ""


class _Telling(IntEnum):
    """How much a text tells of one test."""

    NOTHING = 0
    EDGE = 1  # the result, where an input is empty, 0 or the like
    ONE_VALUE = 2  # the result, and one plain value of the input
    ALL = 3


def leaks(text: str, beside: Sequence[str], trials: Sequence[Trial]) -> bool:
    """Whether a lesson gives away all that some trial failed, alone or with the lessons beside it."""
    for trial in trials:
        tests = _tests(trial.verdict)
        if _gives_away([text], tests):
            return True
        if _gives_away([text, *beside], tests) and _tells_a_test(text, tests):
            return True
    return False


def memorises(text: str, trial: Trial) -> bool:
    """Whether a lesson spells out a test that the trial shows, or its right answer."""
    if tests := _tests(trial.verdict):
        return _tells_a_test(text, tests) or any(_calls(text, test) for test in tests)
    answer = trial.trajectory.answer
    if not trial.verdict.passed or not answer:
        return False
    # The choice A, or a bare sign, has no atoms.
    return atoms(answer) <= atoms(text) if atoms(answer) else answer in re.findall(r"\w+|\S", text)


def _tells_a_test(text: str, tests: Sequence[_Test]) -> bool:
    return any(_telling(text, test) > _Telling.EDGE for test in tests)


def _gives_away(texts: Sequence[str], tests: Sequence[_Test]) -> bool:
    def told(test: _Test) -> _Telling:
        return max(_telling(text, test) for text in texts)

    failed, passed = ([test for test in tests if test.passed == side] for side in (False, True))
    if not failed:
        return False
    if len(failed) > 1 and all(_particular(test) and _calls(" ".join(texts), test) for test in failed):
        return True  # a table, in whatever words its results come
    if all(map(told, failed)):
        particulars = [telling for telling in map(told, failed) if telling > _Telling.EDGE]
        is_an_exception = particulars == [_Telling.ONE_VALUE] and any(
            told(test) <= _Telling.EDGE for test in passed
        )
        if particulars and not is_an_exception:
            return True
    return _lists_results(" ".join(texts), failed, bool(passed))


def _lists_results(text: str, failed: Sequence[_Test], some_pass: bool) -> bool:
    """With no input named, the results alone may be enough: a list of numbers, or the only one there is."""
    mentioned = single_values(text)
    if not all(atoms(test.result) and atoms(test.result) <= mentioned for test in failed):
        return False
    results = {test.result: atoms(test.result) for test in failed}
    if len(results) == 1:
        says_no_more = mentioned == atoms(text) and is_vague(in_digits(text), in_digits(failed[0].result))
        return says_no_more and not some_pass and any(map(_particular, failed))
    are_base_cases = some_pass and any(map(_is_edge, results))
    return all(map(is_numeric, results.values())) and not are_base_cases


def _telling(text: str, test: _Test) -> _Telling:
    words, values, result = atoms(text), single_values(text), atoms(test.result)
    if result.keys() <= _UNSPOKEN_RESULTS and _together(_particular(test)) <= values and _particular(test):
        result = Counter()
    # An input and a result that are alike must each be mentioned.
    named = [
        each for each in test.inputs if atoms(each) and atoms(each) <= values - result and result <= words
    ]
    if all(map(_is_edge, named)):
        has_edge = not test.inputs or any(map(_is_edge, test.inputs))
        return _Telling.EDGE if has_edge and result <= words else _Telling.NOTHING
    is_one_value = len(named) == 1 and not named[0].startswith(tuple("[({")) and not _calls(text, test)
    return _Telling.ONE_VALUE if is_one_value else _Telling.ALL


def _calls(text: str, test: _Test) -> bool:
    """Whether it holds the test's very call."""
    if not (test.function and test.inputs):
        return False
    wanted = _together(test.inputs)
    for arguments in re.findall(rf"\b{re.escape(test.function)}\(((?:[^()]|\([^()]*\))+)\)", text):
        values = re.sub(r"\b\w+=", "", arguments).replace(",", ", ")
        if arguments == ", ".join(test.inputs) or (wanted and atoms(values) == wanted):
            return True
    return False


def _together(values: Sequence[str]) -> Atoms:
    return sum(map(atoms, values), Counter())


def _is_edge(value: str) -> bool:
    found = atoms(value)
    return found.total() <= 1 and found.keys() <= _EDGE_VALUES


def _particular(test: _Test) -> list[str]:
    return [each for each in test.inputs if not _is_edge(each)]


def _tests(verdict: Verdict) -> list[_Test]:
    if not verdict.checks:
        return [*_read_from_source(_ASSERTION.findall(verdict.feedback), verdict.passed)]
    return [_test(check) for check in verdict.checks if check.detail != _NOT_RUN]


def _test(check: Check) -> _Test:
    if check.inputs or check.expected:
        function = check.call.partition("(")[0]
        return _Test(check.passed, check.inputs, check.expected.removeprefix("raise "), function)
    sources = [check.name, *_ASSERTION.findall(check.detail)]
    unknown = _Test(check.passed, [check.name], check.name)
    return next(_read_from_source(sources, check.passed), unknown)


def _read_from_source(assertions: Sequence[str], passed: bool) -> Iterator[_Test]:
    """Where only a test's text is known, its last value is taken for the result."""
    for assertion in assertions:
        values = [found[0] for found in _VALUE.finditer(_TOLERANCE.sub("", assertion))]
        functions = re.findall(r"(\w+)\((?=[-\d'\"\[{])", assertion)
        if len(values) > 1:
            yield _Test(passed, values[:-1], values[-1], functions[0] if functions else "")
