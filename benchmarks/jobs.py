"""Jobs on a real model: accuracy on a suite's test rows, and speed against a plain loop."""

import argparse
import asyncio
import contextlib
import csv
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from benchmarks import baseline
from benchmarks.batched_rate import Meter, nearness
from benchmarks.common import fresh_runtime, report, report_practice
from benchmarks.engine import ask
from reflexion_tui.core.example import Example
from reflexion_tui.jobs.predictor import Advice, Predictor
from reflexion_tui.jobs.request_task import trial_input_of
from reflexion_tui.jobs.rows import Columns, table_rows
from reflexion_tui.jobs.teaching import Teaching, from_table
from reflexion_tui.runtime.file_answers import FileAnswers
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.practice import DEFAULT_SECONDS
from reflexion_tui.runtime.teaching import teach
from reflexion_tui.tables import open_table


@contextlib.asynccontextmanager
async def taught(suite: Path, model: str, seconds: float, parallel: int) -> AsyncIterator[OpenJob]:
    """The first column of learn.csv is the input, and the others are the outputs."""
    table, database = open_table(suite / "learn.csv"), next(suite.glob("*.sqlite"), None)
    teaching = Teaching(
        suite.name, table.columns[:1], table.columns[1:], database=str(database) if database else None
    )
    async with fresh_runtime(model=model, parallel=parallel) as runtime:
        assert runtime.jobs.embedder, "run `reflexion models pull minilm`"
        await teach(runtime, from_table(runtime.jobs, teaching, table.path))
        job = OpenJob(runtime, suite.name)
        await report_practice(job, seconds)
        yield job


def first_rows(test: Path, count: int, folder: Path) -> Path:
    with test.open(newline="") as whole, (folder / test.name).open("w", newline="") as part:
        csv.writer(part).writerows(itertools.islice(csv.reader(whole), count + 1))
    return folder / test.name


async def answer_test_rows(job: OpenJob, test: Path) -> tuple[float, list[Example]]:
    """Returns the seconds that `ask` took, and the rows that needed the model."""
    predictor, answers, started = await job.predictor(), [], time.perf_counter()
    target = job.runtime.workspace.root / "answers.csv"
    tally = await FileAnswers(job, predictor, test, target).run(
        lambda *_: None, lambda _, answer: answers.append(answer)
    )
    seconds = time.perf_counter() - started
    rows = [
        row.example
        for row in table_rows(open_table(test), Columns(predictor.job.inputs, predictor.job.outputs))
    ]
    agree = predictor.shape.agree
    right = [await agree(answer.outputs, row.outputs) for answer, row in zip(answers, rows, strict=True)]
    copied = [
        await agree(predictor.index.nearest(row.text, 1)[0].example.outputs, row.outputs) for row in rows
    ]
    guesses = [(predictor.guess(row.inputs), row.outputs) for row in rows]
    guessed = [
        await agree(guess.outputs, outputs)
        for guess, outputs in guesses
        if guess.outputs and guess.score is not None
    ]
    report(
        f"{job.name}, right",
        f"{sum(right)} of {len(rows)}; the guess alone {sum(guessed)}; copying {sum(copied)}",
    )
    sure = [is_right for is_right, answer in zip(right, answers, strict=True) if not answer.doubtful]
    report(f"{job.name}, sure", f"{len(sure)} of {len(rows)}, of which {sum(sure)} are right")
    report(
        f"{job.name}, work",
        f"{tally.by_model} rows by the model, {tally.doubtful} marked doubtful, {seconds:.0f} s",
    )
    return seconds, [row for row, answer in zip(rows, answers, strict=True) if answer.trials]


def plain_loop(predictor: Predictor, rows: Sequence[Example], ollama: str, every: int) -> float:
    """Seconds for all the rows, from every so many of them. Choosing the examples is not timed."""
    times = []
    baseline.chat(ollama, "", "Hello.", 1)
    for row in rows[::every]:
        guess = predictor.guess(row.inputs)
        spec = predictor.shape.prompt_spec(row.inputs, guess)
        turns = [("system", spec.instructions)]
        for request, reply in trial_input_of(predictor.shape, Advice(guess)).worked:
            turns += [("user", request), ("assistant", reply)]
        started = time.perf_counter()
        baseline.converse(ollama, [*turns, ("user", spec.statement)], spec.max_tokens)
        times.append(time.perf_counter() - started)
    baseline.unload(ollama)
    return sum(times) / len(times) * len(rows)


async def main(args: argparse.Namespace) -> None:
    print("| Measure | Result |\n|---|---|")
    for suite in args.suites:
        async with taught(suite, args.model, args.seconds, args.parallel) as job:
            test = first_rows(suite / "test.csv", args.rows, job.runtime.workspace.root)
            model = await job.runtime.load_models()
            await ask(model, "Hello.", 1)  # loading is not timed
            meter = Meter(model)
            ours, modelled = await answer_test_rows(job, test)
            if args.ollama and modelled:
                theirs = plain_loop(await job.predictor(), modelled, args.ollama, args.every)
                report(
                    f"{job.name}, against the plain loop on only the rows that needed the model",
                    f"{theirs / ours:.1f} times faster than its {theirs:.0f} s",
                )
                report(
                    "The same, against llama.cpp alone", nearness(args.model, meter.read, meter.written, ours)
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="with --ollama, the path of its file")
    parser.add_argument("suites", nargs="+", type=Path, help="folders that hold learn.csv and test.csv")
    parser.add_argument("--seconds", type=float, default=DEFAULT_SECONDS, help="for practice")
    parser.add_argument("--rows", type=int, default=200, help="how many of the test rows are answered")
    parser.add_argument("--parallel", type=int, default=1)
    parser.add_argument("--ollama", help="the same model's name on an Ollama server, to time the plain loop")
    parser.add_argument("--every", type=int, default=5, help="the plain loop is timed on every so many rows")
    asyncio.run(main(parser.parse_args()))
