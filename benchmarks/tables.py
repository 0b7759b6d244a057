"""Jobs with several labels, other languages, texts that fit no label, and values to convert."""

import argparse
import asyncio
import contextlib
import csv
import functools
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import fresh_runtime, report, report_practice
from reflexion_tui.jobs.shapes.base import Overlap
from reflexion_tui.jobs.teaching import Teaching, from_mappings
from reflexion_tui.jobs.values import split_labels
from reflexion_tui.runtime.answering import JobAnswer
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.teaching import teach

Rows = Sequence[Sequence[str]]  # a request, and its answer if it has one


class Answered(NamedTuple):
    answer: JobAnswer
    wanted: str

    @property
    def is_right(self) -> bool:
        return self.answer.outputs[0] == self.wanted.strip()


def rows_of(path: Path) -> Rows:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


@contextlib.asynccontextmanager
async def taught(rows: Rows, model: str | None) -> AsyncIterator[OpenJob]:
    async with fresh_runtime(model=model) as runtime:
        assert runtime.jobs.embedder, "run `reflexion models pull minilm`"
        mappings = [{"input": request, "answer": answer} for request, answer in rows]
        await teach(runtime, from_mappings(runtime.jobs, Teaching("job", ("input",), ("answer",)), mappings))
        job = OpenJob(runtime, "job")
        if model:
            await report_practice(job)
        yield job


async def answered(job: OpenJob, rows: Rows) -> list[Answered]:
    """With no model, the guess is the answer."""
    predictor, results = await job.predictor(), []
    for request, *wanted in rows:
        if job.runtime.settings.model or predictor.index.same((request.strip(),)):
            answer = await job.ask((request.strip(),))
        else:
            guess = predictor.guess((request.strip(),))
            answer = JobAnswer(guess.outputs or ("",), "guess", guess.trust.confidence)
        results.append(Answered(answer, "".join(wanted)))
    return results


def summary(results: Sequence[Answered]) -> str:
    sure = [each for each in results if not each.answer.doubtful]
    return (
        f"{sum(each.is_right for each in results)} of {len(results)} right; {len(sure)} sure, of which "
        f"{sum(each.is_right for each in sure)} are right; "
        f"{sum(each.answer.trials > 0 for each in results)} by the model"
    )


async def several_labels(suites: Path, model: str | None) -> None:
    async with taught(rows_of(suites / "several-labels/learn.csv"), model) as job:
        results = await answered(job, rows_of(suites / "several-labels/test.csv"))
    pairs = [(split_labels(each.answer.outputs[0]), split_labels(each.wanted)) for each in results]
    f1 = functools.reduce(Overlap.plus, (Overlap.of(*pair) for pair in pairs)).f1
    in_one_order = [
        Answered(
            JobAnswer((";".join(sorted(given)),), "guess", each.answer.confidence), ";".join(sorted(wanted))
        )
        for each, (given, wanted) in zip(results, pairs, strict=True)
    ]
    report("several-labels", f"micro F1 {f1:.1%}; {summary(in_one_order)}")


async def languages(suites: Path, model: str | None) -> None:
    for path in sorted(suites.glob("languages/*-learn.csv")):
        async with taught(rows_of(path), model) as job:
            results = await answered(job, rows_of(path.with_name(path.name.replace("learn", "test"))))
        report(f"languages, {path.name[:2]}", summary(results))


async def no_label(suites: Path, model: str | None) -> None:
    """On all of tickets' labels, and on jobs of two, which take its labels in pairs from the commonest."""
    tickets, texts = rows_of(suites / "tickets/learn.csv"), rows_of(suites / "no-label/texts.csv")
    labels = [label for label, _ in Counter(label for _, label in tickets).most_common()]
    for kept in [labels, *zip(labels[::2], labels[1::2], strict=False)]:
        async with taught([row for row in tickets if row[1] in kept], model) as job:
            results = await answered(job, texts)
        refused = sum(each.is_right or each.answer.doubtful for each in results)
        report(f"no-label, {len(kept)} labels", f"{refused} of {len(results)} get none or are doubtful")


async def reformat(suites: Path, model: str | None) -> None:
    rows, everything = rows_of(suites / "reformat/rows.csv"), []
    for name in dict.fromkeys(row[0] for row in rows):
        learning, test = ([row[2:] for row in rows if row[:2] == [name, part]] for part in ("learn", "test"))
        async with taught(learning, model) as job:
            everything += (results := await answered(job, test))
            report(f"reformat, {name} ({(await job.predictor()).job.shape})", summary(results))
    report("reformat", summary(everything))


SUITES = {
    "several-labels": several_labels,
    "languages": languages,
    "no-label": no_label,
    "reformat": reformat,
}


async def main(args: argparse.Namespace) -> None:
    print("| Measure | Result |\n|---|---|")
    for name in args.only or SUITES:
        await SUITES[name](args.suites, args.model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, help="the folder that holds the suites")
    parser.add_argument("--model", help="with one, each job practises first; else every row gets the guess")
    parser.add_argument("--only", nargs="+", choices=SUITES)
    asyncio.run(main(parser.parse_args()))
