"""What code can do for a small model that makes one call at a time. It tries calls on a copy of its own."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from reflexion_tui.core.text import shorten, words
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.derivation.deriving import NAMES_A_ROW
from reflexion_tui.tools.derivation.explorer import Explorer, Search, rows_of
from reflexion_tui.tools.derivation.mentions import days
from reflexion_tui.tools.programs import literals
from reflexion_tui.tools.toolbox import Toolbox

_MOST_TRIES = 8
_MOST_CALLS, _LONGEST_OUTCOME = 4, 300  # of a failed trial, that the next is told of
_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+")


def usable_first(tools: Sequence[Tool]) -> Sequence[Tool]:
    """Before anything has been read, the id of a row would be a guess."""
    return [tool for tool in tools if not any(map(NAMES_A_ROW.search, tool.required))] or tools


def days_in(request: str, today: date) -> tuple[str, ...]:
    """A small model would search only today."""
    named: dict[str, date] = {}
    for day, said in days(request, today):
        if "timedelta" not in day.expression or not said[0].isdigit():  # "3 days" may lie ahead or behind
            named.setdefault(said, day.value)
    return tuple(f"{said.capitalize()} is {day}." for said, day in named.items())


def made_up(program: str, known: str) -> str:
    """An address in the program that the model was never told."""
    addresses = filter(_ADDRESS.fullmatch, literals(program))
    return next((text for text in addresses if text.lower() not in known.lower()), "")


def remarks_on(calls: Sequence[Call], known: str) -> Iterator[str]:
    """`known` is what the model was told before it made the calls."""
    for call in list({call.code: call for call in calls}.values())[-_MOST_CALLS:]:
        yield f"{call.code} gave: {shorten(call.outcome, _LONGEST_OUTCOME)}"
    for call in calls:
        if address := made_up(call.code, known):
            yield f"{address} was made up. Get it from a function."
        known += f" {call.code} {call.result}"


async def lookup_of(address: str, request: str, tools: Sequence[Tool], toolbox: Toolbox) -> str:
    """A call that gives the real address, from a name that the made-up one shares with the request."""
    names = [
        word for word in re.split(r"[\W_]+", address.lower().partition("@")[0]) if word in words(request)
    ]
    calls = (
        Call(tool.name, {tool.required[0]: name})
        for name in names
        for tool in usable_first(tools)
        if len(tool.required) == 1
    )
    found = [each for each in await _tried(calls, toolbox) if _ADDRESS.search(str(each.result))]
    return min(found, key=lambda each: len(each.outcome)).code if found else ""


async def wider_search(call: Call, toolbox: Toolbox) -> str:
    """If a call found nothing, one that finds rows with only some of its arguments."""
    if call.result != [] or len(call.arguments) < 2:
        return ""
    return next((each.code for each in await _tried(_shorter(call), toolbox) if rows_of(each.result)), "")


def _shorter(call: Call) -> Iterator[Call]:
    """The first argument tends to say what is sought, so it stays."""
    first, *others = call.arguments.items()
    for size in reversed(range(len(others))):
        for kept in itertools.combinations(others, size):
            yield Call(call.tool, dict([first, *kept]))


async def _tried(calls: Iterable[Call], toolbox: Toolbox) -> list[Call]:
    """With their results. One that fails or would change something has none."""
    async with contextlib.aclosing(Explorer(toolbox)) as explorer:
        tools = (await explorer.run()).tools
        harmless = (each for each in calls if not (tools[each.tool].held or tools[each.tool].takes_code))
        return [
            Call(each.tool, each.arguments, await explorer.read(Search(tools[each.tool]), each.arguments))
            for each in itertools.islice(harmless, _MOST_TRIES)
        ]
