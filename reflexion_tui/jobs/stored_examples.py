"""A job's examples in the notebook: how they change, where they came from, and which are held out."""

import dataclasses
from collections.abc import Iterable, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Mark, Values, digest, request_key
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.wording import normalise
from reflexion_tui.jobs.definition import Job, JobFiles
from reflexion_tui.jobs.values import read_values
from reflexion_tui.memory.notebook import example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.tables.table import loose_name

_OF_THE_REQUEST, _OF_THE_ANSWER = 8, 4  # characters of a fingerprint
_MOST_HELD_OUT = 200


class TakenRows:
    """The fingerprints of the rows that a job has taken in. They stand in the notebook, and change with it.

    A request that was taken in and has no example was deleted. One with another answer was edited.
    """

    def __init__(self, document: Document, scope: Scope) -> None:
        self._scope = scope
        self._answers = {
            fingerprint[:_OF_THE_REQUEST]: fingerprint[_OF_THE_REQUEST:]
            for record in examples_in(document).records
            if record.scope == scope
            for fingerprint in record.fingerprints
        }

    def has(self, inputs: Sequence[str]) -> bool:
        return _request(inputs) in self._answers

    def is_untouched(self, example: Example) -> bool:
        """Whether it is still as a row gave it, and so may give way to another row."""
        return not example.marks and self._answers.get(_request(example.inputs)) == _answer(example)

    def add(self, examples: Iterable[Example]) -> None:
        self._answers |= {_request(example.inputs): _answer(example) for example in examples}

    def add_request(self, inputs: Sequence[str]) -> None:
        """Of an example that no row may replace."""
        self._answers.setdefault(_request(inputs), "")

    def written(self, document: Document) -> Document:
        fingerprints = [request + answer for request, answer in self._answers.items()]
        return example_edits.with_record(document, self._scope, fingerprints) if fingerprints else document


def _request(inputs: Sequence[str]) -> str:
    return request_key(inputs)[:_OF_THE_REQUEST]


def _answer(example: Example) -> str:
    return digest(example.outputs)[:_OF_THE_ANSWER]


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
    from reflexion_tui.jobs.shapes.infer_shape import shape_of  # it loads NumPy, which the app starts without

    known = list(examples)
    answers = {example.outputs for example in known}
    has_one_label = len(answers) == 1 and len(known) > 1
    can_be_none = shape_of(job, known) in ("label", "labels", "fields", "value")
    if not (any(outputs) or outputs in answers or has_one_label or can_be_none):
        raise BadInput("the answer is empty; give the right one")


def loose_key(inputs: Sequence[str]) -> str:
    """The same for requests that differ only in letter case and spacing, and so give each other away."""
    return digest(*map(normalise, inputs))[:16]


def is_held_out(example: Example) -> bool:
    """A fifth of all requests, always the same ones. No lesson or setting is learned from them."""
    return int(loose_key(example.inputs), 16) % 5 == 0


def held_out_sample(examples: Iterable[Example]) -> list[Example]:
    return sorted(filter(is_held_out, examples), key=lambda each: loose_key(each.inputs))[:_MOST_HELD_OUT]
