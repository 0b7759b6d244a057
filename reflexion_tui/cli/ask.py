"""`reflexion ask`. What one plain request does not need is imported on use, so that it suits a git hook."""

import argparse
import shlex
import sys
from typing import Any

from reflexion_tui.cli.embedder import get_embedder_ready
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import (
    attributes,
    note,
    show,
    show_json,
    typed_or_piped,
)
from reflexion_tui.core import events
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.narration import step_line
from reflexion_tui.core.text import counted, one_line, rounded_down, shorten
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import as_answer, read_values
from reflexion_tui.runtime.answering import JobAnswer
from reflexion_tui.runtime.open_job import OpenJob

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
        if not args.source:
            return await _answer_one(job, args)
        from reflexion_tui.cli.ask_file import answer_file

        return await answer_file(job, args)


async def _answer_one(job: OpenJob, args: argparse.Namespace) -> int:
    definition = job.definition
    inputs = read_values(definition.inputs, typed_or_piped(args.text, "the request"))
    answer = await job.ask_as_operator(inputs, _note_notices)
    if answer.is_error:
        raise Fault(answer.problem)
    if args.json:
        show_json(as_event(definition, answer))
    else:
        show(as_answer(definition.outputs, answer.outputs))
        if sys.stderr.isatty():
            _explain(definition, answer)
    if answer.failed:
        note(f"reflexion: {failure_of(answer)}")
    elif answer.doubtful and not args.json:
        doubt = one_line(f"This answer is doubtful. {answer.doubt}")
        note(f"{doubt}\nIf it is wrong, `reflexion correct` takes the right one.")
    return int(answer.failed)


async def _carry_out(job: OpenJob, args: argparse.Namespace) -> int:
    """One request to a job with tools."""
    from reflexion_tui.cli.apply import AtTheTerminal, offer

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
        note(f"reflexion: {failure_of(answer)}")
    is_applied = bool(answer.proposal) and await offer(
        job.runtime, answer.proposal, answer.changes, args.apply, args.json
    )
    if args.json:
        calls = [{"call": step.action, "result": step.observation} for step in answer.steps]
        work = {"calls": calls, **attributes(answer, "printed", "changes", "proposal"), "applied": is_applied}
        show_json(as_event(job.definition, answer) | work)
    elif not is_applied:
        note(
            f"If it is wrong, `reflexion correct --job {shlex.quote(job.name)} CALLS` takes the right calls."
        )
    return int(answer.failed)


def failure_of(answer: JobAnswer) -> str:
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


def as_event(job: Job, answer: JobAnswer) -> dict[str, Any]:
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
