"""What recall needs from an embedding model."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

Vectors = NDArray[Any]


class Embedder(Protocol):
    name: str

    @property
    def vector(self) -> Callable[[str], Vectors]:
        """Gives one of length 1, so that the product of two is their similarity."""

    def word_vectors(self, words: Sequence[str]) -> Vectors:
        """A row for each word, as it is meant among the others."""
