"""`reflexion correct`."""

import argparse
from collections.abc import Iterator

from reflexion_tui.cli.job_opening import open_jobs
from reflexion_tui.cli.terminal import note, show_json, typed_or_piped
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.held_out import loose_key
from reflexion_tui.jobs.knowledge import Knowledge
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.values import read_values


async def main(args: argparse.Namespace) -> int:
    async with open_jobs(args) as jobs:
        job = jobs.open(args.job)
        knowledge, definition = job.knowledge(), job.definition
        if args.input is not None:
            inputs = read_values(definition.inputs, typed_or_piped([args.input], "the request"))
        elif asked := job.last_request():
            inputs = asked.inputs
        else:
            raise BadInput(f"{job.name} has no last request to correct; give the request with --input")
        typed = job.read_correction(inputs, typed_or_piped(args.text, "the right answer"))
        example = await job.correct(inputs, typed)
        for text in _remarks(knowledge, typed, example):
            note(one_line(text))
        if args.json:
            show_json({"event": "corrected", "job": job.name, "example": definition.cells(example)})
        else:
            note(
                f'Saved as the answer to "{shorten(one_line(example.text), 60)}". '
                "`reflexion notebook undo` takes it back."
            )
    return 0


def _remarks(before: Knowledge, typed: Values, saved: Example) -> Iterator[str]:
    if saved.outputs != typed:
        yield (
            f"Took '{typed[0]}' for the label '{saved.outputs[0]}'. "
            "If they differ, list both under `labels` in the job's file, and correct again."
        )
    if isinstance(before.shape, LabelShape) and saved.outputs[0] not in before.shape.labels:
        yield f"'{saved.outputs[0]}' is a new label."
    exact, loose = request_key(saved.inputs), loose_key(saved.inputs)
    for other in before.examples:
        is_a_twin = loose_key(other.inputs) == loose and request_key(other.inputs) != exact
        if is_a_twin and other.outputs != saved.outputs:
            yield f'"{shorten(other.text, 60)}" is written differently, and keeps its own answer.'
