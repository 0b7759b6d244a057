"""Making a function do nothing, to see whether the tests need anything of it.

Tests fail without the code that they test. Without code that only checks, they pass.
"""

import re
from collections.abc import Iterator

from reflexion_tui.tasks.repo.edits.outline import Definition, outline
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.helpers import leaves, may_count_failures, returns_a_value

_OPENS_A_BODY = re.compile(r"(?:\)|=>|\b(?:sub|function) \w+)[^(){}]*\{")
_ONE_LINE_BODY = re.compile(r"(?<=\):).+|(?<==>).+")
_ASSERTS_EQUALITY = re.compile(r"assert .* == \w+(?:,.*)?$")


def emptied(source: Source, name: str) -> Iterator[Source]:
    """Once for each way of saying "nothing is wrong". A function that is gone is empty already."""
    found = [each for each in leaves(outline(source.lines)) if each.name == name and each.kind == "function"]
    if not found:
        yield source
        return
    function, is_python = found[-1], source.language == "python"
    if source.language == "bash":
        results = ["0"]
    elif returns_a_value(function):
        results = ["True" if is_python else "true", *["0"] * may_count_failures(function)]
    else:
        results = [""]
    yield from (source.changed([_returning(result, function, source)]) for result in results)
    # A check may also hand on what it has checked, or be a decorator.
    asserts = [
        at for at in range(function.head, function.stop) if _ASSERTS_EQUALITY.match(source.lines[at].code)
    ]
    if is_python and asserts and returns_a_value(function):
        yield source.changed(Change(at, at + 1, [f"{source.lines[at].indent}pass"]) for at in asserts)


def _returning(result: str, function: Definition, source: Source) -> Change:
    header = "\n".join(source.texts[function.head : function.body])
    if source.language != "python" and (opening := _OPENS_A_BODY.search(header)):
        guard = "if (true) " * (source.language == "java")  # which refuses code that is never reached
        header = f"{header[: opening.end()]} {guard}return {result};{header[opening.end() :]}"
    elif any(line.code for line in source.lines[function.body : function.stop]):
        first = next(line for line in source.lines[function.body : function.stop] if line.code)
        header += f"\n{first.indent}return {result}"
    else:
        header = _ONE_LINE_BODY.sub(
            f" return {result}" if "def " in header else f" {result};", header, count=1
        )
    return Change(function.head, function.body, header.split("\n"))
