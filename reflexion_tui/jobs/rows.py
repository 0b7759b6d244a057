"""The operator's rows, read as examples."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.wording import normalise
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import as_answer, as_text
from reflexion_tui.tables import Table
from reflexion_tui.tables.table import loose_name

MOST_ROWS_CONSIDERED = 20_000  # of a longer file, a random sample is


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
    unanswered: int = 0
    contradictions: list[str] = field(default_factory=list)


def table_rows(table: Table, columns: Columns) -> Iterator[LabelledRow]:
    inputs, outputs = ([table.column(name) for name in names] for names in columns)
    for row in table.rows():
        try:
            example = Example(values_of(row.cells, inputs), values_of(row.cells, outputs))
        except BadInput as error:
            raise BadInput(f"{table.path}, line {row.line}: {error}") from None
        yield LabelledRow(f"line {row.line}", example)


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
        inputs, outputs = (values_of(cells, [*map(loose_name, names)]) for names in columns)
        yield LabelledRow(f"row {number}", Example(inputs, outputs))


def values_of(cells: Mapping[str, object], columns: Sequence[str]) -> Values:
    return tuple(as_text(cells.get(column)) for column in columns)


def read_rows(rows: Iterable[LabelledRow], job: Job) -> Rows:
    found, sample, chance = Rows(), list[tuple[int, LabelledRow]](), random.Random(0)
    for row in rows:
        found.total += 1
        if not any(row.example.inputs) or not any(row.example.outputs):
            found.unanswered += 1
        elif len(sample) < MOST_ROWS_CONSIDERED:
            sample.append((found.total, row))
        elif (place := chance.randrange(found.total - found.unanswered)) < MOST_ROWS_CONSIDERED:
            sample[place] = (found.total, row)
    by_request: dict[str, list[LabelledRow]] = defaultdict(list)
    for _, row in sorted(sample, key=lambda numbered: numbered[0]):
        by_request[request_key(row.example.inputs)].append(row)
    for copies in by_request.values():
        # The commonest answer stands, and of equals the latest.
        answers = Counter(row.example.outputs for row in reversed(copies))
        found.examples.append(Example(copies[0].example.inputs, answers.most_common(1)[0][0]))
        if len({tuple(map(_label_key, outputs)) for outputs in answers}) > 1:
            found.contradictions.append(_contradiction(copies, job))
    return found


def with_one_spelling(examples: Sequence[Example], known: Sequence[str]) -> list[Example]:
    """`Card arrival` and `card_arrival` are one label: as the job knows it, or else as most rows spell it."""
    counts = Counter(example.outputs[0] for example in examples)
    by_preference = [*known, *(label for label, _ in counts.most_common())]
    spellings = {_label_key(label): label for label in reversed(by_preference)}
    return [Example(each.inputs, (spellings[_label_key(each.outputs[0])],), each.marks) for each in examples]


def _label_key(label: str) -> str:
    """A dash counts only where it is a sign, as in `-1` or `A-`. A full stop after a word never does."""
    return re.sub(r"(?<=\w)-(?=[^\W\d])|[\s_]|(?<=[^\W\d])\.$", "", normalise(label))


def _contradiction(copies: Sequence[LabelledRow], job: Job) -> str:
    first_of_each = {row.example.outputs: row.place for row in reversed(copies)}
    answers = [
        f"{place} says {shorten(as_answer(job.outputs, outputs), 80)}"
        for outputs, place in first_of_each.items()
    ]
    return one_line(f'For "{shorten(copies[0].example.text, 80)}", {", but ".join(answers[::-1][:3])}.')
