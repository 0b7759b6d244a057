"""A job's examples, in and out of the notebook."""

import dataclasses
from collections.abc import Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.taken_rows import TakenRows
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


def with_outputs(item: Item, job: Job, outputs: Values) -> Item:
    """Its other cells stay, and so does their order."""
    new = dict(zip(map(loose_name, job.outputs), outputs, strict=True))
    cells = tuple((name, new.get(loose_name(name), value)) for name, value in item.cells)
    return dataclasses.replace(item, cells=cells)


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


def refiled(document: Document, earlier: Job, job: Job, taken: TakenRows) -> Document:
    """For a job whose columns have changed. Examples from rows go if they lack one; the operator's cannot."""
    names = {loose_name(name): name for name in (*job.inputs, *job.outputs)}
    # The same requests with other answers: the examples stay, and rows can then relabel them.
    is_renamed = job.columns[0] == earlier.columns[0] and len(job.outputs) == len(earlier.outputs) == 1
    renamed = {earlier.columns[1][0]: job.columns[1][0]} if is_renamed else {}
    typed, from_rows = [], {}
    for item, old in stored_examples(document, earlier).items():
        cells = {loose_name(name): value for name, value in item.cells}
        cells = {renamed.get(key, key): value for key, value in cells.items()} | cells
        if names.keys() <= cells.keys():
            example = Example.of(*([cells[key] for key in keys] for keys in job.columns))
            others = (cell for cell in item.cells if loose_name(cell[0]) not in (*names, *renamed))
            new = Item(job.scope, (*job.cells(example).items(), *others), item.marks)
            if taken.is_untouched(old):
                from_rows[request_key(example.inputs)] = (new, example)
            else:
                typed.append(new)
        elif not taken.is_untouched(old):
            raise BadInput(
                f"your example {item.id} does not have all of {', '.join(names.values())}; remove it with "
                f"`reflexion notebook remove {item.id}`, or start another job for these columns"
            )
    document = example_edits.remove_all(document, job.scope)
    document = example_edits.add(document, [*typed, *(item for item, _ in from_rows.values())])
    retaken = TakenRows(document, job.scope)
    retaken.add(example for _, example in from_rows.values())
    return retaken.written(document)
