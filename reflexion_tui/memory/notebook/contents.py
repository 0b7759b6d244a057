"""What a version of the notebook holds, and which of it an editor's older buffer has saved over."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import MARKER, Item, examples_in
from reflexion_tui.memory.notebook.reparsing import count_before


@dataclass(frozen=True)
class LostExample:
    item: Item
    replaces: tuple[Item, ...] = ()  # earlier answers to its request, which the older buffer brought back

    @property
    def id(self) -> str:
        return _key(self.item)

    @property
    def scope(self) -> Scope:
        return self.item.scope

    @property
    def text(self) -> str:
        return " | ".join(shorten(one_line(value), 100) for _, value in self.item.cells)


Lost = Lesson | LostExample


def example_passages(document: Document) -> list[tuple[Scope, str]]:
    """The text around the examples' markers. While it stays the same, so do the examples."""
    passages, end = [], 0
    while marker := MARKER.search(document.text, end):
        start, end, scope = 0, len(document.text), Scope()
        for parts in (document.headings, document.entries):
            place = count_before(parts, marker.start() + 1)
            if place and parts[place - 1].end > start:
                start, scope = parts[place - 1].end, parts[place - 1].scope
            end = min(end, parts[place].start) if place < len(parts) else end
        passages.append((scope, document.text[start:end].strip()))
    return passages


def ids_in(document: Document) -> set[str]:
    return document.by_id.keys() | _examples(document).keys()


def gone_and_new(before: Document, after: Document) -> tuple[set[str], set[str]]:
    """The ids of lessons and examples. Reading the examples is dear, and most changes leave them alone."""
    if example_passages(before) == example_passages(after):
        return before.by_id.keys() - after.by_id.keys(), after.by_id.keys() - before.by_id.keys()
    return ids_in(before) - ids_in(after), ids_in(after) - ids_in(before)


def added_since_opened(
    ours: Document, saved: Document, changes: int, undone: Callable[[int], Document]
) -> set[str]:
    """The ids that an editor's save lacks and never saw. `undone` takes back so many of our latest `changes`.

    The editor is taken to have opened the earliest version that has all that its save kept.
    """
    kept = ids_in(ours) & ids_in(saved)
    unseen = bisect.bisect(range(1, changes + 1), False, key=lambda count: not kept <= ids_in(undone(count)))
    return ids_in(ours) - kept - ids_in(undone(unseen))


def lost_in(ours: Document, ids: set[str], saved: Document, was_deleted: Callable[[str], bool]) -> list[Lost]:
    brought_back = defaultdict(list)
    for key, item in _examples(saved).items():
        if was_deleted(key):
            brought_back[item.scope, item.cells[0]].append(item)
    lessons = {lesson.id: lesson for lesson in ours.lessons if lesson.id in ids}
    examples = (item for key, item in _examples(ours).items() if key in ids)
    return [
        *lessons.values(),
        *(LostExample(item, tuple(brought_back[item.scope, item.cells[0]])) for item in examples),
    ]


def still_lacking(document: Document, lost: Sequence[Lost]) -> list[Lost]:
    """An example whose request has had a new answer since is out of date."""
    if all(isinstance(each, Lesson) for each in lost):
        return list(lost)
    answers = defaultdict(set)
    for item in _examples(document).values():
        answers[item.scope, item.cells[:-1]].add(item)
    return [
        each
        for each in lost
        if isinstance(each, Lesson) or answers[each.scope, each.item.cells[:-1]] <= set(each.replaces)
    ]


def restored(document: Document, lost: Iterable[Lost]) -> Document:
    tables, outdated = defaultdict(list), set[Item]()
    for each in lost:
        if isinstance(each, Lesson):
            document = edits.add(document, each)
        else:
            tables[each.scope, *(name for name, _ in each.item.cells)].append(each.item)
            outdated.update(each.replaces)
    for items in tables.values():
        document = example_edits.add(document, items)
    return example_edits.remove(document, outdated) if outdated else document


def described(lost: Sequence[Lost]) -> str:
    """As in "1 lesson and 2 examples"."""
    lessons = sum(isinstance(each, Lesson) for each in lost)
    counts = {"lesson": lessons, "example": len(lost) - lessons}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count) or "0 lessons"


def as_stored(lost: Lost) -> Any:
    if isinstance(lost, Lesson):
        return [lost.words, str(lost.scope), lost.pinned, lost.muted, lost.notes]
    items = [[item.cells, sorted(item.marks)] for item in (lost.item, *lost.replaces)]
    return {"scope": str(lost.scope), "items": items}


def from_stored(fields: Any) -> Lost:
    if not isinstance(fields, Mapping):
        text, heading, pinned, muted, notes = fields
        return Lesson(text, Scope.of_heading(heading), pinned, muted, tuple(notes))
    item, *replaces = (
        Item(Scope.of_heading(fields["scope"]), tuple(map(tuple, cells)), frozenset(marks))
        for cells, marks in fields["items"]
    )
    return LostExample(item, tuple(replaces))


def _examples(document: Document) -> dict[str, Item]:
    return {_key(each.item): each.item for each in examples_in(document).placed}


def _key(item: Item) -> str:
    """A correction may only confirm an answer, and is news all the same."""
    return f"{item.id}-corrected" if "corrected" in item.marks else item.id
