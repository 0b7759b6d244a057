"""The operator's rows, read as examples."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.jobs.blanks import Blank, blanks_are_answers
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.shapes.infer_shape import shape_of
from reflexion_tui.jobs.spelling import as_in_the_request, label_spellings, number_spellings
from reflexion_tui.jobs.values import as_answer, as_text, join_labels, split_labels
from reflexion_tui.memory.recall.examples import Comparer
from reflexion_tui.tables import Row, Table
from reflexion_tui.tables.table import loose_name

MOST_ROWS_CONSIDERED = 20_000  # of a longer file, a random sample is
_MOST_LABELS = 1000
_BLANK_NOTICES: dict[Blank, str] = {
    "answer": 'Took {} to mean "no" or "none". If those rows only await their answers, '
    "run `reflexion notebook undo`, and learn again with --blank skip.",
    "skip": 'Took {} to be still to come. If a blank means "no" or "none", learn again with --blank answer.',
}


class Columns(NamedTuple):
    inputs: Sequence[str]
    outputs: Sequence[str]


class LabelledRow(NamedTuple):
    place: str  # for messages, such as "line 12"
    example: Example


@dataclass
class Rows:
    """What some rows hold."""

    examples: list[Example] = field(default_factory=list)  # one for each distinct request
    total: int = 0
    staying: list[Example] = field(default_factory=list)  # the known examples that no row brings anew
    unanswered: int = 0
    unsampled: int = 0
    contradictions: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # on how blanks and spellings were read


def table_rows(table: Table, columns: Columns) -> Iterator[LabelledRow]:
    inputs, outputs = ([table.column(name) for name in names] for names in columns)
    for row in table.rows():
        yield LabelledRow(row.place, Example(values_of(table, row, inputs), values_of(table, row, outputs)))


def mapping_rows(rows: Iterable[Mapping[str, object]], columns: Columns) -> Iterator[LabelledRow]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise BadInput(f"row {number} is a {type(row).__name__}; each row must be a dict of its columns")
        cells = {loose_name(str(name)): value for name, value in row.items()}
        # A later row may leave out an answer that it lacks, but the first shows whether the names are right.
        for name in (*columns.inputs, *columns.outputs) if number == 1 else columns.inputs:
            if loose_name(name) not in cells:
                raise BadInput(
                    f"row {number} has no column '{name}'; its columns are: {', '.join(map(str, row))}"
                )
        inputs, outputs = (tuple(as_text(cells.get(loose_name(name))) for name in names) for names in columns)
        yield LabelledRow(f"row {number}", Example(inputs, outputs))


def values_of(table: Table, row: Row, columns: Sequence[str]) -> Values:
    try:
        return tuple(as_text(row.cells[column]) for column in columns)
    except BadInput as error:
        raise BadInput(f"{table.path}, {row.place}: {error}") from None


class _Sample:
    """The rows that are added. Of too many: a fair sample, the first with each answer, and known requests."""

    def __init__(self, known: Sequence[Example]) -> None:
        self.count, self._chance = 0, random.Random(0)
        self._requests = {example.inputs for example in known}
        self._drawn: list[tuple[int, LabelledRow]] = []
        self._firsts: dict[Values, tuple[int, LabelledRow]] = {}
        self._known: dict[Example, tuple[int, LabelledRow]] = {}

    def add(self, number: int, row: LabelledRow) -> None:
        self.count += 1
        if len(self._drawn) < MOST_ROWS_CONSIDERED:
            self._drawn.append((number, row))
        elif (place := self._chance.randrange(self.count)) < MOST_ROWS_CONSIDERED:
            self._drawn[place] = (number, row)
        if len(self._firsts) < _MOST_LABELS:
            self._firsts.setdefault(row.example.outputs, (number, row))
        if row.example.inputs in self._requests and len(self._known) < MOST_ROWS_CONSIDERED:
            self._known[row.example] = (number, row)

    def rows(self) -> dict[int, LabelledRow]:
        """By their numbers."""
        return dict([*self._drawn, *self._firsts.values(), *self._known.values()])


def read_rows(
    rows: Iterable[LabelledRow],
    job: Job,
    known: Sequence[Example] = (),
    blank: Blank | None = None,
    comparer: Comparer | None = None,
) -> Rows:
    """`known` are the job's examples. With no `blank` and no `comparer`, blanks are read as in those."""
    found, answered, blanks = Rows(), _Sample(known), _Sample(known)
    for row in rows:
        found.total += 1
        if any(row.example.inputs):
            (answered if any(row.example.outputs) else blanks).add(found.total, row)
    if blanks.count and answered.count and not blank:
        blank = _meaning_of_blanks(job, known, answered.rows(), blanks.rows(), comparer)
        found.notices.append(_BLANK_NOTICES[blank].format(counted(blanks.count, "blank answer")))
    samples = [answered, blanks] if blank == "answer" else [answered]
    kept = [row for _, row in sorted(each for sample in samples for each in sample.rows().items())]
    found.unanswered = found.total - sum(sample.count for sample in samples)
    found.unsampled = found.total - found.unanswered - len(kept)
    # Where these rows bring a label's every example anew, they may also spell it anew.
    requests = {request_key(row.example.inputs) for row in kept}
    found.staying = [each for each in known if each.marks or request_key(each.inputs) not in requests]
    spelled, notices = spelled_alike([row.example for row in kept], job, found.staying)
    found.notices += notices
    by_request: dict[str, list[LabelledRow]] = defaultdict(list)
    for row, example in zip(kept, spelled, strict=True):
        by_request[request_key(example.inputs)].append(row._replace(example=example))
    for copies in by_request.values():
        # The commonest answer stands, and of equals the latest.
        answers = Counter(row.example.outputs for row in reversed(copies))
        found.examples.append(Example(copies[0].example.inputs, answers.most_common(1)[0][0]))
        if len(answers) > 1:
            found.contradictions.append(_contradiction(copies, job))
    return found


