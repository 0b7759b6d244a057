"""An edit, cut into the smallest pieces that can each be left out."""

import itertools
import keyword
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.alignment import Gap, differences, equal_pairs
from reflexion_tui.tasks.repo.edits.outline import Definition, descendants, outline
from reflexion_tui.tasks.repo.edits.placeholders import does_nothing
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.edits.syntax import Line, words_in

_NEVER_VARIABLES = {*keyword.kwlist, "throw", "new", "null", "nil", "true", "false", "then", "fi", "end"}


class Difference(NamedTuple):
    file: str
    order: int
    change: Change
    removes_code: bool  # more of it than it adds
    ties: frozenset[Hashable]  # differences that share one stand or fall together


Piece = tuple[Difference, ...]


def pieces_of(files: Mapping[str, str], changed: Mapping[str, str]) -> list[Piece]:
    """A name that the edit brings in or takes away ties all its mentions together, tested or not."""
    versions = [_Versions(Source(name, files[name]), Source(name, text)) for name, text in changed.items()]
    shared = {name for each in versions for name in each.changed_names()}
    groups: list[list[Difference]] = []
    for difference in (difference for each in versions for difference in each.differences(shared)):
        tied = [group for group in groups if any(difference.ties & other.ties for other in group)]
        groups = [group for group in groups if group not in tied]
        groups.append([*itertools.chain(*tied), difference])
    return [tuple(group) for group in groups]


def with_pieces(files: Mapping[str, str], pieces: Iterable[Piece]) -> dict[str, str]:
    changes = defaultdict(list)
    for difference in sorted(itertools.chain(*pieces), key=lambda difference: difference.order):
        changes[difference.file].append(difference.change)
    return {name: Source(name, files[name]).changed(changes[name]).text for name in files if name in changes}


def _words(lines: Iterable[Line]) -> set[str]:
    words = words_in(" ".join(line.code for line in lines))
    return {word for word in words if word.isidentifier()} - _NEVER_VARIABLES


def _units(definitions: Sequence[Definition]) -> Iterator[Definition]:
    """Functions and methods, and what stands beside them."""
    for definition in definitions:
        yield from _units(definition.parts) if definition.has_members else [definition]


class _Versions:
    def __init__(self, old: Source, new: Source) -> None:
        self._name, self._old, self._new = old.name, old.lines, new.lines
        self._old_outline, self._new_outline = outline(old.lines), outline(new.lines)

    def changed_names(self) -> set[str]:
        """Those that other code may rely on: of what was added or removed, and of changed signatures."""
        old, new = (self._interface(each) for each in (self._old_outline, self._new_outline))
        return {name for name, _ in old ^ new}

    def _interface(self, definitions: Sequence[Definition]) -> set[tuple[str, int]]:
        names = set()
        for each in (*definitions, *_units(definitions)):
            if each.kind == "import":
                names |= {(word, 0) for word in each.words - {"import", "from", "as"}}
            elif each.name:
                commas = each.header.count(",") if each.kind == "function" else 0
                names.add((each.name.split()[0], commas))
        return names

    def differences(self, shared: set[str]) -> Iterator[Difference]:
        found = (gap for stretch in self._stretches() for gap in differences(self._old, self._new, stretch))
        gaps = [part for gap in found for part in self._cut(gap)]
        old_units, new_units = (self._unit_at(each) for each in (self._old_outline, self._new_outline))
        for order, gap in enumerate(gaps):
            old, new = self._old[gap.old.start : gap.old.stop], self._new[gap.new.start : gap.new.stop]
            mentioned = _words([*old, *new])
            ties: set[Hashable] = set(mentioned & shared)
            before, after = old_units.get(gap.old.start), new_units.get(gap.new.start)
            # A gap at the very end of a function has that function on one side only.
            before = before if gap.old else old_units.get(gap.old.start - 1) or before
            after = after if gap.new else new_units.get(gap.new.start - 1) or after
            if before and after and before.name == after.name:
                ties |= {(before, word) for word in mentioned & (before.words ^ after.words)}
            removed, added = (sum(not does_nothing(line) for line in side) for side in (old, new))
            change = Change(gap.old.start, gap.old.stop, [line.text for line in new])
            yield Difference(self._name, order, change, removed > added, frozenset(ties))

    def _unit_at(self, definitions: Sequence[Definition]) -> dict[int, Definition]:
        return {place: unit for unit in _units(definitions) for place in range(unit.start, unit.stop)}

    def _stretches(self) -> Iterator[Gap]:
        """Each definition that both versions have, and what lies between. No difference spans two."""
        olds, news = (
            [unit for unit in _units(each) if unit.name] for each in (self._old_outline, self._new_outline)
        )
        edges = [(0, 0)]
        for first, second in equal_pairs([old.name for old in olds], [new.name for new in news]):
            edges += [(olds[first].start, news[second].start), (olds[first].stop, news[second].stop)]
        for start, stop in itertools.pairwise([*edges, (len(self._old), len(self._new))]):
            yield Gap(range(start[0], stop[0]), range(start[1], stop[1]))

    def _cut(self, gap: Gap) -> Iterator[Gap]:
        """Removed lines are cut into statements, and lines that are only added into definitions."""
        if not gap.old:
            for part in _parts(gap.new, [*self._new_outline, *_units(self._new_outline)]):
                yield Gap(gap.old, part)
            return
        parts = list(_parts(gap.old, descendants(self._old_outline)))
        functions = {
            each.head for each in descendants(self._old_outline) if each.kind in ("function", "class")
        }
        # The new lines take the place of the last statement, so that none is left behind a `return`.
        replaced = next((part for part in reversed(parts) if functions.isdisjoint(part)), parts[-1])
        for part in parts:
            edge = gap.new.start if part.start < replaced.start else gap.new.stop
            yield Gap(part, gap.new if part is replaced else range(edge, edge))


def _parts(places: range, definitions: Iterable[Definition]) -> Iterator[range]:
    """Cut between the outermost definitions that lie wholly within the places."""
    inside = [each for each in definitions if each.start in places and each.stop <= places.stop]
    outermost: list[Definition] = []
    for each in sorted(inside, key=lambda each: each.start):
        if not outermost or each.start >= outermost[-1].stop:
            outermost.append(each)
    # Blank lines stay on the side of a definition on which the run has them.
    begins_blank = bool(outermost) and outermost[0].lines[places.start].is_blank
    cuts = [
        first.stop if begins_blank else max(second.top, first.stop)
        for first, second in itertools.pairwise(outermost)
    ]
    yield from itertools.starmap(range, itertools.pairwise([places.start, *cuts, places.stop]))
