"""Which Python functions are likeliest to hold the fault, by what the failing tests run and name."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.outline import Definition, descendants, outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.testing.results import Outcome, Result

_MOST_FUNCTIONS = 3
_NEARLY_AS_LIKELY = 0.55  # of the best score; a model retypes whatever it is shown, and may break it
_MOST_TEST_LINES = 14


class Located(NamedTuple):
    file: str
    owner: Definition | None  # its class
    function: Definition

    @property
    def name(self) -> str:
        return ".".join(each.name for each in (self.owner, self.function) if each)


def likeliest_functions(
    traced: Outcome, read: Callable[[str], str], may_change: Callable[[str], bool], goal: str
) -> list[Located]:
    """The likeliest first. Empty if the tests run none, as when their file cannot be loaded."""
    visitors: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))  # by file and line
    for result in traced.results.values():
        for visit in result.visits:
            visitors[visit.file][visit.line - 1].add(result.name)
    failing = {result.name for result in traced.failures}
    scores: dict[Located, float] = {}
    for file in filter(may_change, visitors):
        for each in _functions(file, outline(Source(file, read(file)).lines), None):
            lines = range(each.function.body, each.function.stop)
            by_line = (visitors[file][line] for line in lines)
            suspicion = max((ochiai(len(it & failing), len(it), len(failing)) for it in by_line), default=0)
            # A call with the wrong arguments fails before any line of its function runs.
            if suspicion or _is_refusing(each, traced.failures):
                scores[each] = suspicion + _witnesses(each, traced.failures, goal)
    ranked = sorted(scores, key=lambda each: -scores[each])[:_MOST_FUNCTIONS]
    return [each for each in ranked if scores[each] >= _NEARLY_AS_LIKELY * scores[ranked[0]]]


def relocated(located: Sequence[Located], sources: Mapping[str, Source]) -> list[Located]:
    """The same functions, in files that have been edited."""
    now = {
        _identity(each): each
        for name, source in sources.items()
        for each in _functions(name, outline(source.lines), None)
    }
    return [now[identity] for identity in map(_identity, located) if identity in now]


def _identity(found: Located) -> tuple[str, str, str]:
    """A property and its setter have one name."""
    return found.file, found.name, found.function.decorators


def ochiai(failing_visitors: int, visitors: int, failing: int) -> float:
    """Of a line, by counts of tests. It is high where all the failing tests come by, and few others."""
    return failing_visitors / math.sqrt(failing * visitors or 1)


def shown_test(test: Result, read: Callable[[str], str]) -> str:
    """Of a long test, its header and the lines that lead up to the failure."""
    name = re.split(r"::|\.", test.name.partition("[")[0])[-1]
    for file in test.files:
        source = Source(file, read(file))
        lines = [place.line - 1 for place in test.places if place.file == file]
        namesakes = [each for each in descendants(outline(source.lines)) if each.name == name]
        holding = [each for each in namesakes if any(each.start <= line < each.stop for line in lines)]
        if len(found := holding or namesakes) == 1:
            [function] = found
            statements = (each for each in function.parts if lines and each.start <= lines[0] < each.stop)
            stop = next((each.stop for each in statements), function.stop)
            body = source.texts[max(function.body, stop - _MOST_TEST_LINES) : stop]
            code = textwrap.dedent("\n".join([*source.texts[function.head : function.body], *body]))
            return f"This test states what the code must do:\n```python\n{code}\n```\n"
    return ""


def _functions(file: str, definitions: Sequence[Definition], owner: Definition | None) -> Iterator[Located]:
    for each in definitions:
        if each.kind == "function":
            yield Located(file, owner, each)
        else:
            yield from _functions(file, each.parts, each if each.kind == "class" else owner)


def _is_refusing(found: Located, failures: Sequence[Result]) -> bool:
    """Whether a test calls it with arguments that it does not take."""
    return any(each.error.startswith(f"TypeError: {found.name}() ") for each in failures)


def _witnesses(found: Located, failures: Sequence[Result], goal: str) -> float:
    """Up to one each for a test's last call, a test's name and the goal. A refused call counts for two."""
    name, owner = _words(found.function.name), _words(found.owner.name if found.owner else "")
    titles = _words(" ".join(each.name.rpartition("/")[2] for each in failures))
    last = {(visit.file, visit.line - 1) for each in failures for visit in each.visits if visit.is_last}
    lines = range(found.function.body, found.function.stop)
    return (
        any((found.file, line) in last for line in lines)
        + 2 * _is_refusing(found, failures)
        + len((name | owner) & titles) / max(len(name | owner), 1)
        + (name <= _words(goal))
    )


def _words(text: str) -> set[str]:
    """The same for `split_before` and `SplitBefore`."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", text)}
