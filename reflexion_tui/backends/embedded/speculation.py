"""Guessing a reply's next tokens from text that it is likely to repeat."""

from collections.abc import Sequence

_MATCH = 5  # tokens that must agree before a guess is worth its cost


class Guesser:
    def __init__(self, *sources: Sequence[int]) -> None:
        """Later sources win."""
        self._tokens: list[int] = []
        self._follower: dict[tuple[int, ...], int] = {}
        for source in sources:
            for token in source:
                self.add(token)

    def add(self, token: int) -> None:
        self._follower[tuple(self._tokens[-_MATCH:])] = len(self._tokens)
        self._tokens.append(token)

    def guess(self, limit: int) -> list[int]:
        start = self._follower.get(tuple(self._tokens[-_MATCH:]))
        return [] if start is None else self._tokens[start : start + limit]
