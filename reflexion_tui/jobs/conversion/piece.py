"""A rule writes its answer piece by piece."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

MOST_PLACES = 4  # a rule can take the first few of a request's numbers or dates, or the last few


class Piece(NamedTuple):
    cost: float  # the more likely it is to fit by chance, the higher
    of: Callable[[str], str | None]  # its text for a request; None if it does not apply


def places_of(place: int, count: int) -> Iterator[tuple[int, float]]:
    """The indexes of one item among several, from the start and from the end, with their costs."""
    if place < MOST_PLACES:
        yield place, 0.2 * place
    if count - place <= MOST_PLACES:
        yield place - count, 0.2 * (count - place) - 0.15
