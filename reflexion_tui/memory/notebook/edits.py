"""Changes to a notebook. Each touches one lesson's bytes, and is read back before it is trusted."""

import contextlib
import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.wording import lesson_id, lesson_line, normalise
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import MARKER
from reflexion_tui.memory.notebook.markup import escape, split_marks, with_marks
from reflexion_tui.memory.notebook.parsing import ITEM, Entry, Heading
from reflexion_tui.memory.notebook.reparsing import count_before

MAX_LESSON_LENGTH = 4000


def typed(text: str, scope: Scope) -> Lesson:
    """A lesson as the operator types it, marks included."""
    if not 0 < len(lesson_line(text)) <= MAX_LESSON_LENGTH:
        raise BadInput(f"a lesson needs from 1 to {MAX_LESSON_LENGTH} characters")
    words, pinned, muted = split_marks(lesson_line(text))
    return Lesson(words, scope, pinned, muted)


def typed_scope(text: str) -> Scope:
    scope = Scope.of_heading(text)
    if not scope.name and normalise(text) not in ("", "everywhere"):
        raise BadInput(f"'{text}' is no scope; write 'Tag: NAME', 'Task: ID' or 'Everywhere'")
    return scope


def reword(document: Document, lesson: Lesson, text: str) -> Document:
    new = typed(text, lesson.scope)
    return change(document, lesson, new.text, new.pinned or None, new.muted or None)


def add(document: Document, lesson: Lesson) -> Document:
    if document.like(lesson):
        return document
    notes = "".join(f"  - {escape(note)}{document.newline}" for note in lesson.notes)
    words = with_marks(escape(lesson.words), lesson.pinned, lesson.muted)
    return _first_sound(
        document, _insertions(document, lesson.scope, f"- {words}{document.newline}{notes}"), [], [lesson]
    )


def remove(document: Document, lesson: Lesson) -> Document:
    entry = document.entry(lesson)
    before, after = document.text[: entry.start], document.text[entry.end :]
    # The item may have been all that kept its neighbours apart.
    gaps = ("", document.newline, f"{document.newline}<!-- -->{document.newline}")
    return _first_sound(document, (before + gap + after for gap in gaps), [entry.lesson], [])


def change(
    document: Document,
    lesson: Lesson,
    text: str | None = None,
    pinned: bool | None = None,
    muted: bool | None = None,
) -> Document:
    entry = document.entry(lesson)
    old = entry.lesson
    new = dataclasses.replace(
        old,
        text=old.words if text is None else lesson_line(text),
        label="",
        pinned=old.pinned if pinned is None else pinned,
        muted=old.muted if muted is None else muted,
    )
    if new == old:
        return document
    source = split_marks(document.text[entry.words_start : entry.words_end])[0]
    texts = (
        document.text[: entry.words_start]
        + with_marks(words, new.pinned, new.muted)
        + document.text[entry.words_end :]
        for words in ([source] if new.words == old.words else []) + [escape(new.words)]
    )
    return _first_sound(document, texts, [old], [new])


def move(document: Document, lesson: Lesson, scope: Scope) -> Document:
    """The item goes as it was typed, notes and all."""
    entry = document.entry(lesson)
    if scope == lesson.scope:
        return document
    moved = dataclasses.replace(entry.lesson, scope=scope)
    item = _ended(document.text[entry.start : entry.end], document.newline)
    document = discard(document, lesson)
    return _first_sound(document, _insertions(document, scope, item), [], [moved])


def discard(document: Document, lesson: Lesson) -> Document:
    """Remove a lesson, and its task's heading if nothing else is under it."""
    start = document.entry(lesson).start
    place = count_before(document.headings, start) - 1
    document = remove(document, lesson)
    return _without_heading(document, place) if lesson.scope.kind == "task" else document


def without_empty_task(document: Document, scope: Scope) -> Document:
    places = [place for place, heading in enumerate(document.headings) if heading.scope == scope]
    return _without_heading(document, places[-1]) if places else document


def _without_heading(document: Document, place: int) -> Document:
    """Unless something is under it."""
    heading, end = document.headings[place], _section_end(document, place)
    if document.text[heading.end : end].strip():
        return document
    before, after = document.text[: heading.start], document.text[end:]
    if not after and before.endswith(document.newline * 2):
        before = before.removesuffix(document.newline)
    return _first_sound(document, [before + after, document.text], [], [])


def merge(document: Document, kept: Lesson, absorbed: Lesson, text: str | None = None) -> Document:
    """Two lessons become one, which is pinned if either was."""
    words = typed(text, kept.scope).text if text else None
    place, other = (document.entries.index(document.entry(each)) for each in (kept, absorbed))
    if place == other:
        raise BadInput("a lesson cannot be merged with itself; name two")
    document = remove(document, absorbed)
    kept = document.lessons[place - (other < place)]  # it may have been the second of two twins
    return change(document, kept, words, pinned=kept.pinned or absorbed.pinned)


def entries_of(document: Document, lessons: Iterable[Lesson]) -> list[Entry]:
    """In the file's order."""
    return sorted(set(map(document.entry, lessons)), key=lambda entry: entry.start)


