"""The sequences in llama.cpp's memory, which outlive their requests to lend their prefixes to later ones."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from reflexion_tui.backends.embedded.native import Context, Weights
from reflexion_tui.backends.embedded.saved_prefixes import SHORTEST, SavedPrefixes


@dataclass(eq=False)
class Slot:
    number: int
    tokens: list[int] = field(default_factory=list)
    in_use: bool = False
    last_used: int = 0


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (one, other) in pairs if one != other), min(len(first), len(second)))


class PrefixCache:
    """A recurrent state cannot be cut back, so such a model reuses only whole sequences: see `checkpoint`."""

    def __init__(self, weights: Weights, context: Context, saved: SavedPrefixes) -> None:
        self._weights, self._context, self._saved = weights, context, saved
        self._slots = [Slot(number) for number in range(context.sequences)]
        self._clock = itertools.count(1)

    def longest_shared(self, prompt: Sequence[int]) -> int:
        return max(shared_length(slot.tokens, prompt) for slot in self._slots)

    def longest_reusable(self, prompt: Sequence[int]) -> int:
        return max(self._reusable(slot, prompt) for slot in self._slots)

    def take(self, prompt: Sequence[int], spare_cells: int) -> Slot:
        """A slot with as much of the prompt as is cached. Idle slots keep at most `spare_cells` in all."""
        source = max(self._slots, key=lambda slot: self._reusable(slot, prompt))
        reused = self._reusable(source, prompt)
        if self._weights.rewinds and not source.in_use and reused * 2 > len(source.tokens):
            slot = source
            self.cut(slot, reused)
        else:
            slot = self._copy(source, reused)
        slot.in_use = True
        for idle in reversed(self._idle()):
            if len(idle.tokens) > spare_cells:
                self.cut(idle, 0)
            spare_cells -= len(idle.tokens)
        return slot

    def checkpoint(self, slot: Slot) -> None:
        """Keep a sequence as it is now, for later prompts to go on from. The copy shares its cells."""
        self._copy(slot, len(slot.tokens)).last_used = next(self._clock)

    def restore(self, prefix: Sequence[int]) -> None:
        """From the disk, if that spares much reading."""
        if len(prefix) - self.longest_reusable(prefix) >= SHORTEST and self._saved.has(prefix):
            slot = self._idle()[0]
            self.cut(slot, 0)
            if self._saved.load(prefix, slot.number):
                slot.tokens, slot.last_used = list(prefix), next(self._clock)
            else:
                self.cut(slot, 0)

    def save(self, slot: Slot, length: int) -> None:
        """The start of a sequence, for later commands."""
        if length >= SHORTEST and not self._saved.has(slot.tokens[:length]):
            copy = self._copy(slot, length)
            self._saved.save(copy.tokens, copy.number)

    def release(self, slot: Slot) -> None:
        slot.in_use = False
        # A recurrent sequence that ends in a reply seldom begins another prompt, so it is the first to go.
        slot.last_used = next(self._clock) if self._weights.rewinds else 0

    def cut(self, slot: Slot, length: int) -> None:
        self._context.cut(slot.number, length)
        del slot.tokens[length:]

    def _idle(self) -> list[Slot]:
        """The least recently used comes first."""
        return sorted((slot for slot in self._slots if not slot.in_use), key=lambda slot: slot.last_used)

    def _copy(self, source: Slot, length: int) -> Slot:
        target = next(slot for slot in self._idle() if slot is not source or not length)
        self.cut(target, 0)
        if length:
            self._context.copy(source.number, target.number, length)
            target.tokens = source.tokens[:length]
            if not self._weights.rewinds:
                source.last_used = next(self._clock)
        return target

    def _reusable(self, slot: Slot, prompt: Sequence[int]) -> int:
        # The last token is always computed, for its logits.
        length = min(shared_length(slot.tokens, prompt), len(prompt) - 1)
        if not self._weights.rewinds:
            return length if length == len(slot.tokens) else 0
        if window := self._weights.window:
            # llama.cpp recycles cells that slid out of the window, though a shorter sequence needs them.
            return length if 0 <= self._context.first_position(slot.number) <= max(length - window, 0) else 0
        return length
