"""`reflexion ask`."""

import argparse
import dataclasses
import hashlib
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from reflexion_tui.cli.apply import AtTheTerminal, offer
from reflexion_tui.cli.models import get_embedder_ready
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import (
    attributes,
    check_overwrite,
    note,
    progress_bar,
    show,
    show_json,
    typed_or_piped,
)
from reflexion_tui.core import events
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.narration import step_line
from reflexion_tui.core.text import counted, one_line, printable, rounded_down, shorten
from reflexion_tui.files import MAX_FILE_MB, format_of, reading
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.teaching import table_path
from reflexion_tui.jobs.values import as_answer, read_values
from reflexion_tui.runtime.answering import JobAnswer
from reflexion_tui.runtime.file_answers import FileAnswers
from reflexion_tui.runtime.findings import score_lines
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.tables import Row
from reflexion_tui.tables.table import listed

_PIPE = "-"
_ZIP = b"PK\x03\x04"  # how a workbook begins
_SOURCES = {
    "example": "The notebook has this request",
    "guess": "Guessed from",
    "model": "The model was shown",
}


async def main(args: argparse.Namespace) -> int:
    if (args.text and args.source) or (args.to and not args.source):
        raise BadInput("ask about one request, or about a file with --from FILE and --to FILE")
    async with open_runtime(args) as runtime:
        if args.instruction and not runtime.jobs.files.exists(args.job):
            runtime.jobs.save(runtime.jobs.files.changed(args.job, {"instruction": args.instruction}))
        job = OpenJob(runtime, args.job, args.instruction or "")
        job.forget_last_request()
        for text in job.notices():
            note(text)
        if job.definition.tools:
            return await _carry_out(job, args)
        if len(runtime.jobs.examples(job.definition)) > 1:
            await get_embedder_ready(args, asks=False)
        return await (_answer_file(job, args) if args.source else _answer_one(job, args))


async def _answer_one(job: OpenJob, args: argparse.Namespace) -> int:
    definition = job.definition
    inputs = read_values(definition.inputs, typed_or_piped(args.text, "the request"))
    answer = await job.ask_as_operator(inputs, _note_notices)
    if answer.is_error:
        raise Fault(answer.problem)
    if args.json:
        show_json(_as_event(definition, answer))
    else:
        show(as_answer(definition.outputs, answer.outputs))
        if sys.stderr.isatty():
            _explain(definition, answer)
    if answer.failed:
        note(f"reflexion: {_failure(answer)}")
    elif answer.doubtful and not args.json:
        doubt = one_line(f"This answer is doubtful. {answer.doubt}")
        note(f"{doubt}\nIf it is wrong, `reflexion correct` takes the right one.")
    return int(answer.failed)


async def _carry_out(job: OpenJob, args: argparse.Namespace) -> int:
    """One request to a job with tools."""
    if args.source:
        raise BadInput(
            f"{job.name} has tools, and each request changes what the next finds; ask one at a time"
        )

    def show_step(event: events.Event) -> None:
        if isinstance(event, events.Stepped) and not args.json:
            show(step_line(event.step), "dim")
        _note_notices(event)

    inputs = read_values(job.definition.inputs, typed_or_piped(args.text, "the request"))
    answer = await job.ask_as_operator(inputs, show_step, AtTheTerminal(args.apply))
    if answer.is_error:
        raise Fault(answer.problem)
    if answer.printed and not args.json:
        show(answer.printed)
    if answer.failed:
        note(f"reflexion: {_failure(answer)}")
    is_applied = bool(answer.proposal) and await offer(
        job.runtime, answer.proposal, answer.changes, args.apply, args.json
    )
    if args.json:
        calls = [{"call": step.action, "result": step.observation} for step in answer.steps]
        work = {"calls": calls, **attributes(answer, "printed", "changes", "proposal"), "applied": is_applied}
        show_json(_as_event(job.definition, answer) | work)
    elif not is_applied:
        note(
            f"If it is wrong, `reflexion correct --job {shlex.quote(job.name)} CALLS` takes the right calls."
        )
    return int(answer.failed)


def _failure(answer: JobAnswer) -> str:
    return f"after {counted(answer.trials, 'trial')} this answer still fails: {one_line(answer.problem)}"


def _note_notices(event: events.Event) -> None:
    if isinstance(event, events.Notice):
        note(event.text)


