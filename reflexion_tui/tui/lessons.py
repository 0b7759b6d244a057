"""The notebook pane's list: the file as it is now, with what each lesson has done."""

import asyncio
import gc
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.example import MARKS
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import counted
from reflexion_tui.core.wording import normalise
from reflexion_tui.memory.notebook.contents import described
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.tidy import browse
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tui.activity import tell
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.excerpts import telling_part
from reflexion_tui.tui.page import WIDE
from reflexion_tui.tui.rows import ListRow, Rows, remark

_LESSON_LINES, _EXAMPLE_LINES = 12, 3
_LONGEST_CELL = 90  # characters; enter shows the whole
_NEIGHBOURS = 2  # on each side, from which an example is to be told


def what_it_did(record: Evidence | None) -> str:
    if not record:
        return ""
    return f"{record.used} · {record.measured}" if record.uses else record.measured


class LessonList(Rows):
    """The part for the work in hand comes first. Where room is short, it alone shows until focused."""

    class Changed(Rows.Moved):
        """The file has, by whatever hand."""

    def __init__(self, runtime: Runtime, title: str, when_empty: str) -> None:
        super().__init__("notebook")
        self.runtime, self.search, self.by_evidence = runtime, "", False
        self.part: Sequence[Scope] = ()
        self.in_use: set[str] = set()  # the ids of lessons
        self.remarks: Mapping[Scope, str] = {}  # each follows its scope's heading
        self.overwritten = 0
        self.in_front = False  # unlike the focus, this outlasts a visit to another window
        self._title, self._when_empty = title, when_empty
        self._document: Document | None = None
        self._is_open = False
        self._closing_down = asyncio.Event()

    def on_mount(self) -> None:
        self.border_title = plain(self._title)
        self.call_after_refresh(self._open)

    def _open(self) -> None:
        self._is_open = True
        self.reload()
        gc.freeze()  # searching a large notebook for garbage would stall scrolling
        self.run_worker(self._watch_file(), group="watch")

    def on_unmount(self) -> None:
        self._closing_down.set()

    def reload(self, cursor: Lesson | Item | None = None) -> None:
        if not self._is_open:  # a large notebook must not hold up the first frame
            return
        try:
            document = self.runtime.notebook.read()
            evidence, lost = self.runtime.ledger().evidence(), self.runtime.notebook.overwritten()
        except ReflexionError as error:
            tell(self, str(error), "error")
            return
        rows = list(self._rows_of(document, evidence))
        self.show(rows, cursor or (None if self.in_front else self._most_telling(rows)))
        if len(lost) > self.overwritten:
            news = f"An editor saved over {described(lost)}. In the notebook, b brings that back."
            tell(self, news, "warning")
        self.overwritten = len(lost)
        self.frame(plain(self._title), plain(self._state(document)))
        if document is not self._document:
            self._document = document
            self.post_message(self.Changed(self))

    def _most_telling(self, rows: Sequence[ListRow]) -> Hashable:
        """What stays in view while nobody is choosing: a lesson in use, or else the top."""
        keys = [row.key for row in rows if row.key]
        in_use = [key for key in keys if isinstance(key, Lesson) and key.id in self.in_use]
        return next(iter(in_use or keys), None)

    def _state(self, document: Document) -> str:
        states = [f"/{self.search}"] if self.search else []
        states += ["by evidence"] if self.by_evidence else []
        states += [f"b restores {self.overwritten}"] if self.overwritten else []
        sizes = [counted(len(document.lessons), "lesson")]
        if examples := len(examples_in(document).placed):
            sizes.append(counted(examples, "example"))
        return " · ".join(states) or f"{' and '.join(sizes)} in all"

    def _rows_of(self, document: Document, evidence: Mapping[str, Evidence]) -> Iterator[ListRow]:
        yield from (ListRow(None, text, "yellow", most_lines=4) for _, text in examples_in(document).problems)
        sections = self._sections(document, evidence)
        ours = [(scope, items) for scope, items in sections if scope in self.part]
        others = [(scope, items) for scope, items in sections if scope not in self.part]
        if self.by_evidence:  # that order is the point of it
            ours, others = sections, []
        else:
            ours.sort(key=lambda section: self.part.index(section[0]))
        if self.part and not self.in_front and self.app.size.width < WIDE:
            others = []
        if not ours and not others:
            yield remark("Nothing matches. / searches again." if self.search else self._when_empty)
        for scope, items in (*ours, *others):
            yield ListRow(None, " · ".join(filter(None, [str(scope), self.remarks.get(scope)])), "bold")
            yield from (self._lesson_row(item, evidence) for item in items if isinstance(item, Lesson))
            examples = [item for item in items if isinstance(item, Item)]
            for place, item in enumerate(examples):
                near = examples[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
                yield _example_row(item, near)

    def _sections(
        self, document: Document, evidence: Mapping[str, Evidence]
    ) -> list[tuple[Scope, list[Lesson | Item]]]:
        """Lessons under their headings, each followed by its examples, the latest first."""
        words = normalise(self.search).split()
        examples: dict[Scope, list[Lesson | Item]] = defaultdict(list)
        for item in dict.fromkeys(placed.item for placed in reversed(examples_in(document).placed)):
            text = normalise(" ".join([str(item.scope), *dict(item.cells).values()])) if words else ""
            if all(word in text for word in words):
                examples[item.scope].append(item)
        lessons = browse(document.lessons, evidence, self.search, self.by_evidence)
        sections = [
            (scope, [*alike, *examples.pop(scope, ())])
            for scope, alike in itertools.groupby(lessons, lambda lesson: lesson.scope)
        ]
        return [*sections, *reversed(examples.items())]

    def _lesson_row(self, lesson: Lesson, evidence: Mapping[str, Evidence]) -> ListRow:
        text = lesson.text + (" (pinned)" if lesson.pinned else "") + (" (muted)" if lesson.muted else "")
        return ListRow(
            lesson,
            text,
            style="dim strike" if lesson.muted else "",
            mark="▶ " if lesson.id in self.in_use else "- ",
            detail=what_it_did(evidence.get(lesson.id)),
            most_lines=_LESSON_LINES,
        )

    async def _watch_file(self) -> None:
        """Its folder, since a watch on the file goes deaf after an editor saves by renaming."""
        from watchfiles import awatch  # after the first frame

        files = {self.runtime.notebook.path, self.runtime.notebook.path.resolve()}
        names = {file.name for file in files}
        try:
            async for _ in awatch(
                *{file.parent for file in files if file.parent.is_dir()},
                watch_filter=lambda _, path: path.rpartition("/")[2] in names,
                recursive=False,
                debounce=300,
                stop_event=self._closing_down,
            ):
                self.reload()
        except (OSError, RuntimeError) as error:
            tell(self, f"Outside edits will not show live ({error}); each trial still reads them.", "warning")


def _example_row(item: Item, near: Sequence[Item]) -> ListRow:
    def brief(name: str, value: str) -> str:
        if len(value) <= _LONGEST_CELL:
            return value
        others = [cell for each in near if each is not item for own, cell in each.cells if own == name]
        # An answer often repeats its request, as a function does its signature.
        others += [cell for own, cell in item.cells[:1] if own != name]
        return telling_part(value, tuple(others), _LONGEST_CELL)

    is_derived = [name for name, _ in item.cells[1:]] == ["program", "calls"]
    cells = item.cells[:2] if is_derived else item.cells  # the program says all that its calls do
    (_, request), *rest = [(name, brief(name, value)) for name, value in cells]
    answer = rest[0][1] if len(rest) == 1 else ", ".join(f"{name}: {value}" for name, value in rest if value)
    marks = "".join(f" ({mark})" for mark in MARKS if mark in item.marks)
    style = "dim strike" if "muted" in item.marks else ""
    return ListRow(item, f"{request} → {answer}{marks}", style, "· ", most_lines=_EXAMPLE_LINES)
