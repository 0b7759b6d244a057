"""Giving a reply's lines the indentation of the file that they go into."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.syntax import indent_of


class Indentation(NamedTuple):
    base: str  # of one line, which both sides have
    step: str  # what each further level adds; empty if the text does not show it


def step_of(texts: Iterable[str]) -> str:
    """The commonest indent of a block's first line. A line that is only wrapped says nothing about it."""
    steps: Counter[str] = Counter()
    for opener, line in itertools.pairwise(text for text in texts if text.strip()):
        outer, inner = indent_of(opener), indent_of(line)
        if inner.startswith(outer) and inner != outer and not opener.rstrip().endswith((",", "\\", "(")):
            steps[inner.removeprefix(outer)] += 1
    return steps.most_common(1)[0][0] if steps else ""


def reindented(text: str, given: Indentation, wanted: Indentation) -> str:
    given_step = given.step or wanted.step or "    "
    wanted_step = wanted.step or given_step
    if not text.strip() or (given.base, given_step) == (wanted.base, wanted_step):
        return text
    levels, alignment = divmod(_width(indent_of(text)) - _width(given.base), _width(given_step))
    if levels >= 0:
        indent = wanted.base + wanted_step * levels
    else:
        indent = wanted.base[: max(len(wanted.base) + levels * len(wanted_step), 0)]
    return indent + " " * alignment + text.lstrip(" \t")


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))
