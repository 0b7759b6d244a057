"""The operator's changes to one example, in the app or by a command."""

import dataclasses
from collections.abc import Iterable

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Mark, Values
from reflexion_tui.jobs.definition import Job, JobFiles
from reflexion_tui.jobs.shapes.telling import shape_of
from reflexion_tui.jobs.stored_examples import stored_examples, with_outputs
from reflexion_tui.jobs.values import read_values
from reflexion_tui.notebook import example_edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.examples import Item


def with_mark(document: Document, item: Item, mark: Mark, wanted: bool) -> Document:
    marks = item.marks | {mark} if wanted else item.marks - {mark}
    return example_edits.replace(document, item, dataclasses.replace(item, marks=marks))


def with_new_answer(document: Document, files: JobFiles, item: Item, answer: str) -> Document:
    """It then counts as a correction. Of several fields, those that are left out stay."""
    job = files.read(item.scope.name)
    if item not in (stored := stored_examples(document, job)):
        raise BadInput(f"that example is no longer in {document.where}")
    outputs = read_values(job.outputs, answer, stored[item].outputs)
    check_not_empty(job, stored.values(), outputs)
    new = dataclasses.replace(with_outputs(item, job, outputs), marks=item.marks | {"corrected"})
    return example_edits.replace(document, item, new)


def check_not_empty(job: Job, examples: Iterable[Example], outputs: Values) -> None:
    """An empty answer is a slip, unless this job can answer "none", or has only one answer so far."""
    known = list(examples)
    answers = {example.outputs for example in known}
    has_one_label = len(answers) == 1 and (len(known) > 1 or job.shape == "label")
    if not (any(outputs) or outputs in answers or has_one_label or shape_of(job, known) == "fields"):
        raise BadInput("the answer is empty; give the right one")