def _meaning_of_blanks(
    job: Job,
    known: Sequence[Example],
    answered: Mapping[int, LabelledRow],
    blanks: Mapping[int, LabelledRow],
    comparer: Comparer | None,
) -> Blank:
    if not comparer:
        return "skip" if all(any(each.outputs) for each in known) else "answer"
    filled = [*(row.example for row in answered.values()), *(each for each in known if any(each.outputs))]
    empty, are_mixed = [row.example for row in blanks.values()], min(blanks) < max(answered)
    return "answer" if blanks_are_answers(job, filled, empty, are_mixed, comparer) else "skip"


def spelled_alike(
    examples: Sequence[Example], job: Job, known: Sequence[Example]
) -> tuple[list[Example], list[str]]:
    """The examples with one spelling for each label, and what is to be said of that."""
    if shape_of(job, [*known, *examples]) == "labels":
        return _with_labels_spelled_alike(examples, job, known)
    columns, notices = [], []
    for place in range(len(job.outputs)):
        own = [*job.labels, *(each.outputs[place] for each in known)]
        numbers = number_spellings(examples, set(own), place)
        values = [numbers[each.outputs[place]] for each in examples]
        if len(job.outputs) > 1:
            # A field that stands so in its request was copied, whatever other rows have.
            typed = [as_in_the_request(each, each.outputs[place]) for each in examples]
            pairs = zip(examples, typed, values, strict=True)
            columns.append([copied if copied in each.text else value for each, copied, value in pairs])
            continue
        spellings = label_spellings(values, own)
        labels = [spellings.replaced.get(value, value) for value in values]
        respelled = [Example(each.inputs, (label,)) for each, label in zip(examples, labels, strict=True)]
        if shape_of(job, [*known, *respelled]) != "label":
            return list(examples), []
        columns.append(labels)
        notices += spellings.notices
    rows = zip(examples, zip(*columns, strict=True), strict=True)
    return [Example(each.inputs, outputs, each.marks) for each, outputs in rows], notices


def _with_labels_spelled_alike(
    examples: Sequence[Example], job: Job, known: Sequence[Example]
) -> tuple[list[Example], list[str]]:
    cells = [split_labels(each.outputs[0]) for each in examples]
    own = [*job.labels, *(label for each in known for label in split_labels(each.outputs[0]))]
    spellings = label_spellings([label for cell in cells for label in cell], own)
    joined = (join_labels(spellings.replaced.get(label, label) for label in cell) for cell in cells)
    rows = zip(examples, joined, strict=True)
    return [Example(each.inputs, (cell,), each.marks) for each, cell in rows], spellings.notices


def _contradiction(copies: Sequence[LabelledRow], job: Job) -> str:
    first_of_each = {row.example.outputs: row.place for row in reversed(copies)}
    answers = [
        f"{place} says {shorten(as_answer(job.outputs, outputs), 80)}"
        for outputs, place in first_of_each.items()
    ]
    return one_line(f'For "{shorten(copies[0].example.text, 80)}", {", but ".join(answers[::-1][:3])}.')
