"""A failed run in a few lines. The first holds the error, since the notebook keeps that line alone."""

import re
from collections.abc import Container, Sequence

from reflexion_tui.core.text import counted, one_line, shorten, without_addresses
from reflexion_tui.tasks.repo.testing.results import Outcome, Place, Result
from reflexion_tui.tasks.repo.testing.streams import clipped

_MOST_EXAMINED, _MOST_FAILURES = 10, 3
_MOST_LINES = 8
_LONGEST_LINE = 200
# The likeliest to hold the error come first.
_ERRORS = (
    re.compile(r"^[\s#E]*(?:[\w.]+\.)?\w*(?:Error|Exception)\b(?: \[\w+\])?(?::|$)|^E {2,}assert"),
    re.compile(r"^error(?:\[\w+\])?:|:\d+: (?:fatal )?error|^panic: |^fatal error: |[Aa]ssertion.*failed"),
    re.compile(r"^\s*\S+\.go:\d+:"),
    re.compile(r"(?i)^(?!make\b|npm\b).*\b(?:fail(?:s|ed|ure)?|error|expected|want|not ok)\b"),
)
_PLACE = re.compile(r'File "([^"]+)", line (\d+)(?:,? in (\S+))?|(?<![\w./-])([\w./-]+)(?::| line )(\d+)')
_STACK_DUMP = re.compile(r"Fatal Python error: Aborted|SIGABRT: abort")
_NOISE = re.compile(r"\s*(?:at .*(?:node:|node_modules)|note: run with|[-=_^~ ]*$|Traceback|Node\.js v|npm )")


def feedback(outcome: Outcome, files: Container[str]) -> str:
    """`files` are the repository's."""
    lines: list[str] = []
    errors: set[str] = set()
    for failure in outcome.failures[:_MOST_EXAMINED]:
        # Many tests fail in the same words, and a small model is best shown each once.
        if (error := _error(failure, outcome)) not in errors and len(errors) < _MOST_FAILURES:
            errors.add(error)
            places = failure.places or _places_of(failure, outcome, files)
            lines.append(f"{_short_name(failure)}: {error}")
            lines += [line for line in map(_described, places) if line not in lines]
    if more := len(outcome.failures) - len(errors):
        lines.append(f"and {counted(more, 'more test')}")
    return "\n".join(lines or map(without_addresses, _of_command(outcome, files)))


def gist(outcome: Outcome) -> str:
    """The first failure's error, and the line of the code under test that raised it."""
    failure = outcome.failures[0]
    lines = [place.code for place in failure.places[-1:] if place.code and place.file not in failure.files]
    return "\nat the line: ".join([_error(failure, outcome), *lines])


def places_in(output: str, files: Container[str]) -> list[Place]:
    """Those that a traceback or a compiler names, the innermost first."""
    places = [
        Place(file=name, line=int(found[2] or found[5]), function=found[3] or "")
        for line in clipped(output)
        for found in _PLACE.finditer(line)
        if (name := (found[1] or found[4]).removeprefix("./")) in files
    ]
    return places[::-1] if "most recent call last" in output else places


def _places_of(failure: Result, outcome: Outcome, files: Container[str]) -> list[Place]:
    """For a runner that tells only in words. What a test printed before it hung says nothing of where."""
    if outcome.hangs and (failure.status == "running" or failure.loading):
        return _where_stopped(outcome, files)
    return places_in(failure.output or (outcome.output if failure.loading else ""), files)[:1]


def _where_stopped(outcome: Outcome, files: Container[str]) -> list[Place]:
    dump = _STACK_DUMP.search(outcome.output)
    return places_in(outcome.output[dump.start() :], files)[:1] if dump else []


def _short_name(result: Result) -> str:
    name = result.name if result.loading else result.name.rpartition("::")[2]
    if re.fullmatch(r"[\w.]+", name) and not result.loading:
        name = name.rpartition(".")[2]
    return shorten(one_line(name), 80)


def _error(failure: Result, outcome: Outcome) -> str:
    if failure.hangs or (failure.status == "running" and outcome.hangs):
        return f"hangs{_inside(failure.places)}, and was stopped"
    if failure.status == "running" and outcome.limit:
        return f"{outcome.limit}{_inside(failure.places)}, and was stopped"
    if failure.loading and outcome.hangs:
        return "hangs, and was stopped"
    error = " ".join(failure.error.split("\n")[:3]) or _error_in(_telling(failure.output), or_first=True)
    if not error or (failure.loading and not _error_in(_telling(error))):
        error = _error_in(_telling(outcome.output)) or error
    error = shorten(one_line(without_addresses(error)), _LONGEST_LINE)
    if failure.status == "running":
        return f"the program ended before the test did{f' ({error})' if error else ''}"
    return error or "failed"


def _inside(places: Sequence[Place]) -> str:
    return f" in {places[-1].function}" if places and places[-1].function else ""


def _described(place: Place) -> str:
    code = f": {place.code}" if place.code else ""
    return "  " + one_line(f"at {place.file}:{place.line}{code}")


def _telling(output: str) -> list[str]:
    return [line for line in clipped(output) if not _NOISE.match(line)]


def _error_in(lines: Sequence[str], or_first: bool = False) -> str:
    """With the lines that belong to it, such as Rust's `left:` and `right:`."""
    for pattern in _ERRORS:
        if places := [place for place, line in enumerate(lines) if pattern.search(line)]:
            # A traceback ends in its error, and a compiler begins with it.
            place = places[-1] if pattern is _ERRORS[0] else places[0]
            values = [
                line
                for line in lines[place + 1 : place + 4]
                if re.match(r"(?i)[\sE#]*(?:left|right|expected|received|got|\+ +where)\b", line)
                or (lines[place].endswith(":") and line is lines[place + 1])
            ]
            return " ".join(re.sub(r"^(?:E\s|#)?\s*", "", line) for line in (lines[place], *values))
    return next((line for line in lines if "panicked at" not in line), "") if or_first else ""


def _of_command(outcome: Outcome, files: Container[str]) -> list[str]:
    """Where no test is known to have failed, the output must tell."""
    lines, places = _telling(outcome.output), _where_stopped(outcome, files)
    if outcome.hangs or outcome.limit:
        what = "hang" if outcome.hangs else outcome.limit
        return [f"The tests {what}{_inside(places)}, and were stopped", *map(_described, places)]
    if not lines:
        return [f"The command exited with status {outcome.status}, and printed nothing"]
    error = _error_in(lines) or lines[-1]
    start = next((place for place, line in enumerate(lines) if line.strip() in error), len(lines))
    nearby = lines[max(start - _MOST_LINES // 2, 0) :][:_MOST_LINES]
    rest = [line for line in nearby if line.strip() not in error]
    return [shorten(one_line(line), _LONGEST_LINE) for line in dict.fromkeys([error, *rest])]
