"""A job's examples, in and out of the notebook."""

import dataclasses
from collections.abc import Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, request_key
from reflexion_tui.jobs.definition import Job
from reflexion_tui.notebook import example_edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.examples import Item, examples_in
from reflexion_tui.tables.table import loose_name


def stored_examples(document: Document, job: Job) -> dict[Item, Example]:
    """In the notebook's order, the muted ones too."""
    found, keys = {}, {name: loose_name(name) for name in (*job.inputs, *job.outputs)}
    for placed in examples_in(document).under(job.scope):
        cells = {loose_name(name): value for name, value in placed.item.cells}
        if absent := [name for name, key in keys.items() if key not in cells]:
            raise BadInput(
                f"{document.where}, line {placed.line}: this example has no '{absent[0]}', which the job "
                f"{job.name} needs; it has {', '.join(name for name, _ in placed.item.cells)}"
            )
        inputs, outputs = (tuple(cells[keys[name]] for name in names) for names in (job.inputs, job.outputs))
        found[placed.item] = Example(inputs, outputs, placed.item.marks)
    return found


def as_item(job: Job, example: Example) -> Item:
    return Item(job.scope, tuple(job.cells(example).items()), example.marks)


def with_examples(document: Document, job: Job, examples: Sequence[Example]) -> Document:
    return example_edits.add(document, [as_item(job, example) for example in examples])


def with_answer(document: Document, job: Job, example: Example) -> Document:
    """The example takes the place of any with the same input, and stays pinned if one of them was."""
    key = request_key(example.inputs)
    outdated = [
        item for item, old in stored_examples(document, job).items() if request_key(old.inputs) == key
    ]
    if any("pinned" in item.marks for item in outdated):
        example = dataclasses.replace(example, marks=example.marks | {"pinned"})
    return with_examples(example_edits.remove(document, outdated), job, [example])
