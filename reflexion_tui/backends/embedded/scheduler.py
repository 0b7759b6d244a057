"""Continuous batching: every running request advances in one decode, over cached prefixes."""

from collections import deque
from dataclasses import dataclass

from reflexion_tui.backends.embedded.job import Job
from reflexion_tui.backends.embedded.native import BatchToken, Context, Weights
from reflexion_tui.backends.embedded.prefixes import PrefixCache, Slot, shared_length
from reflexion_tui.backends.embedded.saved_prefixes import SavedPrefixes
from reflexion_tui.core.errors import Fault

# Quantised CPU kernels take four rows at a time, so guesses that fill a block are cheap.
_BLOCK = 4
_WORTH_SHARING = 8  # tokens


@dataclass(frozen=True)
class _Turn:
    """A job's part in one batch."""

    job: Job
    row: int  # whose logits choose its next token; those for its guesses follow
    guess: list[int]


class Scheduler:
    def __init__(
        self, weights: Weights, context: Context, saved: SavedPrefixes, parallel: int, speculate: bool
    ) -> None:
        self._context, self._parallel, self._rewinds = context, parallel, weights.rewinds
        self._speculate = speculate and weights.rewinds
        self._cache = PrefixCache(weights, context, saved)
        self._waiting: deque[Job] = deque()
        self._running: dict[Job, Slot] = {}

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._end_if_finished(job)

    def cancel(self, job_id: int) -> None:
        for job in [*self._waiting, *self._running]:
            if job.order.id == job_id:
                self._retire(job)

    def step(self) -> None:
        while self._waiting and len(self._running) < self._parallel and self._may_start(self._waiting[0]):
            self._start(self._waiting.popleft())
        rows, turns = self._batch()
        filler = self._filler(rows, turns)
        self._context.decode(rows + filler)
        if filler:
            self._context.cut(filler[0].sequence, filler[0].position)
        for job, slot in self._running.items():
            job.report_reading(len(slot.tokens))
            if len(slot.tokens) in job.checkpoints:
                job.checkpoints.remove(len(slot.tokens))
                self._cache.checkpoint(slot)
        for turn in turns:
            if not turn.job.is_replying:
                self._cache.save(self._running[turn.job], turn.job.order.saved_length)
            try:
                self._advance(turn)
            except Fault as fault:
                turn.job.report_fault(fault)
                self._retire(turn.job)

    def _spare_cells(self, newcomer: Job) -> int:
        jobs = [newcomer, *self._running]
        return self._context.cells - sum(len(job.order.prompt) + job.order.max_tokens for job in jobs)

    def _may_start(self, job: Job) -> bool:
        """Not without room, nor while another job is about to compute a long part of the same prompt."""
        if self._spare_cells(job) < 0:
            return False
        reusable = self._cache.longest_reusable(job.order.prompt)
        for other, slot in self._running.items():
            shared = min(shared_length(other.order.prompt, job.order.prompt), len(job.order.prompt) - 1)
            if len(slot.tokens) < shared and shared > reusable + _WORTH_SHARING:
                if not self._rewinds:
                    other.checkpoints.add(shared)
                return False
        return True

    def _start(self, job: Job) -> None:
        prompt = job.order.prompt
        self._cache.restore(prompt[: job.order.saved_length])
        shared = self._cache.longest_shared(prompt)
        slot = self._running[job] = self._cache.take(prompt, self._spare_cells(job))
        reused = len(slot.tokens)
        del job.pending[:reused]
        job.computed = len(prompt) - reused
        if not self._rewinds:
            # Later prompts are likely to part from this one where others do.
            awaited = (shared_length(other.order.prompt, prompt) for other in self._waiting)
            places = (shared, job.order.lasting_length, *awaited)
            job.checkpoints = {place for place in places if reused + _WORTH_SHARING < place < len(prompt)}

    def _batch(self) -> tuple[list[BatchToken], list[_Turn]]:
        rows: list[BatchToken] = []
        turns: list[_Turn] = []
        guesses = self._guesses()
        # Replies go first, so that a long prompt never stalls them.
        for job, slot in sorted(self._running.items(), key=lambda entry: not entry[0].is_replying):
            room = self._context.batch_size - len(rows)
            count = min([room, *(place - len(slot.tokens) for place in job.checkpoints)])
            fed, job.pending = job.pending[:count], job.pending[count:]
            guess = [] if job.pending else guesses.get(job, [])[: room - len(fed)]
            first_sampled = len(fed) if job.pending else len(fed) - 1
            if not job.pending:
                turns.append(_Turn(job, len(rows) + first_sampled, guess))
            for offset, token in enumerate(fed + guess):
                rows.append(
                    BatchToken(slot.number, len(slot.tokens) + offset, token, offset >= first_sampled)
                )
            slot.tokens += fed
        return rows, turns

    def _filler(self, rows: list[BatchToken], turns: list[_Turn]) -> list[BatchToken]:
        """Rows that fill the last block, since three rows take half as long again as four."""
        count = -len(rows) % _BLOCK
        if not (self._speculate and 0 < count <= 2 and len(rows) + count <= self._context.batch_size):
            return []
        for turn in turns:
            if len(turn.guess) + count < turn.job.tokens_left:  # its cells are set aside already
                sequence, position, token, _ = rows[turn.row + len(turn.guess)]
                return [BatchToken(sequence, position + 1 + step, token, False) for step in range(count)]
        return []

    def _guesses(self) -> dict[Job, list[int]]:
        if not self._speculate:
            return {}
        spare = -sum(len(job.pending) for job in self._running if job.is_replying) % _BLOCK
        guesses = {}
        for job in sorted(self._running, key=lambda job: not job.guessed_right):
            guesses[job] = job.guess(spare if job.is_replying else 0)
            spare = max(spare - len(guesses[job]), 0)
        return guesses

    def _advance(self, turn: _Turn) -> None:
        """Sample as usual at each guessed position, so a guess never changes what is written."""
        job, slot = turn.job, self._running[turn.job]
        accepted = 0
        job.write(job.sampler.sample(self._context, turn.row))
        while not job.is_finished and job.pending == turn.guess[accepted : accepted + 1]:
            slot.tokens.append(job.pending.pop())
            accepted += 1
            job.write(job.sampler.sample(self._context, turn.row + accepted))
        job.guessed_right = bool(turn.guess) and accepted == len(turn.guess)
        if turn.guess:
            self._cache.cut(slot, len(slot.tokens))
        self._end_if_finished(job)

    def _end_if_finished(self, job: Job) -> None:
        if job.is_finished:
            job.report_end()
            self._retire(job)

    def _retire(self, job: Job) -> None:
        job.sampler.free()
        if job in self._running:
            self._cache.release(self._running.pop(job))
        else:
            self._waiting.remove(job)
