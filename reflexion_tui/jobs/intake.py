"""The first step of learning, which needs no language model: the operator's rows become examples."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, request_key
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.jobs.blanks import Blank
from reflexion_tui.jobs.choosing import choose
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.jobs import Jobs, housekeeping
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.jobs.rows import LabelledRow, read_rows
from reflexion_tui.jobs.shapes.base import LONGEST_SHOWN_REQUEST
from reflexion_tui.jobs.shapes.database import QueryFailed, ReadOnlyDatabase
from reflexion_tui.jobs.shapes.infer_shape import shape_of
from reflexion_tui.jobs.shapes.label import LabelShape
from reflexion_tui.jobs.shapes.sql import database_of
from reflexion_tui.jobs.stored_examples import stored_examples, with_examples, with_outputs
from reflexion_tui.memory.notebook import example_edits
from reflexion_tui.memory.notebook.document import Document

_ENOUGH_TO_FIX_THE_SHAPE = 20  # examples
_MOST_UNSHOWN = 20_000  # characters in all of a job's examples
_FEWEST_TEXTS = 6  # examples, however long
_NEARLY_THE_SAME = 0.93  # the similarity of two requests


class Material(NamedTuple):
    """What a job is to be taught. Nothing has been written yet."""

    job: Job  # as it is to be
    rows: Iterable[LabelledRow]
    assumptions: Sequence[str] = ()  # what was decided about a file without being told


@dataclass
class Intake:
    job: Job  # with its shape
    path: Path  # of its file
    rows: int
    unanswered: int
    added: int = 0
    examples: int = 0  # in the notebook now
    relabelled: int = 0
    left_out: int = 0  # for lack of room
    too_long: int = 0  # of those
    deleted: int = 0  # rows whose examples the operator has deleted
    contradictions: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def note_other_answer(self, row: Example) -> None:
        remark = f'For "{shorten(row.text, 80)}", the notebook has another answer, which stays.'
        self.contradictions.append(one_line(remark))


def take_in(jobs: Jobs, material: Material, blank: Blank | None, progress: Progress) -> Intake:
    """Nothing is written until every row has been read. `progress` may raise, to stop the work."""

    def counted_rows() -> Iterator[LabelledRow]:
        for count, row in enumerate(material.rows, 1):
            progress("reading rows", count, 0)
            yield row

    job, document, compared = material.job, jobs.notebook.read(), itertools.count(1)
    comparer = jobs.comparer(job.name, lambda: progress("comparing rows", next(compared), 0))
    old = list(stored_examples(jobs.refiled(document, job), job).values())
    rows = read_rows(counted_rows(), job, old, blank, comparer)
    if not rows.examples:
        raise BadInput(f"no row has both {', '.join(job.inputs)} and {', '.join(job.outputs)} filled in")
    shape, new, unusable = shape_of(job, [*rows.staying, *rows.examples]), rows.examples, list[str]()
    if shape == "sql":
        new, unusable = _runnable(database_of(job, jobs.root), new)
    if earlier := jobs.with_other_columns(job):
        filed = stored_examples(document, earlier)
        rows.notices.append(
            f"The job's columns were {', '.join(earlier.inputs)} → {', '.join(earlier.outputs)}. Of its "
            f"{counted(len(filed), 'example')}, {len(old):,} fit the new ones and stay."
        )
    saved = job.but(shape=shape) if len(old) + len(new) >= _ENOUGH_TO_FIX_THE_SHAPE else job
    jobs.save(saved)
    intake = Intake(saved, jobs.files.path(job.name), rows.total, rows.unanswered, left_out=rows.unsampled)
    intake.contradictions, intake.unusable = rows.contradictions, unusable
    intake.notices = [*material.assumptions, *rows.notices]
    _store(jobs, intake, new, jobs.new_predictor(job.but(shape=shape), comparer))
    predictor = jobs.new_predictor(saved, comparer)
    intake.job, intake.examples = predictor.job, len(predictor.examples)
    if shape == "label":
        intake.contradictions += _near_contradictions(predictor)
    return intake


def _runnable(database: ReadOnlyDatabase, examples: Sequence[Example]) -> tuple[list[Example], list[str]]:
    usable, reasons = [], []
    for example in examples:
        try:
            database.compile(example.outputs[0])
            usable.append(example)
        except QueryFailed as error:
            reasons.append(one_line(f'The query for "{shorten(example.text, 80)}" fails: {error}.'))
    if not usable:
        raise BadInput(f"no query runs on this database. {reasons[0]}")
    return usable, reasons


def _store(jobs: Jobs, intake: Intake, rows: Sequence[Example], predictor: Predictor) -> None:
    """No example is removed. One that came from a row, and is untouched, takes a newer row's answer."""
    job, notebook = intake.job, jobs.notebook
    old = list(stored_examples(notebook.read(), job).values())
    present, taken = {request_key(each.inputs) for each in old}, jobs.taken(notebook.read(), job, rows)
    absent = [row for row in rows if request_key(row.inputs) not in present]
    unseen = [row for row in absent if not taken.has(row.inputs)]
    worthwhile = _worth_their_length(predictor, unseen)
    chosen = _chosen(predictor, worthwhile, max(job.max_examples - len(old), 0))
    by_request, contradictions = {request_key(row.inputs): row for row in rows}, list(intake.contradictions)

    def edit(document: Document) -> Document:
        """Choosing takes time, in which the notebook may have changed."""
        stored, taken = stored_examples(document, job), jobs.taken(document, job, rows)
        relabelled, intake.contradictions = {}, list(contradictions)
        for item, example in stored.items():
            if not (row := by_request.get(request_key(example.inputs))):
                continue
            taken.add_request(row.inputs)
            if row.outputs != example.outputs and taken.is_untouched(example):
                relabelled[item] = with_outputs(item, job, row.outputs)
                taken.add([row])
            elif row.outputs != example.outputs and "muted" not in example.marks:
                intake.note_other_answer(row)
        added = [row for row in chosen if not taken.has(row.inputs)]
        taken.add(added)
        intake.added, intake.relabelled = len(added), len(relabelled)
        return taken.written(with_examples(example_edits.replace_all(document, relabelled), job, added))

    notebook.edit(f"learn {job.name}", edit)
    with housekeeping():
        jobs.hold_out(job, unseen)
    intake.left_out += len(unseen) - len(chosen)
    intake.too_long = len(unseen) - len(worthwhile)
    intake.deleted = len(absent) - len(unseen)


