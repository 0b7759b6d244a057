"""A notebook's text, and where each lesson lies in it."""

import dataclasses
import functools
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Container

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.files import decode
from reflexion_tui.memory.notebook.parsing import Entry, Heading, parse
from reflexion_tui.memory.notebook.reparsing import Splice, count_before, reparse

MAX_NOTEBOOK_MB = 16


class Document:
    def __init__(
        self, content: bytes, where: object = "the notebook", earlier: "Document | None" = None
    ) -> None:
        """Given an earlier version, only what differs is read. Unchanged lessons stay the same objects."""
        self.content, self.where = content, where
        self.text, self._encoding = decode(content, where)
        self.headings: list[Heading] = [*earlier.headings] if earlier else []
        self.entries: list[Entry] = [*earlier.entries] if earlier else []
        self.lessons: list[Lesson] = [*earlier.lessons] if earlier else []
        # The same words may stand under several headings, or twice under one.
        self.by_id: dict[str, list[Lesson]] = earlier.by_id.copy() if earlier else {}
        # How the lessons differ from the earlier version's.
        self.gone: list[Lesson] = []
        self.new: list[Lesson] = []
        before = earlier.text if earlier else ""
        splice = reparse(before, (self.headings, self.entries), self.text, where) if earlier else None
        self._apply(
            splice or Splice(0, len(before), parse(self.text, where, Scope())), len(self.text) - len(before)
        )
        self._index_changes()

    @property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:12]

    @functools.cached_property
    def newline(self) -> str:
        return found[0] if (found := re.search(r"\r\n?|\n", self.text)) else "\n"

    @functools.cached_property
    def _places(self) -> dict[int, int]:
        """By the identity of a lesson's object."""
        return dict(zip(map(id, self.lessons), itertools.count()))

    def like(self, lesson: Lesson) -> list[Lesson]:
        """The lessons in its words and its scope."""
        return [other for other in self.by_id.get(lesson.id, ()) if other.scope == lesson.scope]

    def entry(self, lesson: Lesson) -> Entry:
        """That very item. One whose notes have changed is still known, if it cannot be mistaken."""
        alike = [lesson] if id(lesson) in self._places else self.like(lesson)
        for other in alike:
            same_standing = (other.pinned, other.learned, 0) == (lesson.pinned, lesson.learned, lesson.twin)
            if other == lesson or (len(alike) == 1 and same_standing):
                return self.entries[self._places[id(other)]]
        raise BadInput(f"that lesson has changed in {self.where}, or is no longer there: {lesson.text}")

    def with_text(self, text: str) -> "Document":
        """In the same encoding, and with the same byte order mark."""
        try:
            body = self.text.encode(self._encoding)
            if not self.content.endswith(body):
                raise UnicodeError
            return Document(self.content.removesuffix(body) + text.encode(self._encoding), self.where, self)
        except UnicodeError:
            raise BadInput(f"{self.where} is saved as {self._encoding}; save it as UTF-8") from None

    def _apply(self, splice: Splice, growth: int) -> None:
        first, last = (count_before(self.headings, offset) for offset in (splice.start, splice.stop))
        headings = [part for part in splice.parts if isinstance(part, Heading)]
        self.headings[first:] = headings + [heading.shifted(growth) for heading in self.headings[last:]]
        first, last = (count_before(self.entries, offset) for offset in (splice.start, splice.stop))
        entries = self._compared(
            [part for part in splice.parts if isinstance(part, Entry)], self.lessons[first:last]
        )
        self.entries[first:] = entries + [entry.shifted(growth) for entry in self.entries[last:]]
        self.lessons[first:last] = [entry.lesson for entry in entries]

    def _compared(self, entries: list[Entry], replaced: list[Lesson]) -> list[Entry]:
        """Note what is new and what is gone. Unchanged lessons at either end keep their objects."""

        def is_same(entry: Entry, lesson: Lesson) -> bool:
            return entry.lesson == lesson and entry.scope.name == lesson.scope.name

        start, end, shorter = 0, 0, min(len(entries), len(replaced))
        while start < shorter and is_same(entries[start], replaced[start]):
            entries[start] = entries[start]._replace(lesson=replaced[start])
            start += 1
        while start + end < shorter and is_same(entries[-1 - end], replaced[-1 - end]):
            entries[-1 - end] = entries[-1 - end]._replace(lesson=replaced[-1 - end])
            end += 1
        self.gone = replaced[start : len(replaced) - end]
        self.new = [entry.lesson for entry in entries[start : len(entries) - end]]
        return entries

    def _index_changes(self) -> None:
        copies = Counter(lesson.id for lesson in self.new)
        copies.subtract(lesson.id for lesson in self.gone)
        for each in copies:
            copies[each] += len(self.by_id.pop(each, ()))
        # Most lessons have no copy, and so need no search of the whole notebook.
        self.by_id.update({lesson.id: [lesson] for lesson in self.new if copies[lesson.id] == 1})
        if shared := {each for each, count in copies.items() if count and each not in self.by_id}:
            self._index_copies(shared)

    def _index_copies(self, ids: Container[str]) -> None:
        twins: Counter[object] = Counter()
        for place, lesson in enumerate(self.lessons):
            if lesson.id in ids:
                likeness = lesson.id, lesson.scope.kind, lesson.scope.key, lesson.notes
                if lesson.twin != twins[likeness]:
                    lesson = self.lessons[place] = dataclasses.replace(lesson, twin=twins[likeness])
                    self.entries[place] = self.entries[place]._replace(lesson=lesson)
                twins[likeness] += 1
                self.by_id.setdefault(lesson.id, []).append(lesson)
