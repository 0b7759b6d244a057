"""Ways for a result to be right but for its form: each a conversion, and the rule that asks for it."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_LARGEST_WRAPPER = 3  # items
_NOUNS = {
    bool: "a boolean",
    int: "an integer",
    float: "a float",
    str: "a string",
    dict: "a dictionary",
    type(None): "None",
}


class Difference(NamedTuple):
    convert: Callable[[Any], Any]
    rule: str  # completes "The function must"


def noun(value: object) -> str:
    return _NOUNS.get(type(value), f"a {type(value).__name__}")


def spell(value: object) -> str:
    return (
        f'"{value}"' if isinstance(value, str) and value.isprintable() and '"' not in value else repr(value)
    )


def differences(got: Any, expected: Any) -> Iterator[Difference]:
    """Guesses from one failure, simplest first. The caller checks each against every test."""
    if isinstance(got, bool):
        return
    if isinstance(got, int | float):
        yield from _of_numbers(got, expected)
    if isinstance(got, str) and isinstance(expected, str):
        yield from _of_text(got, expected)
    if isinstance(got, list | tuple):
        yield from _of_sequences(got, expected)
    if type(got) is not type(expected) and isinstance(expected, list | tuple | set | str | int | float):
        yield Difference(type(expected), f"return {noun(expected)}, not {noun(got)}")
    yield from _of_wrappers(got, expected)


def _of_numbers(got: float, expected: Any) -> Iterator[Difference]:
    if isinstance(expected, str):
        if found := re.fullmatch(r"(\D*)\d+\.(\d+)(\D*)", expected):
            form = f"{found[1]}{{result:.{len(found[2])}f}}{found[3]}"
            yield Difference(
                lambda value: f"{found[1]}{value:.{len(found[2])}f}{found[3]}",
                f'return its result as the string f"{form}"',
            )
        if expected.endswith("%"):
            share = f".{len(expected.partition('.')[2][:-1])}%"
            yield Difference(
                lambda value: format(value, share), f'return its result as the string f"{{result:{share}}}"'
            )
        if expected.startswith("0"):
            yield Difference(
                lambda value: str(value).zfill(len(expected)),
                f"return its result as a string, padded with zfill({len(expected)})",
            )
        yield Difference(lambda value: f"{value:,}", 'return its result as the string f"{result:,}"')
    if not isinstance(expected, int | float):
        return
    yield Difference(abs, "return the absolute value of its result")
    yield Difference(lambda value: max(value, 0), "return 0 if its result is negative")
    yield Difference(round, "round its result to the nearest whole number")
    yield Difference(math.floor, "round its result down to a whole number")
    yield Difference(math.ceil, "round its result up to a whole number")
    for places in range(1, 7):
        yield _rounding(places)
    for factor in (-1, 10, 60, 100, 1000):
        yield from _scalings(factor)
    yield Difference(lambda value: value + 1, "add 1 to its result")
    yield Difference(lambda value: value - 1, "subtract 1 from its result")
    yield Difference(
        lambda value: min(value, expected), f"return {expected} if its result is above {expected}"
    )


def _rounding(places: int) -> Difference:
    return Difference(
        lambda value: round(value, places), f"round its result to {places} decimal place{'s' * (places > 1)}"
    )


def _scalings(factor: int) -> Iterator[Difference]:
    yield Difference(lambda value: value * factor, f"multiply its result by {factor}")
    yield Difference(lambda value: value / factor, f"divide its result by {factor}")


def _of_text(got: str, expected: str) -> Iterator[Difference]:
    yield Difference(str.upper, "return its result in upper case")
    yield Difference(str.lower, "return its result in lower case")
    yield Difference(str.title, "return its result in title case")
    yield Difference(str.capitalize, "capitalize the first letter of its result")
    yield Difference(str.strip, "strip the whitespace around its result")
    yield Difference(lambda value: value[::-1], "reverse its result")
    yield Difference(
        lambda value: value[: len(expected)], f"cut its result to at most {len(expected)} characters"
    )
    swaps = ((old, new) for old, new in zip(got, expected, strict=False) if old != new and not old.isalnum())
    if (swap := next(swaps, None)) and got.strip(swap[0]):  # with nothing kept, it is another result
        yield Difference(
            lambda value: value.replace(*swap),
            f"replace {spell(swap[0])} with {spell(swap[1])} in its result",
        )
        yield Difference(
            lambda value: value.replace(swap[0], ""), f"remove every {spell(swap[0])} from its result"
        )


def _of_sequences(got: Any, expected: Any) -> Iterator[Difference]:
    kind = type(got)
    if isinstance(expected, str):
        yield from map(_joining, ("", " ", ",", ", ", ";", "; ", "-", "|", "/", ":", "\n"))
    if type(expected) is not kind:
        return
    yield Difference(lambda items: kind(sorted(items)), "sort its result in ascending order")
    yield Difference(lambda items: kind(sorted(items, reverse=True)), "sort its result in descending order")
    yield Difference(lambda items: items[::-1], "reverse its result")
    yield Difference(lambda items: kind(dict.fromkeys(items)), "remove duplicates from its result")
    yield Difference(lambda items: items[: len(expected)], f"return at most the first {len(expected)} items")
    pair = next(((one, other) for one, other in zip(got, expected, strict=False) if one != other), None)
    yield from (_itemwise(kind, each) for each in differences(*pair)) if pair else ()


def _joining(separator: str) -> Difference:
    rule = f"return one string, with the items of its result joined by {spell(separator)}"
    return Difference(lambda items: separator.join(map(str, items)), rule)


def _itemwise(kind: Any, each: Difference) -> Difference:
    rule = (
        each.rule.replace("its result", "each item")
        if "its result" in each.rule
        else f"{each.rule}{' of' if each.rule.endswith('each item') else ', for'} each item"
    )
    return Difference(lambda items: kind(map(each.convert, items)), rule)


class _Result:
    def __repr__(self) -> str:
        return "result"


def _wrapping(wrapper: Any, place: Any) -> Difference:
    """The result goes in one place, and the rest is the same every time."""

    def wrap(value: Any) -> Any:
        if isinstance(wrapper, dict):
            return {**wrapper, place: value}
        return type(wrapper)([*wrapper[:place], value, *wrapper[place + 1 :]])

    return Difference(wrap, f"return its result in {noun(wrapper)}: {wrap(_Result())!r}")


def _of_wrappers(got: Any, expected: Any) -> Iterator[Difference]:
    if isinstance(expected, dict | list | tuple) and len(expected) <= _LARGEST_WRAPPER:
        items = expected if isinstance(expected, dict) else dict(enumerate(expected))
        for place, item in items.items():
            # Beside the result a wrapper holds labels. Anything else is more likely a result that is missing.
            rest = [each for key, each in items.items() if key != place]
            labels = not isinstance(expected, list) and all(
                isinstance(each, str | bool | None) for each in rest
            )
            if item == got and (labels or not rest):
                yield _wrapping(expected, place)
    if isinstance(expected, str) and str(got) and str(got) in expected:
        start, _, end = expected.partition(str(got))
        result = "result" if isinstance(got, str) else "str(result)"
        sum_of_parts = " + ".join(filter(None, (start and spell(start), result, end and spell(end))))
        yield Difference(lambda value: f"{start}{value}{end}", f"return {sum_of_parts}")
