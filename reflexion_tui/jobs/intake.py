"""The first step of learning, which needs no language model: the operator's rows become examples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example, request_key
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.choosing import choose
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.knowledge import Knowledge
from reflexion_tui.jobs.open_job import Jobs, OpenJob
from reflexion_tui.jobs.rows import LabelledRow, read_rows, with_one_spelling
from reflexion_tui.jobs.shapes.database import QueryFailed, ReadOnlyDatabase
from reflexion_tui.jobs.shapes.sql import database_of
from reflexion_tui.jobs.shapes.telling import shape_of
from reflexion_tui.jobs.stored_examples import stored_examples, with_examples
from reflexion_tui.notebook import example_edits
from reflexion_tui.notebook.document import Document

MOST_HELD_OUT = 200
_ENOUGH_TO_FIX_THE_SHAPE = 20  # examples
_NEARLY_THE_SAME = 0.93  # the similarity of two requests


@dataclass
class Intake:
    job: OpenJob
    rows: int
    unanswered: int
    added: int = 0
    examples: int = 0  # in the notebook now
    left_out: int = 0  # for lack of room
    contradictions: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)


def is_held_out(example: Example) -> bool:
    """A fifth of all requests, always the same ones. No lesson or setting is learned from them."""
    return int(request_key(example.inputs), 16) % 5 == 0


def take_in(jobs: Jobs, job: Job, labelled: Iterable[LabelledRow]) -> Intake:
    """Nothing is written until every row has been read."""
    rows, notebook = read_rows(labelled, job), jobs.runner.notebook
    if not rows.examples:
        raise BadInput(f"no row has both {', '.join(job.inputs)} and {', '.join(job.outputs)} filled in")
    old = list(stored_examples(notebook.read(), job).values())
    shape, new, unusable = shape_of(job, [*old, *rows.examples]), rows.examples, list[str]()
    if shape == "label":
        new = with_one_spelling(new, [*job.labels, *(example.outputs[0] for example in old)])
    if shape == "sql":
        new, unusable = _runnable(database_of(job, jobs.runner.workspace.root), new)
    opened = jobs.save(job.but(shape=shape) if len(old) + len(new) >= _ENOUGH_TO_FIX_THE_SHAPE else job)
    intake = Intake(
        opened, rows.total, rows.unanswered, contradictions=rows.contradictions, unusable=unusable
    )
    _store(intake, old, new)
    _hold_out(opened, new)
    if shape == "label":
        intake.contradictions += _near_contradictions(opened.knowledge())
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


def _store(intake: Intake, old: Sequence[Example], new: Sequence[Example]) -> None:
    """Only an example that came from rows, and that the operator has not touched, gives way to a new row."""
    opened, job = intake.job, intake.job.definition
    from_rows = set(opened.shelf("notes").get("examples from rows", []))
    operators = [example for example in old if example.marks or example.id not in from_rows]
    settled = {request_key(example.inputs): example for example in operators}
    candidates = {
        request_key(each.inputs): each for each in (*old, *new) if request_key(each.inputs) not in settled
    }
    for example in new:
        theirs = settled.get(request_key(example.inputs))
        if theirs and theirs.outputs != example.outputs and "muted" not in theirs.marks:
            intake.contradictions.append(
                one_line(f'For "{shorten(example.text, 80)}", the notebook has another answer, which stays.')
            )
    knowledge = opened.knowledge().with_examples(operators)
    chosen = choose(
        knowledge, list(candidates.values()), max(job.max_examples - len(operators), job.max_examples // 2)
    )
    dropped, added = (
        set(old) - {*operators, *chosen},
        [example for example in chosen if example not in set(old)],
    )

    def edit(document: Document) -> Document:
        items = [item for item, example in stored_examples(document, job).items() if example in dropped]
        return with_examples(example_edits.remove(document, items), job, added)

    opened.runner.notebook.edit(f"learn {job.name}", edit)
    opened.shelf("notes").put("examples from rows", [example.id for example in chosen])
    intake.added, intake.examples = len(added), len(operators) + len(chosen)
    intake.left_out = len(candidates) - len(chosen)


def _hold_out(opened: OpenJob, examples: Sequence[Example]) -> None:
    """Kept apart from the notebook, whose examples are no fair sample once they have been chosen."""
    shelf = opened.shelf("held out")
    for example in sorted(filter(is_held_out, examples), key=lambda each: each.id)[:MOST_HELD_OUT]:
        shelf.put(request_key(example.inputs), [example.inputs, example.outputs])
    shelf.keep_latest(MOST_HELD_OUT)


def _near_contradictions(knowledge: Knowledge) -> list[str]:
    found = []
    for place, example in enumerate(knowledge.examples[:1000]):
        for other in knowledge.index.nearest(example.text, 3):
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
