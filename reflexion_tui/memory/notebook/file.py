"""The notebook file, shared with editors and other processes: lock, reread, apply, rename."""

import contextlib
import fcntl
import functools
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.memory.notebook import contents, edits
from reflexion_tui.memory.notebook.document import MAX_NOTEBOOK_MB, Document
from reflexion_tui.store.database import Database
from reflexion_tui.store.history import OUTSIDE, Change, FileChange, History
from reflexion_tui.store.upgrades import lengthen_lesson_ids

_SETTLE_SECONDS = 0.05  # an editor that saves in place empties the file first
_MAX_UNSEEN = 1000  # of our changes, that an editor's buffer may lack


class Notebook:
    def __init__(self, path: Path, database: Database) -> None:
        self.path, self.database = path, database
        self._history = History(database, path)
        self._document: Document | None = None
        self._turn = threading.Lock()
        self.has_changed = False  # by this object's doing
        lengthen_lesson_ids(database, lambda content: Document(content).by_id)

    def read(self) -> Document:
        if (known := self._document) and known.content == self._bytes():
            return known
        with self._lock():
            return self._catch_up()

    def edit(
        self,
        label: str,
        change: Callable[[Document], Document],
        files: Mapping[Path, bytes | None] | None = None,
    ) -> Document:
        """`files` of the workspace are written, or with None deleted, as a part of the same change."""
        with contextlib.suppress(OSError):  # the write reports it
            self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with self._lock():
            others = [FileChange(path, _content_of(path), data) for path, data in (files or {}).items()]
            others = [file for file in others if file.before != file.after]
            while True:
                before = self._catch_up()
                after = change(before)
                if after.content == before.content and not others:
                    return before
                record = functools.partial(
                    self._history.add_change, label, before.content, after.content, others
                )
                if self._replace(before, after, others, record):
                    return after

    def undo(self, backwards: bool = True) -> str:
        """Returns the label of the change that was undone, or redone."""
        verb = "undo" if backwards else "redo"
        with self._lock():
            while True:
                before = self._catch_up()
                if not (changes := self._history.latest(1) if backwards else self._history.next_to_redo()):
                    raise BadInput(f"there is nothing to {verb} in {self.path}")
                [change], others = changes, []
                for path, *versions in self._history.files_of(change):
                    if (content := _content_of(path)) not in (None, *versions):
                        raise BadInput(f"{path} has changed since; move it away to {verb} '{change.label}'")
                    others.append(FileChange(path, content, versions[0 if backwards else 1]))
                after = Document(change.applied(before.content, backwards), self.path, before)
                record = functools.partial(self._history.mark, change, undone=backwards)
                if self._replace(before, after, others, record):
                    return change.label

    def original(self) -> Document:
        """As it was when it was first seen."""
        return _without(self.read(), self._history.latest())

    def retract(self, lessons: Sequence[Lesson]) -> None:
        """Take lessons out as if they had never been written, so that they can be learned again."""
        self.edit("retract", lambda document: functools.reduce(edits.discard, reversed(lessons), document))
        self._history.unbury(lesson.id for lesson in lessons)

    def was_deleted(self, id: str) -> bool:
        """By the id of a lesson, or of an example."""
        return self._history.is_buried(id)

    def overwritten(self) -> list[contents.Lost]:
        """What is new and an editor seems to have saved over, until it is restored or let go."""
        document = self.read()
        return contents.still_lacking(document, [*map(contents.from_stored, self._history.offered())])

    def restore(self, lost: Sequence[contents.Lost]) -> None:
        self.edit("restore", lambda document: contents.restored(document, lost))

    def let_go(self, lost: Sequence[contents.Lost]) -> None:
        self._history.bury(each.id for each in lost)

    def _bytes(self) -> bytes:
        return read_bytes(self.path, MAX_NOTEBOOK_MB) if self.path.exists() else b""

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        """On the folder: the file is replaced at every write, and a lock file would be litter."""
        with self._turn, contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # no folder yet, or a file system without locks
                folder = os.open(self.path.resolve().parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _replace(
        self, before: Document, after: Document, others: Sequence[FileChange], record: Callable[[], None]
    ) -> bool:
        """The history is written while the new files wait beside the old, so a full disk changes nothing."""
        if self.path.exists() and not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & 0o222):
            raise Fault(f"{self.path} is read-only; make it writable to change it")
        if len(after.content) > MAX_NOTEBOOK_MB * 2**20:
            raise BadInput(f"{self.path} would pass the limit of {MAX_NOTEBOOK_MB} MB; tidy it")
        gone, new = contents.gone_and_new(before, after)

        def commit() -> bool:
            # Editors take no lock, so look before the history is written, and again before the rename.
            if self._bytes() != before.content:
                return False
            with self._history.transaction():
                record()
                self._history.bury(gone)
                self._history.unbury(new)
                self._history.set_head(after.content)
            return self._bytes() == before.content

        files = [*others, FileChange(self.path, before.content, after.content)]
        if not _write_together([file for file in files if file.before != file.after], commit):
            return False
        self._document, self.has_changed = after, True
        return True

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
            self._history.set_head(content)
        elif head != content:
            before = known if known and known.content == head else Document(head)
            self._note_outside(before, document)
        self._document = document
        return document

    def _note_outside(self, before: Document, after: Document) -> None:
        gone, new = contents.gone_and_new(before, after)
        if not after.text.strip():  # an emptied notebook is a fresh start, in which anything may be learned
            gone = set()
        lost = self._saved_over(before, after) if gone else []
        with self._history.transaction():
            self._history.add_change(OUTSIDE, before.content, after.content)
            self._history.bury(gone)
            self._history.offer({each.id: contents.as_stored(each) for each in lost})
            self._history.unbury(new)
            self._history.set_head(after.content)

    def _saved_over(self, ours: Document, saved: Document) -> list[contents.Lost]:
        latest = self._history.latest(_MAX_UNSEEN)
        changes = list(itertools.takewhile(lambda change: change.label != OUTSIDE, latest))
        ids = contents.added_since_opened(
            ours, saved, len(changes), lambda count: _without(ours, changes[:count])
        )
        return contents.lost_in(ours, ids, saved, self.was_deleted)


def _without(document: Document, latest_first: Iterable[Change]) -> Document:
    content = document.content
    for change in latest_first:
        content = change.applied(content, backwards=True)
    return Document(content, document.where, document)


def _content_of(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _write_together(files: Sequence[FileChange], commit: Callable[[], bool]) -> bool:
    """No file is replaced until all are on the disk and `commit` agrees. The last is replaced first."""
    if not files:
        return commit()
    (path, _, content), write_rest = files[0], functools.partial(_write_together, files[1:], commit)
    if content is not None:
        return write_whole(path, content, only_if=write_rest)
    if not os.access(path.parent, os.W_OK):
        raise Fault(f"cannot delete {path}, since its folder is read-only")
    if is_written := write_rest():
        path.unlink(missing_ok=True)
    return is_written
