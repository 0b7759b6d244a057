"""Which Python functions are likeliest to hold the fault, by what the failing tests run and name."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.outline import Definition, descendants, outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.testing.results import Outcome, Result

_MOST_FUNCTIONS = 3
_NEARLY_AS_LIKELY = 0.7  # of the best score; a model retypes whatever it is shown, and may break it
_MOST_TEST_LINES = 14


class Located(NamedTuple):
    file: str
    owner: Definition | None  # its class
    function: Definition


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
            suspicion = max((_ochiai(visitors[file][line], failing) for line in lines), default=0)
            # A call with the wrong arguments fails before any line of its function runs.
            if suspicion or _is_refusing(each, traced.failures):
                scores[each] = suspicion + _mentions(each, traced.failures, goal)
    ranked = sorted(scores, key=lambda each: -scores[each])[:_MOST_FUNCTIONS]
    return [each for each in ranked if scores[each] >= _NEARLY_AS_LIKELY * scores[ranked[0]]]


def body_of(test: Result, read: Callable[[str], str]) -> str:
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
            return textwrap.dedent("\n".join([*source.texts[function.head : function.body], *body]))
    return ""


def _functions(file: str, definitions: Sequence[Definition], owner: Definition | None) -> Iterator[Located]:
    for each in definitions:
        if each.kind == "function":
            yield Located(file, owner, each)
        else:
            yield from _functions(file, each.parts, each if each.kind == "class" else owner)


def _ochiai(visitors: set[str], failing: set[str]) -> float:
    """High where all the failing tests come by, and few others."""
    return len(visitors & failing) / math.sqrt(len(failing) * len(visitors) or 1)


def _is_refusing(found: Located, failures: Sequence[Result]) -> bool:
    name = ".".join(each.name for each in (found.owner, found.function) if each)
    return any(each.error.startswith(f"TypeError: {name}() ") for each in failures)


def _mentions(found: Located, failures: Sequence[Result], goal: str) -> float:
    """One for each witness that names the function: a test's name, an error's place or words, the goal."""
    name, owner = found.function.name, found.owner.name if found.owner else ""
    titles = [_words(each.name.rpartition("/")[2]) for each in failures]
    innermost = [(each.places[-1].file, each.places[-1].function) for each in failures if each.places]
    return (
        any(_words(name) in title for title in titles)
        + any(_words(owner) in title for title in titles if owner) / 2
        + ((found.file, name) in innermost or _is_refusing(found, failures))
        + (_words(name) in _words(goal))
    )


def _words(text: str) -> str:
    """The same for `split_before` and `SplitBefore`. The spaces around it let only whole words match."""
    return f" {' '.join(re.findall(r'[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])', text)).lower()} "
