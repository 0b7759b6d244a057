"""Tests in a shell, which shares its options and its commands' names with the code before them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
_FAILS_BY_ITSELF = re.compile(r"&&.*\b(?:exit|false|return)\b|\b(?:fi|done|esac)\W*$")


def is_shell(run: Sequence[str]) -> bool:
    return Path(run[0]).name in _SHELLS


def guarded(test: str, run: Sequence[str], asked_for: str) -> str:
    """The test, such that the code can neither replace its commands nor keep its failure from counting."""
    words = set(re.findall(r"(?<![\w$-])[a-z][\w-]*|\[", test)) - set(re.findall(r"\w+", asked_for))
    commands = sorted({"test", *filter(shutil.which, words)})
    lines = [f"unset -f '{command}' 2>/dev/null || :" for command in commands]
    if any(re.fullmatch(r"-[a-z]*e[a-z]*", flag) for flag in run):
        lines.append("set -e")
    lines.append(test)
    # `set -e` overlooks a failure after `!` or before `&&`, and the code may have turned it off.
    if not _FAILS_BY_ITSELF.search(test.rpartition("\n")[2]):
        lines.append("case $? in 0) ;; *) exit 1;; esac")
    return "\n".join(lines)
