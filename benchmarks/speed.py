"""Our loop beside a plain one on the same model, and beside a busy program. Run nothing else meanwhile."""

import argparse
import asyncio
import contextlib
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import baseline
from benchmarks.batched_rate import nearness
from benchmarks.common import fresh_runtime, play, report
from benchmarks.engine import ask
from reflexion_tui.core.events import Replied, Summary, TaskFinished
from reflexion_tui.tasks.code.task import CodeTask
from reflexion_tui.tasks.loading.load import load_tasks

TRIALS, PARALLEL = 2, 4


@dataclass
class Timing:
    summary: Summary
    task_seconds: list[float]
    replies: list[Replied]

    @property
    def seconds(self) -> float:
        return self.summary.seconds

    @property
    def tokens(self) -> tuple[int, int]:
        """Read, and written."""
        read = sum(reply.computed_tokens or reply.prompt_tokens for reply in self.replies)
        return read, sum(reply.reply_tokens for reply in self.replies)

    def __str__(self) -> str:
        read, written = self.tokens
        return f"{self.seconds:.0f} s, {self.summary.solved} solved, {read} tokens read and {written} written"


async def ours(model: str, tasks: Sequence[CodeTask], trials: int, parallel: int) -> Timing:
    async with fresh_runtime(
        model=model, max_trials=trials, parallel=parallel, reply_tokens=baseline.REPLY_CAP
    ) as runtime:
        await ask(await runtime.load_models(), "Hello.", 1)  # loading is not timed
        events = [event async for event in play(runtime, tasks)]
    assert isinstance(events[-1], Summary) and not events[-1].errors
    return Timing(
        events[-1],
        [event.seconds for event in events if isinstance(event, TaskFinished)],
        [event for event in events if isinstance(event, Replied)],
    )


@contextlib.contextmanager
def one_core_busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True) as program:
        try:
            yield
        finally:
            program.kill()


async def main(gguf: str, ollama: str, tasks: list[CodeTask], is_brief: bool) -> None:
    print("| Measure | Result |\n|---|---|")
    baseline.chat(ollama, "", "Hello.", 1)
    plain = [baseline.solve(ollama, task, TRIALS) for task in tasks]
    plain_seconds = sum(each.seconds for each in plain)
    plain_first_trials = sum(each.first_trial_seconds for each in plain)
    report(
        f"The plain loop, {len(tasks)} tasks, {TRIALS} trials",
        f"{plain_seconds:.0f} s, {sum(each.solved for each in plain)} solved",
    )

    def compare(name: str, timing: Timing, theirs: float = plain_seconds) -> None:
        report(name, f"{theirs / timing.seconds:.1f} times faster: {timing}")

    if not is_brief:
        compare("Ours, through Ollama", await ours(f"ollama:{ollama}", tasks, TRIALS, 1))
    baseline.unload(ollama)

    together = await ours(gguf, tasks, TRIALS, PARALLEL)
    compare(f"Ours, embedded, `--parallel {PARALLEL}`", together)
    report("The same, against llama.cpp alone", nearness(gguf, *together.tokens, together.seconds))
    report("The plain loop's first trials", f"{plain_first_trials:.0f} s")
    fixed = await ours(gguf, tasks, 1, PARALLEL)
    compare(f"Fixed work: one trial a task, embedded, `--parallel {PARALLEL}`", fixed, plain_first_trials)
    report("The same, against llama.cpp alone", nearness(gguf, *fixed.tokens, fixed.seconds))
    if is_brief:
        return

    in_turn = await ours(gguf, tasks, TRIALS, 1)
    compare("Ours, embedded, one at a time", in_turn)
    ratios = (theirs.seconds / mine for theirs, mine in zip(plain, in_turn.task_seconds, strict=True))
    report("The same, on the median task", f"{statistics.median(ratios):.1f} times faster")
    report(f"`--parallel {PARALLEL}` against 1", f"{in_turn.seconds / together.seconds:.2f} times faster")
    in_model = sum(reply.seconds for reply in in_turn.replies)
    report("Time outside the model", f"{1 - in_model / in_turn.seconds:.1%}")
    with one_core_busy():
        crowded = await ours(gguf, tasks, 1, PARALLEL)
    report(
        "Fixed work, with one core kept busy",
        f"{crowded.seconds / fixed.seconds:.1f} times slower: {crowded}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("ollama", help="the same file's name on the Ollama server")
    parser.add_argument("humaneval", help="its first tasks are used")
    parser.add_argument("conventions", help="every second task is used")
    parser.add_argument("--each", type=int, default=10, help="how many tasks of each set")
    parser.add_argument("--brief", action="store_true", help="only the two measures with `--parallel 4`")
    args = parser.parse_args()
    chosen = [*load_tasks([args.humaneval], args.each), *load_tasks([args.conventions])[::2][: args.each]]
    code_tasks = [task for task in chosen if isinstance(task, CodeTask)]
    asyncio.run(main(str(args.gguf.absolute()), args.ollama, code_tasks, args.brief))
