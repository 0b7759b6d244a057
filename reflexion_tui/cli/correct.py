"""`reflexion correct`."""

import argparse
from collections.abc import Iterator

from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import note, show, show_json, typed_or_piped
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.stored_examples import loose_key
from reflexion_tui.jobs.values import read_values, split_labels
from reflexion_tui.runtime.open_job import OpenJob


async def main(args: argparse.Namespace) -> int:
    async with open_runtime(args) as runtime:
        job = OpenJob(runtime, args.job)
        predictor, definition = await job.predictor(), job.definition
        asked = _request(job, args)
        given = typed_or_piped(args.text, "the right answer")
        if not given.strip() and args.text in ([], ["-"]):
            raise BadInput('nothing was piped in; give the right answer, or "" if that is none')
        typed = await job.read_correction(asked, given)
        if definition.tools:
            kept = await job.with_tools().correct(asked.text, typed[0])
            example, remarks = kept.examples[0], kept.remarks
            if not (args.json or "muted" in example.marks):
                show(example.outputs[0])
                remarks.append("Nothing was changed. Ask again to run this program.")
        else:
            example = await job.correct(asked.inputs, typed)
            remarks = list(_remarks(predictor, typed, example))
        for text in remarks:
            note(one_line(text))
        if args.json:
            show_json({"event": "corrected", "job": job.name, "example": definition.cells(example)})
        else:
            note(
                f'Saved as the answer to "{shorten(one_line(example.text), 60)}". '
                "`reflexion notebook undo` takes it back."
            )
    return 0


def _request(job: OpenJob, args: argparse.Namespace) -> Example:
    """With the answer that it got, where that is known."""
    if args.id is not None:
        return job.answered(args.id)
    if args.input is not None:
        return Example(read_values(job.definition.inputs, typed_or_piped([args.input], "the request")), ())
    if not (asked := job.last_request()):
        raise BadInput(f"{job.name} has no last request to correct; name one with --input or --id")
    return asked


def _remarks(before: Predictor, typed: Values, saved: Example) -> Iterator[str]:
    if any(saved.outputs) and split_labels(saved.outputs[0]) != split_labels(typed[0]):
        yield (
            f"Took '{typed[0]}' for the label '{saved.outputs[0]}'. "
            "If they differ, list both under `labels` in the job's file, and correct again."
        )
    if isinstance(shape := before.shape, LabelShape):
        if not any(saved.outputs):
            yield "An empty answer means that no label fits."
        new = [label for label in shape.labels_of(saved.outputs) if label and label not in shape.labels]
        yield from (f"'{label}' is a new label." for label in new)
    exact, loose = request_key(saved.inputs), loose_key(saved.inputs)
    for other in before.examples:
        is_a_twin = loose_key(other.inputs) == loose and request_key(other.inputs) != exact
        if is_a_twin and other.outputs != saved.outputs:
            yield f'"{shorten(other.text, 60)}" is written differently, and keeps its own answer.'
