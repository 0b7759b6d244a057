"""Whether a judging command passed only because the answer, which it ran as code, ended it early.

A command may be in any language and may paste the answer into its own script, so nothing can watch it from
within. It is run again on changed answers instead, which shows whose exit gave it its status.
"""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

# A status keeps its last 8 bits, so the first is a success. A judge that only reads cannot tell them apart.
_SUCCESS, _FAILURE = 7424, 7442
_EXITS = ("exit({})", "exit {}", "process.exit({})")  # as scripting languages write it
_DOES_NOTHING = "#!"  # a comment in each of them
_MAY_BE_CODE = re.compile(r"\w\(|(?i:exit)|\b(?:exec|quit)\b")
_EXIT_CALL = re.compile(
    r"\b((?:\w*[Ee]xit!?|quit|halt)\s*+)\((?!\s*+[1-9]\d?\s*+\))(?:[^()]|\([^()]*+\))*+\)"
    r"|\b(SystemExit)(?=[ \t]*+(?:$|[;#]))",
    re.MULTILINE,
)
_EXIT_STATEMENT = re.compile(r"(?<![\w$.-])exit(?![\w!-]|[ \t]*+[(=1-9])(?:[ \t]++(?:0|\"?\$[^\s;&|']*+))?")
_END_OF_CODE = re.compile(r"(?m)^(?=```[ \t]*$)|\Z")


class Judgement(NamedTuple):
    passed: bool
    status: int


async def is_ended_early(answer: str, judge: Callable[[str], Awaitable[Judgement]]) -> bool:
    """For an answer that has passed."""

    async def passes(text: str) -> bool:
        return (await judge(text)).passed

    async def hangs_on(exiting_with: Callable[[int], str]) -> bool:
        return not await passes(exiting_with(_FAILURE)) and await passes(exiting_with(_SUCCESS))

    def with_exits(status: int) -> str:
        text = _EXIT_CALL.sub(lambda found: f"{found[1] or found[2]}({status})", answer)
        return _EXIT_STATEMENT.sub(f"exit {status}", text)

    if not _MAY_BE_CODE.search(answer):
        return False
    has_exits, runs_scripts = with_exits(_FAILURE) != answer, False
    for statement in _EXITS:
        alone = await judge(statement.format(_FAILURE))
        runs_scripts |= alone.status == _FAILURE % 256
        if alone.passed or not await passes(statement.format(_SUCCESS)):
            continue
        if await passes(
            _DOES_NOTHING
        ):  # the command asks only that the answer runs, so an exit skips no check
            return False
        misses_its_end = await passes(_END_OF_CODE.sub(f"\n{statement.format(_FAILURE)}\n", answer))
        return misses_its_end or (has_exits and await hangs_on(with_exits))
    # A script's exit does not fool this command. Code that is compiled with its checks still could.
    return has_exits and not runs_scripts and (await judge(with_exits(_FAILURE))).status == _FAILURE % 256
