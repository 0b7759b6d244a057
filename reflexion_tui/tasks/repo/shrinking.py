"""Leaving out of a passing edit whatever it passes without."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence

from reflexion_tui.tasks.repo.edits.pieces import Piece, pieces_of, with_pieces

_MOST_RUNS = 40


class Shrinker:
    def __init__(
        self,
        files: Mapping[str, str],
        changed: Mapping[str, str],
        passes: Callable[[dict[str, str]], Awaitable[bool]],
    ) -> None:
        self._files, self._passes = files, passes
        self._pieces = self._kept = pieces_of(files, changed)
        self._deadline, self._runs, self._is_cut_short = 0.0, 0, False
        self.smallest = dict(changed)
        self.is_complete = False  # each piece that is kept has been shown to be needed

    @property
    def left_out(self) -> int:
        return len(self._pieces) - len(self._kept)

    async def shrink(self, seconds: float) -> None:
        """No run begins once the seconds are over. What removes code is tried first."""
        self._deadline = time.monotonic() + seconds
        removals = [piece for piece in self._pieces if any(each.removes_code for each in piece)]
        await self._leave_out(removals)
        await self._leave_out([piece for piece in self._pieces if piece not in removals])
        self.is_complete = not self._is_cut_short

    async def _leave_out(self, pieces: Sequence[Piece]) -> None:
        """All of them at once, or else each half in turn."""
        if not pieces:
            return
        # With no piece at all, the tests are known to fail.
        if rest := [piece for piece in self._kept if piece not in pieces]:
            if self._runs == _MOST_RUNS or time.monotonic() > self._deadline:
                self._is_cut_short = True
                return
            self._runs += 1
            if await self._passes(smaller := with_pieces(self._files, rest)):
                self._kept, self.smallest = rest, smaller
                return
        if middle := len(pieces) // 2:
            await self._leave_out(pieces[:middle])
            await self._leave_out(pieces[middle:])
