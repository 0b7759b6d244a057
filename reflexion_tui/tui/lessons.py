"""The notebook pane's list: the file as it is now, with each lesson's evidence."""

import asyncio
import gc
from collections.abc import Iterator

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.text import counted
from reflexion_tui.retrieval.browsing import browse
from reflexion_tui.runner.runner import Runner
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.guard import tell
from reflexion_tui.tui.rows import Row, Rows


class LessonList(Rows):
    def __init__(self, runner: Runner) -> None:
        super().__init__("notebook", "No lessons yet. Press a to add one.")
        self.runner, self.search, self.by_evidence = runner, "", False
        self.in_use: set[str] = set()
        self.activity = ""
        self._overwritten = 0
        self._closing_down = asyncio.Event()

    def on_mount(self) -> None:
        self.call_after_refresh(self._open)

    def _open(self) -> None:
        self.reload()
        gc.freeze()  # searching a large notebook for garbage would stall scrolling
        self.run_worker(self._watch_file(), group="watch")

    def on_unmount(self) -> None:
        self._closing_down.set()

    def reload(self, cursor: Lesson | None = None) -> None:
        notebook = self.runner.notebook
        try:
            lessons, evidence, lost = (
                notebook.read().lessons,
                self.runner.ledger().evidence(),
                len(notebook.overwritten()),
            )
        except ReflexionError as error:
            tell(self, str(error), "error")
            return
        self.show(
            list(self._rows_of(browse(lessons, evidence, self.search, self.by_evidence), evidence)), cursor
        )
        states = [
            self.activity,
            self.search and f"/{self.search}",
            "by evidence" * self.by_evidence,
            f"b restores {lost}" * bool(lost),
        ]
        state = " · ".join(filter(None, states)) or counted(len(lessons), "lesson")
        self.frame(plain(f"3 {notebook.path.name}"), plain(state))
        if lost > self._overwritten:
            tell(
                self,
                f"An editor saved over {counted(lost, 'new lesson')}. In the notebook, b brings that back.",
                "warning",
            )
        self._overwritten = lost

    def _rows_of(self, lessons: list[Lesson], evidence: dict[str, Evidence]) -> Iterator[Row]:
        scope = None
        for lesson in lessons:
            if lesson.scope != scope:
                yield Row(None, str(scope := lesson.scope), "bold")
            record = evidence.get(lesson.id)
            detail = (
                "" if not record else record.measured if record.pairs else f"{record.used} · not measured"
            )
            text = lesson.text + " (pinned)" * lesson.pinned + " (muted)" * lesson.muted
            yield Row(
                lesson,
                text,
                "dim strike" * lesson.muted,
                "▶ " if lesson.id in self.in_use else "- ",
                detail,
                wraps=True,
            )

    async def _watch_file(self) -> None:
        """Its folder, since a watch on the file goes deaf after an editor saves by renaming."""
        from watchfiles import awatch  # after the first frame

        files = {self.runner.notebook.path, self.runner.notebook.path.resolve()}
        names, folders = (
            {file.name for file in files},
            {file.parent for file in files if file.parent.is_dir()},
        )
        try:
            async for _ in awatch(
                *folders,
                watch_filter=lambda _, path: path.rpartition("/")[2] in names,
                recursive=False,
                debounce=300,
                stop_event=self._closing_down,
            ):
                self.reload()
        except (OSError, RuntimeError) as error:
            tell(self, f"Outside edits will not show live ({error}); each trial still reads them.", "warning")
