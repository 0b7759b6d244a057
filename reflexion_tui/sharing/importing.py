"""Merging another notebook into this one. Nothing of this one is changed or removed."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reflexion_tui.core.example import Example, request_key
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.definition import JobFiles
from reflexion_tui.jobs.stored_examples import TakenRows
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.tables.table import loose_name


@dataclass
class Merge:
    lessons: list[Lesson] = field(default_factory=list)
    examples: list[Item] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # each with its reason

    def applied(self, document: Document) -> Document:
        for lesson in self.lessons:
            document = edits.add(document, lesson)
        return example_edits.add(document, self.examples)

    def diff(self, document: Document) -> str:
        before, after = (each.text.splitlines() for each in (document, self.applied(document)))
        return "\n".join(difflib.unified_diff(before, after, "notebook", "merged", n=1, lineterm=""))


def plan_merge(notebook: Notebook, theirs: Document, jobs: JobFiles, only: Scope | None) -> Merge:
    ours, merge = notebook.read(), Merge()
    for lesson in theirs.lessons:
        if lesson.muted or only not in (None, lesson.scope) or ours.like(lesson):
            continue
        if notebook.was_deleted(lesson.id):
            merge.passed_over.append(f"You deleted this lesson: {lesson.text}")
        else:
            merge.lessons.append(lesson)
    scopes = [
        *(each.item.scope for each in examples_in(theirs).placed),
        *(scope for scope, _ in examples_in(theirs).problems),
    ]
    taken = {scope: TakenRows(ours, scope) for scope in dict.fromkeys(scopes)}

    def was_deleted(item: Item, example: Example) -> bool:
        return notebook.was_deleted(item.id) or taken[item.scope].has(example.inputs)

    for scope in taken:
        if only in (None, scope):
            known, offered = (
                [each.item for each in examples_in(side).under(scope)] for side in (ours, theirs)
            )
            job = jobs.of_scope(scope)
            _add_examples(merge, known, offered, job.columns if job else None, was_deleted)
    return merge


def _add_examples(
    merge: Merge,
    known: Sequence[Item],
    offered: Sequence[Item],
    names: tuple[Sequence[str], Sequence[str]] | None,
    was_deleted: Callable[[Item, Example], bool],
) -> None:
    """`names` are the inputs and outputs of the tag's job. Without one, the last cell is the answer."""

    def example_of(item: Item) -> Example | None:
        cells = {loose_name(name): value for name, value in item.cells}
        inputs, outputs = names or ([*cells][:-1], [*cells][-1:])
        if not {*inputs, *outputs} <= cells.keys():
            return None
        return Example.of([cells[name] for name in inputs], [cells[name] for name in outputs])

    answers = {request_key(each.inputs): each.outputs for each in filter(None, map(example_of, known))}
    for item in (each for each in offered if "muted" not in each.marks):
        shown = shorten(one_line(item.cells[0][1]), 80)
        if not (example := example_of(item)):
            merge.passed_over.append(f"This example lacks a column that your job needs: {shown}")
        elif (key := request_key(example.inputs)) in answers:
            if answers[key] != example.outputs:
                merge.passed_over.append(f"Your notebook has another answer, which stays: {shown}")
        elif was_deleted(item, example):
            merge.passed_over.append(f"You deleted this example: {shown}")
        else:
            answers[key] = example.outputs
            merge.examples.append(item)