def remove_all(document: Document, lessons: Iterable[Lesson]) -> Document:
    """At one go where that is sound, since each step reads the rest of the notebook."""
    entries = entries_of(document, lessons)
    gone = [entry.lesson for entry in entries]
    text = _spliced(document.text, ((entry.start, entry.end, "") for entry in entries))
    with contextlib.suppress(BadInput):
        return _first_sound(document, [text], gone, [])
    if len(gone) == 1:
        return remove(document, gone[0])
    # The later half goes first, since a twin is known by the number of those before it.
    half = len(gone) // 2
    return remove_all(remove_all(document, gone[half:]), gone[:half])


def mute_all(document: Document, lessons: Iterable[Lesson]) -> Document:
    entries = entries_of(document, lessons)
    struck = []
    for lesson, _, _, start, end in entries:
        struck.append((start, end, with_marks(split_marks(document.text[start:end])[0], lesson.pinned, True)))
    old = [entry.lesson for entry in entries]
    new = [dataclasses.replace(lesson, muted=True) for lesson in old]
    return _first_sound(document, [_spliced(document.text, struck)], old, new)


def _spliced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Each change has a start, an end and the new text. They come in order."""
    pieces, reached = [], 0
    for start, end, new in changes:
        pieces += [text[reached:start], new]
        reached = end
    return "".join(pieces) + text[reached:]


def _section_end(document: Document, place: int) -> int:
    return document.headings[place + 1].start if place + 1 < len(document.headings) else len(document.text)


def _ended(text: str, newline: str) -> str:
    return text if not text or text.endswith(("\n", "\r")) else text + newline


def _block_between(before: str, block: str, after: str, newline: str) -> str:
    """With a blank line on each side."""
    before = _ended(before, newline)
    if before.strip() and not re.search(r"(\r\n|\n|\r(?!\n))[ \t]*(\r\n?|\n)\Z", before[-200:]):
        before += newline
    return before + block + (newline if after and not after.startswith(("\n", "\r")) else "") + after


def _like(item: str, document: Document, neighbour: Entry) -> str:
    """The item with its neighbour's kind of bullet, so that it joins the same list."""
    ours, theirs = ITEM.match(item), ITEM.match(document.text, neighbour.start)
    assert ours and theirs
    bullet = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), theirs["bullet"])
    if len(bullet) < len(ours["bullet"]) and item.count(document.newline) > 1:
        return item
    first, *rest = item.splitlines(keepends=True)
    indent = " " * (len(bullet) - len(ours["bullet"]))
    return bullet + first.removeprefix(ours["bullet"]) + "".join(indent + line for line in rest)


def _insertions(document: Document, scope: Scope, item: str) -> Iterator[str]:
    """The text with the item in each place that could take it, best first."""
    text, newline = document.text, document.newline
    for heading, end in _sections(document, scope):
        entries_before_end = count_before(document.entries, end)
        if entries_before_end and (last := document.entries[entries_before_end - 1]).start > heading.start:
            yield _ended(text[: last.end], newline) + _like(item, document, last) + text[last.end :]
        # Below hundreds of examples, it would be overlooked.
        if examples := MARKER.search(text, heading.end, end):
            yield _block_between(text[: examples.start()], item, text[examples.start() :], newline)
    yield from block_insertions(document, scope, item)


def _sections(document: Document, scope: Scope) -> Iterator[tuple[Heading, int]]:
    """Each heading of this scope, the last first, and where its section ends."""
    for heading in reversed([each for each in document.headings if each.scope.key == scope.key]):
        if heading.scope == scope and (scope.name or normalise(heading.title) == "everywhere"):
            yield heading, _section_end(document, count_before(document.headings, heading.start))


def block_insertions(document: Document, scope: Scope, item: str) -> Iterator[str]:
    """The text with the item as a block of its own in each place that could take it, best first."""
    text, newline = document.text, document.newline
    for heading, end in _sections(document, scope):
        yield _block_between(text[:end], item, text[end:], newline)
        yield _block_between(text[: heading.end], item, text[heading.end :], newline)
    title = re.sub(r"#$", "# #", str(scope))  # a closing hash would be dropped
    section = f"## {title}{newline}{newline}{item}"
    # An unclosed fence or comment swallows whatever is appended, so earlier places are tried too.
    for start in (len(text), *(heading.start for heading in reversed(document.headings[-3:]))):
        yield _block_between(text[:start], section, text[start:], newline)
    yield _block_between("", section, f"## Everywhere{newline}{newline}{text}", newline)


def _first_sound(
    document: Document, texts: Iterable[str], gone: Sequence[Lesson], new: Sequence[Lesson]
) -> Document:
    def tally(lessons: Iterable[Lesson]) -> Counter[object]:
        return Counter(
            (lesson_id(each.words), each.scope, each.pinned, each.muted, *map(lesson_line, each.notes))
            for each in lessons
        )

    for text in texts:
        edited = document.with_text(text)
        if tally([*edited.new, *gone]) == tally([*edited.gone, *new]):
            return edited
    raise BadInput(f"that change would alter other lessons in {document.where}; make it in an editor")
