"""Which lines of two versions belong together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from reflexion_tui.tasks.repo.edits.syntax import Line

_ALIKE = 60  # per cent
_MOST_COMPARISONS = 10_000


class Gap(NamedTuple):
    """Places in the old version, and the places in the new one that stand for them."""

    old: range
    new: range


def unequal(old: Sequence[str], new: Sequence[str]) -> list[Gap]:
    return list(_between(_equal_pairs(old, new), Gap(range(len(old)), range(len(new)))))


def differences(old: Sequence[Line], new: Sequence[Line]) -> list[Gap]:
    """Finer than `unequal`: a line that was only altered is a gap of its own. Trailing space is ignored."""
    whole = Gap(range(len(old)), range(len(new)))
    # Blank lines are everywhere, so they would pair at random and cut one difference in two.
    old_places = [place for place in whole.old if not old[place].is_blank]
    new_places = [place for place in whole.new if not new[place].is_blank]
    equal = _equal_pairs(
        [old[place].text.rstrip() for place in old_places], [new[place].text.rstrip() for place in new_places]
    )
    pairs = [(old_places[first], new_places[second]) for first, second in equal]
    gaps = []
    for gap in _between(pairs, whole):
        altered = _altered_pairs(old, new, gap)
        gaps += [Gap(range(first, first + 1), range(second, second + 1)) for first, second in altered]
        gaps += [_without_blank_edges(old, new, rest) for rest in _between(altered, gap)]
    return sorted(
        (gap for gap in gaps if gap.old or gap.new),
        key=lambda gap: (gap.old.start, gap.old.stop, gap.new.start),
    )


def _equal_pairs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    # As numbers, since RapidFuzz takes texts with the same hash for equal.
    numbers = {text: number for number, text in enumerate([*old, *new])}
    for run in Indel.opcodes([numbers[text] for text in old], [numbers[text] for text in new]):
        if run.tag == "equal":
            yield from zip(
                range(run.src_start, run.src_end), range(run.dest_start, run.dest_end), strict=True
            )


def _between(pairs: Iterable[tuple[int, int]], whole: Gap) -> Iterator[Gap]:
    old_start, new_start = whole.old.start, whole.new.start
    for old_place, new_place in (*pairs, (whole.old.stop, whole.new.stop)):
        if old_place > old_start or new_place > new_start:
            yield Gap(range(old_start, old_place), range(new_start, new_place))
        old_start, new_start = old_place + 1, new_place + 1


def _altered_pairs(old: Sequence[Line], new: Sequence[Line], gap: Gap) -> list[tuple[int, int]]:
    """The likest lines pair first, as long as the pairs do not cross."""
    if len(gap.old) * len(gap.new) > _MOST_COMPARISONS:
        return []
    # Of pairs that are as alike, that with the nearer places goes first.
    scored = [
        (
            _likeness(old[first], new[second]),
            -abs(first - gap.old.start - second + gap.new.start),
            first,
            second,
        )
        for first in gap.old
        for second in gap.new
    ]
    pairs: list[tuple[int, int]] = []
    for likeness, _, first, second in sorted(scored, reverse=True):
        if likeness >= _ALIKE and all((first - other[0]) * (second - other[1]) > 0 for other in pairs):
            pairs.append((first, second))
    return sorted(pairs)


def _likeness(old: Line, new: Line) -> float:
    if not (old.code and new.code) or old.indent != new.indent:
        return 0
    same_opening = re.split(r"\W", old.code, maxsplit=1)[0] == re.split(r"\W", new.code, maxsplit=1)[0]
    return fuzz.ratio(old.code[:300], new.code[:300]) + _ALIKE * same_opening


def _without_blank_edges(old: Sequence[Line], new: Sequence[Line], gap: Gap) -> Gap:
    old_places, new_places = gap
    while old_places and new_places and old[old_places[0]].is_blank and new[new_places[0]].is_blank:
        old_places, new_places = old_places[1:], new_places[1:]
    while old_places and new_places and old[old_places[-1]].is_blank and new[new_places[-1]].is_blank:
        old_places, new_places = old_places[:-1], new_places[:-1]
    return Gap(old_places, new_places)