def _explain(job: Job, answer: JobAnswer) -> None:
    lines = [
        f"  {shorten(one_line(example.text), 60)} → "
        f"{shorten(one_line(as_answer(job.outputs, example.outputs)), 60)}"
        for example in answer.examples
    ]
    lines += [f"  {pick.lesson.text}" for pick in answer.picks]
    if lines:
        note("\n".join([f"{_SOURCES[answer.source]}:", *lines]))
    note(f"The answer's id is {answer.id}.")


def _as_event(job: Job, answer: JobAnswer) -> dict[str, Any]:
    return {
        "event": "answer",
        "id": answer.id,
        "job": job.name,
        "answer": as_answer(job.outputs, answer.outputs),
        "outputs": dict(zip(job.outputs, answer.outputs, strict=True)),
        "confidence": rounded_down(answer.confidence, 3),
        **attributes(answer, "doubtful", "doubt", "source", "problem", "trials", "tokens"),
        "examples": [job.cells(example) for example in answer.examples],
        "lessons": [pick.lesson.text for pick in answer.picks],
    }


async def _answer_file(job: OpenJob, args: argparse.Namespace) -> int:
    """Tables are read more than once and written whole, so a pipe at either end goes through a file."""
    with tempfile.TemporaryDirectory() as folder:
        source = _piped_table(Path(folder)) if args.source == _PIPE else table_path(args.source)
        try:
            if args.to not in (None, _PIPE):
                return await _answer_rows(job, args, source, Path(args.to).expanduser())
            suffix = format_of(source)
            target = Path(folder) / f"answers{'.csv' if suffix == '.xlsx' else suffix}"
            status = await _answer_rows(job, args, source, target, is_shown=True)
        except BadInput as error:
            raise BadInput(str(error).replace(str(Path(folder) / source.name), "standard input")) from None
        if not args.json:
            _print_file(target)
        return status


def _piped_table(folder: Path) -> Path:
    if not sys.stdin or sys.stdin.isatty():
        raise BadInput("pipe a table in, or name a file with --from")
    content = sys.stdin.buffer.read(MAX_FILE_MB * 2**20 + 1)
    # A byte order mark, and the zeros of UTF-16, are passed over.
    is_json = re.match(rb"[\s\0\xbb\xbf\xef\xfe\xff]*(\[[\s\0]*)?\{", content)
    path = folder / f"piped{'.xlsx' if content.startswith(_ZIP) else '.jsonl' if is_json else '.csv'}"
    path.write_bytes(content)
    return path


def _print_file(path: Path) -> None:
    with path.open(encoding="utf-8-sig", newline="") as file:
        sys.stdout.writelines(map(printable, file) if sys.stdout.isatty() else file)


async def _answer_rows(
    job: OpenJob, args: argparse.Namespace, source: Path, target: Path, is_shown: bool = False
) -> int:
    definition, name = job.definition, ""
    if is_shown:
        with reading(source) as file:
            name = hashlib.sha256(file.read(2**20)).hexdigest()
    answers = FileAnswers(job, await job.predictor(), source, target, name)
    is_the_input = answers.destination.existed and target.samefile(source)
    question = f"Add the answers to {source} itself?" if is_the_input else ""
    check_overwrite(answers.destination, args.overwrite, question)

    def report(row: Row, answer: JobAnswer) -> None:
        if answer.is_error:
            note(f"reflexion: {row.place}: {one_line(answer.problem)}")
        elif answer.failed:
            note(f"reflexion: {row.place}: {_failure(answer)}")
        if args.json:
            place = {"line": row.line, "sheet": row.sheet} if row.sheet else {"line": row.line}
            show_json(_as_event(definition, answer) | place)

    with progress_bar() as progress:
        tally = await answers.run(progress, report)
    if len(answers.sheets) > 1:
        note(f"Answered the sheets {listed(answers.sheets)}.")
    if args.json:
        show_json({"event": "summary", "job": job.name, **dataclasses.asdict(tally)})
    else:
        where = "" if is_shown else f" to {target}"
        outcome = (
            f"Wrote {counted(tally.rows, 'row')}{where}, with the answers under "
            f"{', '.join(tally.columns[:-2])}. {tally.doubtful:,} are marked as doubtful."
        )
        if tally.failed:
            outcome += f" Of these, {tally.failed:,} are cut off or fail the job's checks."
        note("\n".join([outcome, *score_lines(tally.score)]))
    return Fault.exit_status if tally.errors else int(bool(tally.failed))
