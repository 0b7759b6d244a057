"""The notebook file, shared with editors and other processes: lock, reread, apply, rename."""

import contextlib
import fcntl
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.notebook import edits
from reflexion_tui.notebook.document import MAX_NOTEBOOK_MB, Document
from reflexion_tui.store.database import Database
from reflexion_tui.store.history import History
from reflexion_tui.store.upgrades import lengthen_lesson_ids

_SETTLE_SECONDS = 0.05  # an editor that saves in place empties the file first
_MAX_UNSEEN = 1000


class Notebook:
    def __init__(self, path: Path, database: Database) -> None:
        self.path, self.database = path, database
        self._history = History(database, path)
        self._document: Document | None = None
        lengthen_lesson_ids(database, lambda content: Document(content).by_id)

    def read(self) -> Document:
        if self._document and self._document.content == self._bytes():
            return self._document
        with self._lock():
            return self._catch_up()

    def edit(self, label: str, change: Callable[[Document], Document]) -> Document:
        with contextlib.suppress(OSError):  # the write reports it
            self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with self._lock():
            while True:
                before = self._catch_up()
                after = change(before)
                if after.content == before.content:
                    return before
                if self._replace(before, after):
                    with self._history.transaction():
                        self._history.add_change(label, before.content, after.content)
                        self._note_own(before, after)
                    return after

    def undo(self, backwards: bool = True) -> str:
        """Returns the label of the change that was undone, or redone."""
        with self._lock():
            while True:
                before = self._catch_up()
                change = self._history.next_change(backwards)
                if not change:
                    raise BadInput(f"there is nothing to {'undo' if backwards else 'redo'} in {self.path}")
                after = Document(change.applied(before.content, backwards), self.path, before)
                if self._replace(before, after):
                    with self._history.transaction():
                        self._history.mark(change, undone=backwards)
                        self._note_own(before, after)
                    return change.label

    def original(self) -> Document:
        """As it was when it was first seen."""
        return Document(self._history.original(self.read().content), self.path)

    def retract(self, lessons: Sequence[Lesson]) -> None:
        """Take lessons out as if they had never been written, so that they can be learned again."""
        self.edit("retract", lambda document: functools.reduce(edits.discard, reversed(lessons), document))
        self._history.unbury(lesson.id for lesson in lessons)

    def was_deleted(self, lesson_id: str) -> bool:
        return self._history.is_buried(lesson_id)

    def overwritten(self) -> list[Lesson]:
        """New lessons that an editor seems to have saved over, until they are restored or let go."""
        self.read()
        return self._history.offered()

    def restore(self, lessons: Sequence[Lesson]) -> None:
        self.edit("restore", lambda document: functools.reduce(edits.add, lessons, document))

    def let_go(self, lessons: Sequence[Lesson]) -> None:
        self._history.bury(lessons)

    def _bytes(self) -> bytes:
        return read_bytes(self.path, MAX_NOTEBOOK_MB) if self.path.exists() else b""

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        """On the folder: the file is replaced at every write, and a lock file would be litter."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # no folder yet, or a file system without locks
                folder = os.open(self.path.resolve().parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _replace(self, before: Document, after: Document) -> bool:
        if self.path.exists() and not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & 0o222):
            raise Fault(f"{self.path} is read-only; make it writable to change it")
        if len(after.content) > MAX_NOTEBOOK_MB * 2**20:
            raise BadInput(f"{self.path} would pass the limit of {MAX_NOTEBOOK_MB} MB; tidy it")
        # Editors take no lock, so look once more just before the rename.
        return write_whole(self.path, after.content, only_if=lambda: self._bytes() == before.content)

    def _catch_up(self) -> Document:
        content, head = self._bytes(), self._history.head()
        for _ in range(0 if head in (None, content) else 10):
            time.sleep(_SETTLE_SECONDS)
            content, earlier = self._bytes(), content
            if content == earlier:
                break
        known = self._document
        document = known if known and known.content == content else Document(content, self.path, known)
        if head is None:
            self._history.set_head(content, [])
        elif head != content:
            before = known if known and known.content == head else Document(head)
            with self._history.transaction():
                self._history.add_change("an edit made outside", head, content)
                self._note_outside(before, document, self._history.unseen())
        self._document = document
        return document

    def _note_own(self, before: Document, after: Document) -> None:
        self._document = after
        added = list(itertools.filterfalse(before.by_id.__contains__, after.by_id))
        unseen = list(filter(after.by_id.__contains__, self._history.unseen()))
        self._history.bury(before.by_id[each][0] for each in before.by_id.keys() - after.by_id.keys())
        self._history.unbury(added)
        self._history.set_head(after.content, (unseen + added)[-_MAX_UNSEEN:])

    def _note_outside(self, before: Document, after: Document, unseen: list[str]) -> None:
        """A stale buffer lacks our latest additions; a buffer that holds a later one saw the earlier ones."""
        stale = list(itertools.takewhile(lambda each: each not in after.by_id, reversed(unseen)))
        if after.text.strip():  # an emptied notebook is a fresh start, in which anything may be learned
            self._history.bury(lesson for lesson in before.lessons if lesson.id not in after.by_id)
            self._history.bury((before.by_id[each][0] for each in reversed(stale)), offered=True)
        self._history.unbury(after.by_id.keys() - before.by_id.keys())
        self._history.set_head(after.content, [])
