"""`reflexion correct`."""

import argparse

from reflexion_tui.cli.job_opening import open_jobs
from reflexion_tui.cli.terminal import note, show_json, typed_or_piped
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.values import read_values


async def main(args: argparse.Namespace) -> int:
    async with open_jobs(args) as jobs:
        job = jobs.open(args.job)
        knowledge, definition = job.knowledge(), job.definition
        if args.input is None:
            asked = job.last_request()
            inputs, given = asked.inputs, asked.outputs
        else:
            inputs, given = read_values(definition.inputs, typed_or_piped([args.input], "the request")), None
        # Of several fields, those that the correction leaves out were right.
        outputs = read_values(definition.outputs, typed_or_piped(args.text, "the right answer"), given)
        example = await job.correct(inputs, outputs)
        if isinstance(knowledge.shape, LabelShape) and example.outputs[0] not in knowledge.shape.labels:
            note(f"'{one_line(example.outputs[0])}' is a new label.")
        if args.json:
            show_json({"event": "corrected", "job": job.name, "example": definition.cells(example)})
        else:
            note(
                f'Saved as the answer to "{shorten(one_line(example.text), 60)}". '
                "`reflexion notebook undo` takes it back."
            )
    return 0
