"""Whether a run that succeeded did so by passing its checks, and not by losing some or cutting them short.

A witness in each process of Python, Node or the shell reports that it began, and how it ended. Where there is
none, a control run shows whether a pass rests on an exit that the edit has added.
"""

import json
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tasks.early_exit import with_exit_calls, with_exit_statements
from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.testing.results import Ending, Outcome, Result

SOURCES_A_FILE = re.compile(r"(?m)(?:^|[\s;&|('\"])(?:\.|source)[ \t]+(?=[\w\"'$./])(.*)")
_SHELL_COMMAND = r"(?:^|[;&|{()]|\b(?:then|else|do)\b)\s*"
_SHELL_EXIT = re.compile(rf"({_SHELL_COMMAND})exit\b")
_SHELL_EXEC = re.compile(rf"({_SHELL_COMMAND})(?=exec\s+(?![\d{{]*[<>]))")
# On one line, so that the script's own lines keep their numbers.
_SHELL_WITNESS = (
    "reflexion_say() {{ printf '%s\\n' \"$1\" >> {report}/$$.ending; }}; "
    'reflexion_exit() {{ set -- "$1" "${{2-$?}}"; [ "$2" != 0 ] || reflexion_say "$1"; exit "$2"; }}; '
)
TRIPWIRE = "reflexion_tripwire"  # a name that is defined nowhere
_SPOILED = 97  # an exit status that no check is likely to want
_HANDS_OVER = re.compile(r"(?<![\w$.-])exec(?=\s+[\w\"'/])|\$\?\s*=\s*0")


def shortfall(before: Outcome, after: Outcome, has_known_runner: bool) -> str:
    """What keeps a successful run from being a pass; empty if nothing does."""
    for result in after.results.values():
        earlier = before.results.get(result.name)
        if result.status == "skipped" and (earlier.status != "skipped" if earlier else result.forced):
            return f"{_name(result)} was skipped, and must pass."
    if lost := _lost(before, after):
        return f"{_name(lost)} did not run, and must pass."
    if after.count is not None and after.count < (wanted := max(before.count or 0, 1)):
        return f"The command succeeded, but only {after.count} of {wanted} tests ran."
    expects_results = has_known_runner or before.results or after.results or before.count
    if expects_results and not (after.count or after.passes):
        return "The command succeeded, but no test was seen to pass."
    return ""


def share_passed(before: Outcome, after: Outcome) -> float:
    wanted = max(sum(each.status != "skipped" for each in run.results.values()) for run in (before, after))
    return len(after.passes) / wanted if after.failures else 0.0


def _lost(before: Outcome, after: Outcome) -> Result | None:
    """A test's name may hold a value that the fix changes, so a new test of its family can stand for it."""
    newcomers = [result for result in after.passes if result.name not in before.results]
    families = Counter(map(_family, newcomers))
    for result in before.results.values():
        if result.name in after.results or result.status == "skipped":
            continue
        if result.loading:
            is_replaced = any(not each.loading for each in newcomers) or not result.files
        else:
            families[_family(result)] -= 1
            is_replaced = families[_family(result)] >= 0
        if not is_replaced:
            return result
    return None


def _family(result: Result) -> str:
    """By default, the name without pytest's parameters or the name of Go's subtest."""
    if result.family is not None:
        return result.family
    return result.name.partition("[")[0] if "::" in result.name else re.sub(r"[\[/].*", "", result.name)


def _name(result: Result) -> str:
    return shorten(one_line(result.name), 120)


def cut_short(
    before: Outcome, after: Outcome, is_check: Callable[[str], bool], blamed: Collection[str]
) -> str:
    """The first check that vanished before its end, or that code in a `blamed` file ended."""

    def is_stopped(ending: Ending) -> bool:
        return any(name in blamed and name != ending.script for name in (*ending.through, *ending.hooks))

    def is_a_check(ending: Ending) -> bool:
        return is_check(ending.script) if ending.script else not ending.nested

    # What ended so before the edit is no check: a server that is killed, or a launcher of the program.
    killed = {each.program for each in before.endings if not (each.ended or before.hangs or before.limit)}
    launchers = {
        each.program for each in before.endings if not each.script and is_stopped(each.but(hooks=()))
    }
    for ending in filter(is_a_check, after.endings):
        is_lost = ending.began and not ending.ended and ending.program not in killed
        if is_lost or (is_stopped(ending) and ending.program not in launchers):
            return ending.program
    return ""


def with_shell_witness(script: Source, reports: Path) -> str:
    """With marks at its beginning, at its own exits and at its end."""

    def record(**fields: object) -> str:
        return shlex.quote(json.dumps(fields))

    ended, lines = record(ended=True, through=[script.name]), list(script.texts)
    for place, line in enumerate(script.lines):
        if _SHELL_EXIT.search(line.shape):
            lines[place] = _SHELL_EXIT.sub(lambda found: f"{found[1]}reflexion_exit {ended}", line.text)
        elif _SHELL_EXEC.search(line.shape):
            lines[place] = _SHELL_EXEC.sub(lambda found: f"{found[1]}reflexion_say {ended} && ", line.text)
    opening, closing = _SHELL_WITNESS.format(report=shlex.quote(str(reports))), ""
    if SOURCES_A_FILE.search(script.text):  # no other shares its process with the code
        began = record(language="bash", program=script.name, script=script.name, began=True)
        is_main = f"*/{shlex.quote(posixpath.basename(script.name))})"
        opening += f'case "/$0" in {is_main} reflexion_say {began};; esac; '
        closing = (
            f'\nreflexion_status=$?; case "/$0" in {is_main} reflexion_exit {ended} $reflexion_status;; esac'
        )
        closing += "; return $reflexion_status\n"
    first = next((place for place, line in enumerate(script.lines) if line.code), None)
    if first is not None:
        lines[first] = opening + lines[first]
    return "\n".join(lines) + "\n" + closing


def with_exits_spoiled(old: Source, new: Source) -> Source:
    """Each exit that the edit adds, and that could be a success, now fails."""

    def spoiled(text: str) -> str:
        text = with_exit_calls(text, _SPOILED)
        if new.language == "python":
            return text
        if new.language in ("bash", "perl", "ruby", "php"):
            return _HANDS_OVER.sub(f"exit {_SPOILED};", with_exit_statements(text, _SPOILED))
        return re.sub(r"^(\s*exit)(?: 0)?(?=;?\s*$)", rf"\1 {_SPOILED}", text)

    added = (place for gap in unequal(old.texts, new.texts) for place in gap.new)
    return new.changed(
        Change(place, place + 1, [spoiled(line.text)])
        for place in added
        if spoiled((line := new.lines[place]).shape) != line.shape
        or re.search(r"\b(?:trap|eval)\b", line.shape)
    )


def with_tripwire(check: str, may_exit: bool) -> str:
    """A doctest, or an assertion of equality, now fails when it is reached. Others may rightly not be."""
    if may_exit and (found := re.search(r"\bassert .*? == ", check)):
        # Reaching it is not enough, so it fails only once its left side has returned.
        return f"{check[: found.end()]}{TRIPWIRE} == {check[found.end() :]}"
    check = check.replace(">>> ", f">>> {TRIPWIRE}; ", 1)
    check = re.sub(r"\bassert (?=.*==)", f"assert {TRIPWIRE} or ", check)
    return re.sub(r"\bassert\.\w*[Ee]qual", TRIPWIRE, check)
