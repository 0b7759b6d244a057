"""Finding the header among a table's first rows, below any title or notes."""

import itertools
import re
import statistics
from collections.abc import Sequence

from reflexion_tui.tables.table import NameKey

FIRST_ROWS = 60
_WORDS_OF_A_PHRASE = 3
_PROSE = re.compile(r"^ \S|\b\d{4}\b")  # what follows a comma in a sentence, or holds a year
Cells = Sequence[str]


def filled_width(cells: Cells) -> int:
    """How many cells there are, less the empty ones at the end."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def holds(cells: Cells, wanted: Sequence[str], key: NameKey) -> bool:
    return set(map(key, wanted)) <= set(map(key, cells))


def by_names(rows: Sequence[Cells], wanted: Sequence[str], key: NameKey) -> int | None:
    """The place of the first row that holds every wanted name."""
    return next((place for place, cells in enumerate(rows) if wanted and holds(cells, wanted, key)), None)


def by_shape(rows: Sequence[Cells]) -> int | None:
    """The place of the first row that is about as wide as the table. Titles and notes are narrower."""
    widths = [filled_width(cells) for cells in rows]
    if not any(widths):
        return None
    usual = statistics.median_low([width for width in widths if width > 1] or [1])
    for place, width in enumerate(widths):
        stands_apart = widths[place + 1 : place + 2] == [0]
        is_wide = width >= usual or (width > usual / 2 and not stands_apart)
        if is_wide and not _is_a_title(rows[place], rows[place + 1 :]):
            return place
    return None


def _is_a_title(cells: Cells, below: Sequence[Cells]) -> bool:
    """As `Tickets, March 2024` is, however wide, above a row that reads as the names of its columns."""
    names, *rows = [each for each in below if filled_width(each)] or [[]]
    if not any(map(_PROSE.search, cells)) or any(map(_PROSE.search, names)):
        return False
    votes = _votes(names, rows)
    return len(votes) >= max(filled_width(cells), 2) and all(vote < 0 for vote in votes)


def is_missing(first: Cells, rows: Sequence[Cells]) -> bool:
    """Whether the row that was taken for the header reads as one more of the rows below it."""
    votes = _votes(first, rows)
    return any(vote > 0 for vote in votes) and sum(votes) >= 0


def _votes(first: Cells, rows: Sequence[Cells]) -> list[int]:
    columns = itertools.zip_longest(first, *rows, fillvalue="")
    return [
        _likeness(cell.strip(), values)
        for cell, *below in columns
        if cell.strip() and (values := [each.strip() for each in below if each.strip()])
    ]


def _likeness(cell: str, values: Sequence[str]) -> int:
    """Above 0 if the cell is like the values of its column, and below if it is more like a name for them."""
    if _pattern(cell) in map(_pattern, values):
        return 1
    if statistics.median(len(value.split()) for value in values) >= _WORDS_OF_A_PHRASE:
        if len(cell.split()) > _WORDS_OF_A_PHRASE or cell.endswith((".", "!")):
            return 1
        # This outweighs a like column, since a column named `spam` may well hold the word.
        return -2 if len(cell.split()) == 1 else 0
    if len({*map(_pattern, values)}) * 2 > len(values):
        return 0
    # It may still be a rare label, unless it is written as no other is.
    return -1 if any(value[0].isupper() == cell[0].isupper() for value in values) else -2


def _pattern(cell: str) -> str:
    """The same for two numbers, dates or codes of one form."""
    return re.sub(r"\d+", "0", cell)
