"""Writing what corrections teach into a job with tools."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from reflexion_tui.core.example import Example, Mark, request_key, tidy_value
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.stored_examples import TakenRows, as_item, stored_examples, with_mark
from reflexion_tui.memory.notebook import example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item
from reflexion_tui.tools.derivation.choosing import is_alike, refutes
from reflexion_tui.tools.derivation.corrections import Programs

CALLS = "calls"  # the cell in which a derived example keeps its correction


@dataclass
class Kept:
    examples: list[Example] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def code_of(item: Item, example: Example) -> str:
    """The correction behind an example."""
    return dict(item.cells).get(CALLS, example.outputs[0])


def with_programs(
    document: Document, job: Job, programs: Programs, kept: Kept, marks: frozenset[Mark]
) -> Document:
    """Each takes the place of any example of its request. `kept` is told what was done."""
    kept.examples, kept.remarks = [], []
    new = dict(_items(job, programs, marks, kept))
    requests, stored = {request_key(each.inputs) for each in new.values()}, stored_examples(document, job)
    outdated = [item for item, old in stored.items() if request_key(old.inputs) in requests]
    document = example_edits.remove(document, outdated)
    document = _without_refuted(
        document, {item: old for item, old in stored.items() if item not in outdated}, programs, kept
    )
    document = example_edits.add(document, list(new))
    kept.examples = list(new.values())
    if marks:
        return document
    taken = TakenRows(document, job.scope)
    taken.add(kept.examples)
    return taken.written(document)


def _items(
    job: Job, programs: Programs, marks: frozenset[Mark], kept: Kept
) -> Iterator[tuple[Item, Example]]:
    for correction, program in (programs.written | programs.derived).items():
        example = Example((correction.request,), (tidy_value(program or correction.code),), marks)
        if not program:
            example = Example(example.inputs, example.outputs, marks | {"muted"})
            kept.remarks.append(
                f"No search that fits {_quoted(example.text)} finds what its calls act on, so its example is "
                "muted: it would teach the model to guess. Correct it with a program, or show it in the app."
            )
        item = as_item(job, example)
        calls = [(CALLS, correction.code)] if correction in programs.derived else []
        yield Item(item.scope, (*item.cells, *calls), item.marks), example


def _without_refuted(
    document: Document, stored: Mapping[Item, Example], programs: Programs, kept: Kept
) -> Document:
    """Of a program that was derived, which may have fitted its own correction by chance."""
    witnesses = [each for each in programs.candidates if each.candidates]
    for item, old in stored.items():
        if CALLS not in dict(item.cells) or item.marks & {"muted", "pinned"}:
            continue
        alike = [each for each in witnesses if is_alike(old.text, old.outputs[0], each)]
        if alike and all(refutes(each, old.text, old.outputs[0]) for each in alike):
            document = with_mark(document, item, "muted", wanted=True)
            kept.remarks.append(
                f"Muted the example for {_quoted(old.text)}, since a like correction refutes its program."
            )
    return document


def _quoted(request: str) -> str:
    return f'"{shorten(one_line(request), 60)}"'
