"""`reflexion ask --from`: a file of requests."""

import argparse
import dataclasses
import hashlib
import re
import sys
import tempfile
from pathlib import Path

from reflexion_tui.cli.ask import as_event, failure_of
from reflexion_tui.cli.terminal import (
    check_overwrite,
    note,
    progress_bar,
    show_json,
)
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.text import counted, one_line, printable
from reflexion_tui.files import MAX_FILE_MB, format_of, reading
from reflexion_tui.jobs.teaching import table_path
from reflexion_tui.runtime.answering import JobAnswer
from reflexion_tui.runtime.file_answers import FileAnswers
from reflexion_tui.runtime.findings import score_lines
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.tables import Row
from reflexion_tui.tables.table import listed

_PIPE = "-"
_ZIP = b"PK\x03\x04"  # how a workbook begins


async def answer_file(job: OpenJob, args: argparse.Namespace) -> int:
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
            note(f"reflexion: {row.place}: {failure_of(answer)}")
        if args.json:
            place = {"line": row.line, "sheet": row.sheet} if row.sheet else {"line": row.line}
            show_json(as_event(definition, answer) | place)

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
