"""Ways for a function to be right but for what it does to its input first. Each is checked by running it."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from reflexion_tui.core.trial import Check
from reflexion_tui.tasks.code.diagnosis import Case
from reflexion_tui.tasks.python_parsing import UNKNOWN

Call = tuple[list[Any], str]  # the arguments, and the source of the result that is wanted
Rerun = Callable[[Sequence[Call]], Awaitable[Sequence[Check]]]


class Treatment(NamedTuple):
    convert: Callable[[Any], Any]  # one argument
    rule: str  # completes "The function must"
    fewest_failures: int = 1  # more where it changes almost any input, and so could cure one by chance


def _each(kinds: tuple[type, ...], convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Converts a value of these kinds, alone or as an item."""

    def converted(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(converted, value))
        return convert(value) if type(value) in kinds else value

    return converted


def _whole(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def converted(value: Any) -> Any:
        with contextlib.suppress(TypeError):  # items that cannot be hashed or ordered
            return type(value)(convert(value)) if isinstance(value, list | tuple) else value
        return value

    return converted


def _dropping(unwanted: Callable[[Any], bool]) -> Callable[[Any], Any]:
    return _whole(lambda items: (item for item in items if not unwanted(item)))


def _as_number(text: str) -> Any:
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]{1,18}\.[0-9]+", text) else text


_NUMBER, _TEXT = (int, float), (str,)
# The narrowest come first.
_TREATMENTS = (
    Treatment(_dropping(lambda item: item is None), "first remove every None from the list"),
    Treatment(_dropping(lambda item: item == ""), "first remove every empty string from the list"),
    Treatment(
        _dropping(lambda item: type(item) in _NUMBER and item < 0),
        "first remove every negative number from the list",
    ),
    Treatment(
        _dropping(lambda item: type(item) in _NUMBER and item == 0), "first remove every 0 from the list"
    ),
    Treatment(_whole(dict.fromkeys), "first remove duplicates from the list"),
    Treatment(_each(_NUMBER, abs), "first apply abs() to every number in its input"),
    Treatment(_each(_TEXT, _as_number), "first convert every numeric string in its input to a number"),
    Treatment(_each(_TEXT, str.strip), "first apply strip() to every string in its input"),
    Treatment(_each(_TEXT, str.lower), "first apply lower() to every string in its input"),
    Treatment(_each(_TEXT, lambda text: text.replace(" ", "")), "first remove every space from its input"),
    Treatment(
        _each(_TEXT, lambda text: re.sub(r"[^\w\s]", "", text)), "first remove all punctuation from its input"
    ),
    Treatment(_whole(sorted), "first sort the list", 2),
    Treatment(_whole(lambda items: items[1:]), "skip the first item of the list", 2),
)


async def treatment_rules(cases: Sequence[Case], rerun: Rerun) -> list[str]:
    """The first treatment of the input under which the code, unchanged, passes every test."""
    failures = [case for case in cases if not case.passed]
    plain = [case for case in cases if UNKNOWN not in (*case.inputs, case.expected)]
    if not failures or any(case not in plain or "timed out" in case.check.detail for case in failures):
        return []

    def treated(treatment: Treatment, case: Case) -> Call:
        return [*map(treatment.convert, case.inputs)], case.check.expected

    # One test each is enough to dismiss most, so they share a run.
    hopeful = [
        each
        for each in _TREATMENTS
        if len(failures) >= each.fewest_failures
        and all(treated(each, case)[0] != case.inputs for case in failures)
    ]
    tries = await rerun([treated(each, failures[0]) for each in hopeful]) if hopeful else ()
    for treatment, tried in zip(hopeful, tries, strict=True):
        if tried.passed and all(each.passed for each in await rerun([treated(treatment, c) for c in plain])):
            return [f"The function must {treatment.rule}."]
    return []
