"""The operator's changes to one example, in the app or by a command."""

import dataclasses

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Mark
from reflexion_tui.jobs.definition import JobFiles
from reflexion_tui.jobs.values import read_values
from reflexion_tui.notebook import example_edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.examples import Item
from reflexion_tui.tables.table import loose_name


def with_mark(document: Document, item: Item, mark: Mark, wanted: bool) -> Document:
    marks = item.marks | {mark} if wanted else item.marks - {mark}
    return example_edits.replace(document, item, dataclasses.replace(item, marks=marks))


def with_new_answer(document: Document, files: JobFiles, item: Item, answer: str) -> Document:
    """It then counts as a correction. Of several fields, those that are left out stay."""
    job, cells = files.read(item.scope.name), {loose_name(name): value for name, value in item.cells}
    keys = [loose_name(name) for name in job.outputs]
    outputs = read_values(job.outputs, answer, tuple(cells.get(key, "") for key in keys))
    if not answer.strip():
        raise BadInput("the answer is empty; give the right one")
    cells |= zip(keys, outputs, strict=True)
    changed = tuple((name, cells[loose_name(name)]) for name, _ in item.cells)
    return example_edits.replace(document, item, Item(item.scope, changed, item.marks | {"corrected"}))
