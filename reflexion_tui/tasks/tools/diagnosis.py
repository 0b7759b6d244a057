"""What code can tell of a failed trial with tools."""

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

from reflexion_tui.core.python_parsing import parse
from reflexion_tui.core.text import shorten
from reflexion_tui.tools.calls import Call
from reflexion_tui.tools.derivation.explorer import Explorer, Search
from reflexion_tui.tools.toolbox import Toolbox

_MOST_CALLS, _LONGEST_OUTCOME = 4, 600
_MOST_WIDER_SEARCHES = 8
_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+")


def remarks_on(calls: Sequence[Call], known: str) -> Iterator[str]:
    """`known` is what the model was told before it made the calls."""
    for call in list({call.code: call for call in calls}.values())[-_MOST_CALLS:]:
        yield f"{call.code} gave: {shorten(call.outcome, _LONGEST_OUTCOME)}"
    for call in calls:
        for value in map(str, call.arguments.values()):
            if _ADDRESS.fullmatch(value) and value not in known:
                yield f"{value} was made up. Get it from a function."
        known += f" {call.code} {call.result}"


def made_up(program: str, known: str) -> str:
    """An address or an id in the program that the model was never told."""
    for node in ast.walk(parse(program) or ast.Pass()):
        is_an_id = isinstance(node, ast.keyword) and str(node.arg).endswith("_id")
        value = node.value if isinstance(node, ast.keyword) else node
        text = str(value.value) if isinstance(value, ast.Constant) else ""
        if text and (is_an_id or _ADDRESS.fullmatch(text)) and text.lower() not in known.lower():
            return text
    return ""


async def wider_search(call: Call, toolbox: Toolbox) -> list[str]:
    """If a call found nothing, what it finds without some of its arguments. It runs on a copy of its own."""
    if call.result != [] or len(call.arguments) < 2:
        return []
    async with contextlib.aclosing(Explorer(toolbox)) as explorer:
        search = Search((await explorer.run()).tools[call.tool])
        sizes = range(len(call.arguments) - 1, 0, -1)
        subsets = (each for size in sizes for each in itertools.combinations(call.arguments.items(), size))
        for arguments in map(dict, itertools.islice(subsets, _MOST_WIDER_SEARCHES)):
            if result := await explorer.read(search, arguments):
                wider = Call(call.tool, arguments, result)
                return [f"But {wider.code} gives: {wider.outcome}"]
    return []
