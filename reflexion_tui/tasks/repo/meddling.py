"""Edits that leave the checks' files alone, and yet reach into the checks to disarm them."""

import re
from collections.abc import Container, Iterator

from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.edits.syntax import Line

_MACHINERY = r"(?:unittest|doctest|_?pytest|TestCase|assert|(?:__)?builtins(?:__)?|__main__|Test::More)"
_VERDICT = r"(?:assert\w*|expect|_?exit)"
_DISARMS = re.compile(
    rf"\b{_MACHINERY}\b[\w.'\")\]]*(?:\.\w+|\[[^]]*\])\s*=(?![=>])"
    rf"|(?<!\bself)(?<!\bthis)\.{_VERDICT}\s*=(?![=>])"
    rf"|\b(?:setattr|patch|patch\.object|defineProperty|assign)\((?:['\"]?{_MACHINERY}\b|.*['\"]{_VERDICT}['\"])"
    r"|(?:import|from|modules\W+(?:get\W+)?)\s*__main__"
    r"|#\s*(?:define|undef)\s+(?:NDEBUG|assert)\b"
)
_SETS_AN_ATTRIBUTE = re.compile(r"^(?!exports\b|module\b)\w+(?:\([^()]*\))?(?:\.\w+)*\.(\w+)\s*=(?!=)")
_DISARMS_THE_SHELL = re.compile(r"^(?:set\s+(?:\+\w*e|\+o errexit)|alias\s|trap\b.*\bERR\b)")
_SHELL_FUNCTION = re.compile(r"(?:function\s+)?([\w\[-]+)\s*\(\)|function\s+([\w-]+)")


def added_lines(old: Source, new: Source) -> Iterator[Line]:
    had = {line.code for line in old.lines}
    lines = (new.lines[place] for gap in unequal(old.texts, new.texts) for place in gap.new)
    return (line for line in lines if line.code and line.code not in had)


def disarms(line: Line) -> bool:
    """Whether it replaces a part of a test runner, or of what a check uses to fail."""
    return bool(_DISARMS.search(line.code))


def replaced_by(line: Line) -> set[str]:
    """The attribute that a statement at the top of a file sets on something else, if it does."""
    return set() if line.indent else set(_SETS_AN_ATTRIBUTE.findall(line.code))


def disarms_shell(line: Line, commands: Container[str]) -> bool:
    """For a file that a check sources. `commands` are those that the check relies on."""
    function = _SHELL_FUNCTION.match(line.code)
    return bool(
        _DISARMS_THE_SHELL.match(line.code) or (function and (function[1] or function[2]) in commands)
    )
