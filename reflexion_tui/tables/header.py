"""Finding the header among a table's first rows, below any title or notes."""

import statistics
from collections.abc import Sequence

from reflexion_tui.tables.table import NameKey

FIRST_ROWS = 60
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
        if width >= usual or (width > usual / 2 and not stands_apart):
            return place
    return None
