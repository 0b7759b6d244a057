"""Continuous batching: every running request advances in one decode, over cached prefixes."""

import codecs
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from reflexion_tui.backends.embedded.native import Context, Sampler, Weights
from reflexion_tui.backends.embedded.speculation import Guesser

# Quantised CPU kernels take four rows at a time, so guesses that fill a block are cheap.
_BLOCK = 4
_WORTH_WAITING_FOR = 8  # shared tokens


@dataclass(eq=False)
class Slot:
    """A sequence in the KV cache. It outlives its request, to lend its prefix to later ones."""

    number: int
    tokens: list[int] = field(default_factory=list)
    last_used: int = 0


@dataclass(eq=False)
class Job:
    id: int
    prompt: list[int]
    max_tokens: int
    stop: Sequence[str]
    sampler: Sampler
    guesser: Guesser
    pending: list[int] = field(default_factory=list)  # not yet in the cache
    computed: int = 0
    generated: int = 0
    text: str = ""
    guessed_right: bool = False
    decoder: codecs.IncrementalDecoder = field(
        default_factory=lambda: codecs.getincrementaldecoder("utf-8")("replace")
    )


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(
        1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    )


class Scheduler:
    def __init__(
        self,
        weights: Weights,
        context: Context,
        parallel: int,
        speculate: bool,
        send: Callable[[dict[str, Any]], None],
    ) -> None:
        self._weights, self._context, self._parallel, self._send = weights, context, parallel, send
        self._speculate = speculate and weights.rewinds
        self._slots = [Slot(number) for number in range(context.sequences)]
        self._waiting: deque[Job] = deque()
        self._running: dict[Job, Slot] = {}
        self._clock = itertools.count(1)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def submit(self, job: Job) -> None:
        self._waiting.append(job)

    def cancel(self, job_id: int) -> None:
        for job in [*self._waiting, *self._running]:
            if job.id == job_id:
                self._retire(job)

    def step(self) -> None:
        while self._waiting and len(self._running) < self._parallel and self._admit(self._waiting[0]):
            self._waiting.popleft()
        rows: list[tuple[int, int, int, bool]] = []
        to_sample: list[tuple[Job, int, list[int]]] = []
        guesses = self._guesses()
        # Replies go first, so that a long prompt never stalls them.
        for job, slot in sorted(self._running.items(), key=lambda entry: not entry[0].generated):
            room = self._context.batch_size - len(rows)
            fed, job.pending = job.pending[:room], job.pending[room:]
            guess = guesses.get(job, [])
            first_sampled = len(fed) - 1 if not job.pending else len(fed)
            if not job.pending:
                to_sample.append((job, len(rows) + first_sampled, guess))
            for offset, token in enumerate(fed + guess):
                rows.append((slot.number, len(slot.tokens) + offset, token, offset >= first_sampled))
            slot.tokens += fed
        self._context.decode(rows)
        for job, row, guess in to_sample:
            self._advance(job, row, guess)

    def _admit(self, job: Job) -> bool:
        source = max(self._slots, key=lambda slot: self._reusable(slot, job))
        reused = self._reusable(source, job)
        about_to_be_cached = (
            _shared(other.prompt, job.prompt) for other in self._running if not other.generated
        )
        if self._weights.rewinds and max(about_to_be_cached, default=0) > reused + _WORTH_WAITING_FOR:
            return False
        free = self._context.cells - sum(len(each.prompt) + each.max_tokens for each in [job, *self._running])
        if free < 0:
            return False
        idle = sorted(set(self._slots) - set(self._running.values()), key=lambda slot: slot.last_used)
        if source in idle and reused * 2 > len(source.tokens):
            slot = source
            self._cut(slot, reused)
        else:
            slot = next(slot for slot in idle if slot is not source)
            self._cut(slot, 0)
            if reused:
                self._context.copy(source.number, slot.number, reused)
                slot.tokens = source.tokens[:reused]
        for cached in reversed(idle):
            if cached is not slot:
                if len(cached.tokens) > free:
                    self._cut(cached, 0)
                free -= len(cached.tokens)
        job.pending = job.prompt[reused:]
        job.computed = len(job.pending)
        self._running[job] = slot
        return True

    def _reusable(self, slot: Slot, job: Job) -> int:
        # The last token is always computed, for its logits.
        length = min(_shared(slot.tokens, job.prompt), len(job.prompt) - 1)
        extends = length == len(slot.tokens) and slot not in self._running.values()
        return length if self._weights.rewinds or extends else 0

    def _cut(self, slot: Slot, length: int) -> None:
        self._context.cut(slot.number, length)
        del slot.tokens[length:]

    def _guesses(self) -> dict[Job, list[int]]:
        replying = [job for job in self._running if job.generated]
        spare = -len(replying) % _BLOCK if self._speculate else 0
        guesses = {}
        for job in sorted(replying, key=lambda job: not job.guessed_right):
            guesses[job] = job.guesser.guess(min(spare, job.max_tokens - job.generated - 1))
            spare -= len(guesses[job])
        return guesses

    def _advance(self, job: Job, row: int, guess: list[int]) -> None:
        """Sample as usual at each guessed position, so a guess never changes what is written."""
        slot, before = self._running[job], len(job.text)
        for accepted in range(len(guess) + 1):
            token = self._context.sample(job.sampler, row + accepted)
            job.generated += 1
            job.guesser.add(token)
            job.text += job.decoder.decode(self._weights.piece(token))
            stopped = self._weights.ends_reply(token) or any(stop in job.text for stop in job.stop)
            finished = stopped or job.generated >= job.max_tokens
            if finished or accepted == len(guess) or token != guess[accepted]:
                break
            slot.tokens.append(token)
        job.pending = [token]
        job.guessed_right = bool(guess) and accepted == len(guess)
        if guess:
            self._cut(slot, len(slot.tokens))
        if text := job.text[before:]:
            self._send({"id": job.id, "text": text})
        if finished:
            self._send({"id": job.id, "usage": [len(job.prompt), job.generated, not stopped, job.computed]})
            self._retire(job)

    def _retire(self, job: Job) -> None:
        job.sampler.free()
        if job in self._running:
            self._running.pop(job).last_used = next(self._clock)
        else:
            self._waiting.remove(job)
