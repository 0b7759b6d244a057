"""Edits that quote the lines which they replace: SEARCH and REPLACE blocks, and the hunks of a diff."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rapidfuzz import process

from reflexion_tui.core.text import shorten
from reflexion_tui.tasks.repo.edits import placeholders
from reflexion_tui.tasks.repo.edits.source import Change, Refusal, Source
from reflexion_tui.tasks.repo.edits.syntax import Indentation, indent_of, reindented, scan, step_of

_MOST_CONTEXT_DROPPED = 3  # lines, at each end


class DiffLine(NamedTuple):
    mark: Literal[" ", "-", "+"]
    text: str

    @property
    def is_quoted(self) -> bool:
        """Whether it is sought in the file. Models drop and add blank lines, so those are not."""
        return self.mark != "+" and bool(self.text.strip())


@dataclass(frozen=True)
class Replacement:
    rows: Sequence[DiffLine]
    file: str = ""  # as the reply names it
    near: int | None = None  # the line at which a diff says that it begins


class _Fit(NamedTuple):
    source: Source
    rows: Sequence[DiffLine]
    places: Sequence[int]  # of the quoted rows, in the file

    @property
    def exact_lines(self) -> int:
        quoted = (row.text for row in self.rows if row.is_quoted)
        found = (self.source.texts[place] for place in self.places)
        return sum(indent_of(one) == indent_of(other) for one, other in zip(quoted, found, strict=True))


def with_replacement(sources: Sequence[Source], replacement: Replacement, named: bool) -> Source:
    """The file that it changes. `named` says that the reply meant it for the first of them."""
    if not any(row.is_quoted for row in replacement.rows):
        return _inserted(sources, replacement, named)
    for rows in _loosened(replacement.rows):
        for group in [sources[:1], sources[1:]] if named else [sources]:
            if fits := [fit for source in group for fit in _fits(source, rows)]:
                fit = _chosen(fits, replacement.near)
                return fit.source.changed(_changes(fit))
    if changed := _within_a_line(sources, replacement.rows):
        return changed
    raise Refusal(_not_found(sources, replacement.rows))


def _inserted(sources: Sequence[Source], replacement: Replacement, named: bool) -> Source:
    if not named and len(sources) > 1:
        raise Refusal("it is not clear where the new lines go. Quote a line that stands beside them.")
    source = sources[0]
    end = len(source.texts)
    place = end if replacement.near is None else min(replacement.near, end)
    return source.changed([Change(place, place, [row.text for row in replacement.rows if row.mark == "+"])])


def _loosened(rows: Sequence[DiffLine]) -> Iterator[Sequence[DiffLine]]:
    """With less and less of the outer context, which models misquote. The removed lines must all be there."""
    yield rows
    changed = [place for place, row in enumerate(rows) if row.mark != " "]
    if not changed:
        return
    drops = itertools.product(range(_MOST_CONTEXT_DROPPED + 1), repeat=2)
    spans = (
        (min(first, changed[0]), max(len(rows) - last, changed[-1] + 1))
        for first, last in sorted(drops, key=sum)
    )
    for start, stop in dict.fromkeys(spans):
        if any(row.is_quoted for row in rows[start:stop]):
            yield rows[start:stop]


def _fits(source: Source, rows: Sequence[DiffLine]) -> Iterator[_Fit]:
    wanted = [row.text.strip() for row in rows if row.is_quoted]
    places = [place for place, text in enumerate(source.texts) if text.strip()]
    present = [source.texts[place].strip() for place in places]
    for start, text in enumerate(present):
        if text == wanted[0] and present[start : start + len(wanted)] == wanted:
            yield _Fit(source, rows, places[start : start + len(wanted)])


def _chosen(fits: Sequence[_Fit], near: int | None) -> _Fit:
    most_exact = max(fit.exact_lines for fit in fits)
    fits = [fit for fit in fits if fit.exact_lines == most_exact]
    if len(fits) == 1 or near is not None:
        return min(fits, key=lambda fit: abs(fit.places[0] - (near or 0)))
    first = fits[0].source.texts[fits[0].places[0]].strip()
    raise Refusal(
        f"the lines to replace (`{shorten(first, 80)}`) stand in {len(fits)} places. "
        "Quote more of the lines around them."
    )


def _changes(fit: _Fit) -> Iterator[Change]:
    source, known = fit.source, {text.strip() for text in fit.source.texts}
    for start, stop, added in _runs(fit):
        # Scanned with what precedes them, since they may begin inside a string.
        preceding = source.texts[:start] if source.lines[min(start, len(source.lines) - 1)].continues else []
        lines = scan(source.language, [*preceding, *added])[len(preceding) :]
        if any(placeholders.is_placeholder(line, known) for line in lines):
            added = placeholders.filled(source.lines[start:stop], lines, known, literal=True)
        yield Change(start, stop, added)


def _runs(fit: _Fit) -> list[Change]:
    """One for each run of removed and added rows. Context is never rewritten."""
    texts, places, indenter = fit.source.texts, iter(fit.places), _Indenter(fit)
    leading_blanks = itertools.takewhile(lambda row: not row.is_quoted, fit.rows)
    cursor = fit.places[0]
    for row in leading_blanks:
        if row.mark != "+" and cursor and not texts[cursor - 1].strip():
            cursor -= 1
    runs: list[Change] = []
    for is_context, rows in itertools.groupby(fit.rows, key=lambda row: row.mark == " "):
        start, added, has_removed = cursor, [], False
        for row in rows:
            if row.mark == "+":
                added.append(indenter.placed(row.text))
            elif row.is_quoted:
                place = next(places)
                start = start if has_removed else place  # blank lines that the reply passed over stay
                cursor, has_removed = place + 1, True
            elif cursor < len(texts) and not texts[cursor].strip():
                cursor, has_removed = cursor + 1, True
        if not is_context:
            runs.append(Change(start, cursor, added))
    return runs


class _Indenter:
    """Moves added lines by as much as the quoted lines are off."""

    def __init__(self, fit: _Fit) -> None:
        quoted = [row for row in fit.rows if row.is_quoted]
        pairs = [
            (row, indent_of(fit.source.texts[place])) for row, place in zip(quoted, fit.places, strict=True)
        ]
        # A context line that lacks its mark seems one space short, so removed lines are trusted first.
        trusted = [pair for pair in pairs if pair[0].mark == "-"] or [
            (row, found) for row, found in pairs if found != f" {indent_of(row.text)}"
        ]
        self._known = {indent_of(row.text): found for row, found in trusted}
        given, wanted = next(iter(self._known.items()), ("", ""))
        given_step, wanted_step = step_of(row.text for row in fit.rows), step_of(fit.source.texts)
        is_faithful = all(one == other for one, other in self._known.items())
        if is_faithful and (given or "\t" not in wanted_step):
            given_step = wanted_step
        self._given, self._wanted = Indentation(given, given_step), Indentation(wanted, wanted_step)

    def placed(self, text: str) -> str:
        if text.strip() and indent_of(text) in self._known:
            return self._known[indent_of(text)] + text.lstrip(" \t")
        return reindented(text, self._given, self._wanted)


def _within_a_line(sources: Sequence[Source], rows: Sequence[DiffLine]) -> Source | None:
    """For a search that is only a part of one line."""
    if [row.mark for row in rows] != ["-", "+"]:
        return None
    old, new = (row.text.strip() for row in rows)
    holders = [source for source in sources if old in source.text]
    if len(holders) != 1 or holders[0].text.count(old) != 1:
        return None
    lines = [text.replace(old, new) for text in holders[0].texts]
    return holders[0].changed([Change(0, len(lines), lines)])


def _not_found(sources: Sequence[Source], rows: Sequence[DiffLine]) -> str:
    names = " or ".join(source.name for source in sources)
    present = {text.strip(): None for source in sources for text in source.texts if text.strip()}
    missing = [row for row in rows if row.is_quoted and row.text.strip() not in present]
    if not missing:
        return f"the lines to replace do not follow each other in {names}. Quote them as they stand."
    line = min(missing, key=lambda row: row.mark != "-").text.strip()
    closest = process.extractOne(line[:300], list(present), score_cutoff=60)
    hint = f" The closest line is `{shorten(closest[0], 80)}`." if closest else ""
    return f"`{shorten(line, 80)}` is no line of {names}.{hint}"
