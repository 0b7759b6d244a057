"""How a job's cost grows with its examples and with the file that it answers. It needs no language model."""

import asyncio
import csv
import functools
import random
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.common import fresh_runtime, report, seconds
from reflexion_tui.jobs.teaching import Teaching, from_mappings, table_path
from reflexion_tui.runtime.file_answers import FileAnswers
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.teaching import teach
from reflexion_tui.tables import open_table

_RANDOM = random.Random(0)
_SEEDS = [row.cells for row in open_table(table_path("example:helpdesk")).rows()]
_WORDS = [word for row in _SEEDS for word in row["message"].split()]


def _row() -> dict[str, str]:
    seed = _RANDOM.choice(_SEEDS)
    return {**seed, "message": " ".join([seed["message"], *_RANDOM.choices(_WORDS, k=3)])}


async def _taught(runtime: Runtime, name: str, rows: int, cap: int) -> OpenJob:
    teaching = Teaching(name, ["message"], ["team"])
    material = from_mappings(runtime.jobs, teaching, (_row() for _ in range(rows)))
    await teach(runtime, material._replace(job=material.job.but(max_examples=cap, ask_model_below=0)))
    return OpenJob(runtime, name)


async def _memory_while_answering(job: OpenJob, rows: int) -> None:
    source = Path(job.runtime.workspace.root / "requests.csv")
    with source.open("w", newline="") as file:
        csv.writer(file).writerows([["message"], *([_row()["message"]] for _ in range(rows))])
    sizes, started = [], time.perf_counter()

    def progress(_: str, done: int, total: int) -> None:
        if done in (total // 10, total):
            sizes.append(psutil.Process().memory_info().rss / 1e6)

    answers = FileAnswers(job, await job.predictor(), source, source.with_name("answers.csv"))
    await answers.run(progress, lambda *_: None)
    rate = rows / (time.perf_counter() - started)
    report(
        f"Memory after {rows // 10:,} and {rows:,} rows",
        f"{sizes[0]:.0f} and {sizes[1]:.0f} MB, at {rate:.0f} rows a second",
    )


async def main() -> None:
    print("| Measure | Result |\n|---|---|")
    async with fresh_runtime() as runtime:
        assert runtime.jobs.embedder, "run `reflexion models pull minilm`"
        started = time.perf_counter()
        capped = await _taught(runtime, "capped", 10_000, 400)
        report("Taking in 10,000 rows, to keep 400", f"{time.perf_counter() - started:.0f} s")
        await _memory_while_answering(capped, 100_000)
        for size in (1000, 10_000):
            predictor = await (await _taught(runtime, f"all-{size}", size, size)).predictor()
            times = [seconds(functools.partial(predictor.guess, (_row()["message"],))) for _ in range(50)]
            report(
                f"Choosing among {len(predictor.examples):,} examples",
                f"{statistics.median(times) * 1000:.0f} ms",
            )


if __name__ == "__main__":
    asyncio.run(main())
