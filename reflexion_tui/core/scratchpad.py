"""Where a strategy can try code out, without spending a trial."""

from collections.abc import Sequence
from typing import Protocol


class Scratchpad(Protocol):
    async def passes(self, code: str, entry_point: str, assertions: Sequence[str]) -> bool:
        """Whether this Python code, confined as a candidate is, meets every assertion."""