def _chosen(predictor: Predictor, rows: Sequence[Example], room: int) -> list[Example]:
    """A label that would have no example gets its share of them, even in a job that is full."""
    chosen = set(choose(predictor, rows, room))
    if isinstance(shape := predictor.shape, LabelShape):
        covered = {
            label for each in (*predictor.examples, *chosen) for label in shape.labels_of(each.outputs)
        }
        uncovered = defaultdict(list)
        for row in rows:
            for label in {*shape.labels_of(row.outputs)} - covered:
                uncovered[label].append(row)
        share = max(predictor.job.max_examples // max(len(covered) + len(uncovered), 1), 1)
        chosen.update(row for alike in uncovered.values() for row in choose(predictor, alike, share))
    return [row for row in rows if row in chosen]


def _worth_their_length(predictor: Predictor, rows: Sequence[Example]) -> Sequence[Example]:
    """Free text learns only from prompts, which cut long requests. So of those, the shortest few stay."""
    if predictor.job.shape != "text":
        return rows

    def unshown(example: Example) -> int:
        return max(len(example.text) - LONGEST_SHOWN_REQUEST, 0)

    spent, kept = sum(map(unshown, predictor.examples)), set[Example]()
    for row in sorted(rows, key=unshown):
        spent += unshown(row)
        if not unshown(row) or spent <= _MOST_UNSHOWN or len(predictor.examples) + len(kept) < _FEWEST_TEXTS:
            kept.add(row)
    return [row for row in rows if row in kept]


def _near_contradictions(predictor: Predictor) -> list[str]:
    found = []
    for place, example in enumerate(predictor.examples[:1000]):
        for other in predictor.index.nearest(example.text, 3):
            if (
                other.place > place
                and other.similarity >= _NEARLY_THE_SAME
                and other.example.outputs != example.outputs
            ):
                first, second = (
                    f'"{shorten(each.text, 80)}" is {each.outputs[0]}' for each in (example, other.example)
                )
                found.append(one_line(f"{first}, but {second}."))
    return found
