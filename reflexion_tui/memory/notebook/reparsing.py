"""Reading only the part of a notebook that has changed, so that an edit costs little in a large one."""

import bisect
import heapq
import re
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from reflexion_tui.core.lesson import Scope
from reflexion_tui.memory.notebook.parsing import Part, parse

# Where a heading or a lesson opens with such a line, what precedes it and what follows it are read
# independently. With a bar, the line could become a table's header.
_BOUNDARY = re.compile(r"(?:#{1,6} |[-*+] [^\W\d_])[^\r\n|]*\r?\n")
_START = attrgetter("start")


class Splice(NamedTuple):
    """The earlier parts that start between these two offsets give way to `parts`."""

    start: int
    stop: int
    parts: list[Part]


def reparse(before: str, parts: Sequence[Sequence[Part]], after: str, where: object) -> Splice | None:
    """`parts` are the earlier headings and entries. Nothing if the change reaches far, as a fence does."""
    same_start = Prefix.similarity(before, after)
    same_end = min(Postfix.similarity(before, after), min(len(before), len(after)) - same_start)
    opening = _boundary_before(before, parts, same_start)
    closing = _boundary_after(before, parts, len(before) - same_end)
    start, scope = (opening.start, opening.scope) if opening else (0, Scope())
    stop = before.index("\n", closing.start) + 1 if closing else len(before)
    growth = len(after) - len(before)
    old, new = before[start:stop], after[start : stop + growth]
    if "---" in (before[:3], after[:3]) and re.search(r"---|\.\.\.", f"{old}\n{new}"):
        return None  # front matter may have gained or lost its end
    found = [part.shifted(start) for part in parse(new, where, scope)]
    if not closing:
        return Splice(start, stop, found)
    if found and found[-1].start == closing.start + growth and str(found[-1].scope) == str(closing.scope):
        return Splice(start, closing.start, found[:-1])
    return None


def count_before(parts: Sequence[Part], offset: int) -> int:
    return bisect.bisect_left(parts, offset, key=_START)


def _boundary_before(text: str, parts: Sequence[Sequence[Part]], offset: int) -> Part | None:
    earlier = (map(kind.__getitem__, reversed(range(count_before(kind, offset)))) for kind in parts)
    nearest_first = heapq.merge(*earlier, key=_START, reverse=True)
    return next((part for part in nearest_first if _BOUNDARY.match(text, part.start, offset)), None)


def _boundary_after(text: str, parts: Sequence[Sequence[Part]], offset: int) -> Part | None:
    nearest_first = heapq.merge(*(kind[count_before(kind, offset) :] for kind in parts), key=_START)
    return next((part for part in nearest_first if _BOUNDARY.match(text, part.start)), None)
