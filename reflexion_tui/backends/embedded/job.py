"""One request, from its prompt to the end of its reply."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from reflexion_tui.backends.embedded.native import Weights
from reflexion_tui.backends.embedded.sampler import Sampler
from reflexion_tui.core.errors import Fault

_MATCH = 3  # tokens that must agree before a guess is worth its cost
Send = Callable[[dict[str, Any]], None]


class Guesser:
    """Guesses a reply's next tokens from text that it is likely to repeat."""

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


@dataclass(frozen=True)
class Order:
    id: int
    prompt: list[int]
    max_tokens: int
    stop: Sequence[str] = ()
    likely: Sequence[int] = ()
    lasting_length: int = 0  # how much of the prompt a retry is likely to begin with
    saved_length: int = 0  # how much of it later commands are likely to begin with
    markers: str = ""  # the control tokens in this text are spelled out in the reply


class Job:
    def __init__(self, order: Order, weights: Weights, sampler: Sampler, send: Send) -> None:
        self.order, self.sampler = order, sampler
        self._weights, self._send = weights, send
        self.pending = list(order.prompt)  # not yet in llama.cpp's memory
        self.checkpoints: set[int] = set()  # the lengths at which to keep a copy of the sequence
        self.computed = 0
        self.is_replying = False
        self.guessed_right = False
        self._guesser = Guesser(order.likely, order.prompt)
        self._likely_next: list[int] = []
        self._generated = 0
        self._stopped = False
        self._recent_text = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._write_forced()

    @property
    def is_finished(self) -> bool:
        return self._stopped or self._generated >= self.order.max_tokens

    @property
    def tokens_left(self) -> int:
        return self.order.max_tokens - self._generated

    def guess(self, limit: int) -> list[int]:
        """Tokens that may come after the pending ones."""
        guess = self._likely_next or self._guesser.guess(limit)
        return guess[: self.tokens_left - 1]

    def write(self, token: int) -> None:
        """Add a sampled token to the reply, and whatever the grammar then forces."""
        self.is_replying = True
        self._write(token)
        self._write_forced()

    def report_reading(self, tokens_read: int) -> None:
        if 0 < tokens_read < len(self.order.prompt):
            self._send({"id": self.order.id, "read": tokens_read / len(self.order.prompt)})

    def report_end(self) -> None:
        usage = [len(self.order.prompt), self._generated, not self._stopped, self.computed]
        self._send({"id": self.order.id, "usage": usage})

    def report_fault(self, fault: Fault) -> None:
        self._send({"id": self.order.id, "refused": str(fault)})

    def _write(self, token: int) -> None:
        self._generated += 1
        self.pending.append(token)
        self._guesser.add(token)
        piece = self._weights.piece(token)
        is_end = self._weights.ends_reply(token)
        if not (piece or is_end) and (spelling := self._weights.text(token)) in self.order.markers:
            piece = spelling.encode()
        if text := self._decoder.decode(piece):
            self._send({"id": self.order.id, "text": text})
        longest_stop = max(map(len, self.order.stop), default=0)
        self._recent_text = self._recent_text[max(len(self._recent_text) - longest_stop, 0) :] + text
        self._stopped = is_end or any(stop in self._recent_text for stop in self.order.stop)

    def _write_forced(self) -> None:
        """Forced text is read in one batch, as a prompt is. If it ends the reply, it is not read at all."""
        self._likely_next = []
        if self.is_finished:
            return
        text, ends_reply = self.sampler.forced()
        tokens = self._weights.spell(text)
        is_whole = ends_reply and bool(tokens or not text)
        if not is_whole:
            # The last token may be the start of a longer one that the model prefers, so it is only a guess.
            tokens, self._likely_next = tokens[:-1], tokens[-1:]
        for token in tokens:
            if self.is_finished:
                return
            self.sampler.accept(token)
            self._write(token)
        self._stopped |= is_whole
