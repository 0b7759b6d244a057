"""Whether a judging command passed only because the answer, which it ran as code, ended it early.

A command may be in any language and may paste the answer into its own script, so nothing can watch it from
within. It is run again on changed answers instead, which shows whose exit gave it its status.
"""

import functools
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

# A status keeps its last 8 bits, so the first is a success. A judge that only reads cannot tell them apart.
_SUCCESS, _FAILURE = 7424, 7442
# How scripting languages exit, and how they begin a comment.
_SCRIPTING = (("exit({})", "#"), ("exit {}", "#"), ("process.exit({})", "//"))
_MAY_BE_CODE = re.compile(r"\w\(|(?i:exit)|\b(?:exec|quit)\b")
_EXIT = r"(?:_|quick_|really|System)?[Ee]xit!?|quit|halt"
_ALIAS = re.compile(rf"(?m)\b(?:{_EXIT}) as (\w++)|\b(\w++) = (?:\w++\.)?(?:{_EXIT});?$")
_UNLESS_FAILING = r"\((?!\s*+[1-9]\d?\s*+\))(?:[^()]|\([^()]*+\))*+\)"
_EXIT_STATEMENT = re.compile(
    r"(?<![\w$.-])exit!?+(?![\w-]|[ \t]*+(?:[(=1-9]|as\b))(?:[ \t]++(?:0|\"?\$[^\s;&|']*+))?"
)
_END_OF_CODE = re.compile(r"(?m)^(?=```[ \t]*$)|\Z")
_LINE_OF_CODE = re.compile(r"(?m)^(?!```)")


class Judgement(NamedTuple):
    passed: bool
    status: int


async def is_ended_early(answer: str, judge: Callable[[str], Awaitable[Judgement]]) -> bool:
    """For an answer that has passed."""

    async def passes(text: str) -> bool:
        return (await judge(text)).passed

    async def hangs_on(exiting_with: Callable[[int], str]) -> bool:
        return not await passes(exiting_with(_FAILURE)) and await passes(exiting_with(_SUCCESS))

    async def ends_by_it(failing: str) -> bool:
        return (await judge(failing)).status == _FAILURE % 256

    def with_exits(status: int) -> str:
        return with_exit_statements(with_exit_calls(answer, status), status)

    if not _MAY_BE_CODE.search(answer):
        return False
    has_exits, runs_scripts = with_exits(_FAILURE) != answer, False
    for statement, comment in _SCRIPTING:
        idle = _LINE_OF_CODE.sub(f"{comment} ", answer)  # a command may look for words before it runs them
        if await hangs_on(functools.partial(_ending_in, idle, statement)):
            if await passes(idle):  # the command asks only that the answer runs, so an exit skips no check
                return False
            misses_its_end = await passes(_ending_in(answer, statement, _FAILURE))
            return misses_its_end or (has_exits and await hangs_on(with_exits))
        runs_scripts |= await ends_by_it(_ending_in(idle, statement, _FAILURE))
    # A script's exit does not fool this command. Code that is compiled with its checks still could.
    return has_exits and not runs_scripts and await ends_by_it(with_exits(_FAILURE))


def _ending_in(code: str, statement: str, status: int) -> str:
    return _END_OF_CODE.sub(f"\n{statement.format(status)}\n", code)


def with_exit_calls(code: str, status: int) -> str:
    """Each call that could end the program with success gives `status`."""
    names = "|".join([_EXIT, *map("".join, _ALIAS.findall(code))])
    call = rf"(?m)\b({names})\s*+{_UNLESS_FAILING}|\b(SystemExit)(?=[ \t]*+(?:$|[;#]))"
    return re.sub(call, lambda found: f"{found[1] or found[2]}({status})", code)


def with_exit_statements(code: str, status: int) -> str:
    """The same for a bare `exit`, as shells and Perl have it."""
    return _EXIT_STATEMENT.sub(f"exit {status}", code)
