"""What the operator can do to the notebook."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import ClassVar

from rapidfuzz import process
from textual.binding import Binding, BindingType

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import counted
from reflexion_tui.experiments.measure import measure
from reflexion_tui.learning import tidy
from reflexion_tui.notebook import edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.rewriting import rewritten, shown_text
from reflexion_tui.runner.runner import Runner
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tui import drawing, editor
from reflexion_tui.tui.dialogs import Editor, Form, Picker, Reader
from reflexion_tui.tui.guard import guarded, tell
from reflexion_tui.tui.history import ReplayScreen
from reflexion_tui.tui.lessons import LessonList

_SCOPE = "Scope: Everywhere, Tag: NAME or Task: ID"


class NotebookPane(LessonList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "edit", "edit", tooltip="Reword the lesson"),
        Binding("d,delete", "delete", "delete", tooltip="Delete the lesson", key_display="d"),
        Binding("u", "undo(True)", "undo", tooltip="Undo the last change"),
        Binding("w", "measure", "worth", tooltip="Measure the lesson: rerun tasks with and without it"),
        *(
            Binding(key, action, show=False, tooltip=tooltip)
            for key, action, tooltip in (
                ("U", "undo(False)", "Redo"),
                ("p", "pin", "Pin or unpin"),
                ("x", "mute", "Mute or unmute"),
                ("o", "rescope", "Move to another scope"),
                ("g", "merge", "Merge with another lesson"),
                ("slash", "search", "Search"),
                ("s", "sort", "Sort by evidence, or as in the file"),
                ("enter", "trace", "Go to the failure behind it, or a trial that used it"),
                ("t", "tidy", "Tidy: merge repeats and retire what hurts"),
                ("b", "restore", "Bring back lessons that an editor saved over"),
                ("E", "edit_file", "Edit the whole file here"),
                ("f4", "edit_outside", "Edit the file in $EDITOR"),
            )
        ),
    ]

    def __init__(
        self, runner: Runner, tasks: Callable[[], Sequence[JudgedTask]], claim_model: Callable[[], None]
    ) -> None:
        super().__init__(runner)
        self._tasks, self._claim_model = tasks, claim_model

    @property
    def lesson(self) -> Lesson:
        if not isinstance(self.key, Lesson):
            raise BadInput("no lesson is selected; press a to add one")
        return self.key

    def _apply(
        self, label: str, change: Callable[[Document], Document], cursor: Lesson | None = None
    ) -> None:
        self.runner.notebook.edit(label, change)
        self.reload(cursor)

    async def add(self, scope: Scope, above: str = "") -> bool:
        fields = {"Lesson": "", _SCOPE: str(scope)}
        while answer := await self.app.push_screen_wait(Form("Add a lesson", fields, above)):
            try:
                lesson = edits.typed(answer[0], edits.typed_scope(answer[1]))
            except BadInput as error:
                fields, above = dict(zip(fields, answer, strict=True)), str(error)
                continue
            self._apply("add", lambda now, lesson=lesson: edits.add(now, lesson), lesson)  # type: ignore[misc]
            return True
        return False

    @guarded
    async def action_edit(self) -> None:
        lesson = self.lesson
        if answer := await self.app.push_screen_wait(
            Form("Reword", {"Its evidence starts afresh": lesson.words}, lesson.text)
        ):
            self._apply("edit", lambda now: edits.reword(now, lesson, answer[0]))

    @guarded
    async def action_delete(self) -> None:
        self._apply("delete", lambda now: edits.remove(now, self.lesson))
        tell(self, "Deleted. u takes it back.")

    @guarded
    async def action_pin(self) -> None:
        self._apply("pin", lambda now: edits.change(now, self.lesson, pinned=not self.lesson.pinned))

    @guarded
    async def action_mute(self) -> None:
        self._apply("mute", lambda now: edits.change(now, self.lesson, muted=not self.lesson.muted))

    @guarded
    async def action_rescope(self) -> None:
        lesson = self.lesson
        if answer := await self.app.push_screen_wait(Form("Move", {_SCOPE: str(lesson.scope)}, lesson.text)):
            scope = edits.typed_scope(answer[0])
            self._apply(
                "move",
                lambda now: edits.move(now, lesson, scope),
                dataclasses.replace(lesson, scope=scope, twin=0),
            )

    @guarded
    async def action_merge(self) -> None:
        lesson = self.lesson
        others = [each for each in self.runner.notebook.read().lessons if each != lesson]
        alike = [
            others[place]
            for *_, place in process.extract(lesson.text, [each.text for each in others], limit=50)
        ]
        picker = Picker("Merge with", [(each, f"{each.text} [{each.scope}]") for each in alike], lesson.text)
        if other := await self.app.push_screen_wait(picker):
            form = Form("Merge", {"The merged lesson": lesson.words}, f"{lesson.text}\n{other.text}")
            if answer := await self.app.push_screen_wait(form):
                self._apply("merge", lambda now: edits.merge(now, lesson, other, answer[0]))

    @guarded
    async def action_search(self) -> None:
        answer = await self.app.push_screen_wait(
            Form("Search", {"Words": self.search}, hint="enter search · esc show all")
        )
        self.search = answer[0] if answer else ""
        self.reload()

    def action_sort(self) -> None:
        self.by_evidence = not self.by_evidence
        self.reload()

    @guarded
    async def action_undo(self, backwards: bool) -> None:
        tell(self, f"{'Undone' if backwards else 'Redone'}: {self.runner.notebook.undo(backwards)}.")
        self.reload()

    @guarded
    async def action_trace(self) -> None:
        lesson, ledger = self.lesson, self.runner.ledger()
        places = [
            (
                (use.run, use.task, use.trial),
                f"{'✓' if use.passed else '✗'} used in run {use.run}: {use.task}, trial {use.trial}",
            )
            for use in ledger.uses(lesson.id)
        ]
        if origin := self.runner.runs.origin(lesson.id):
            run, written = origin
            places.insert(
                0,
                (
                    (run, written.task, written.trial),
                    f"The failure behind it: {written.task}, trial {written.trial}",
                ),
            )
        record = ledger.evidence(lesson.id).get(lesson.id, Evidence())
        about = "\n".join(
            [lesson.text, *lesson.notes, f"{ledger.model or 'No model'}: {record.measured}; {record.used}"]
        )
        if place := await self.app.push_screen_wait(Picker(str(lesson.scope), places, about)):
            self.app.push_screen(ReplayScreen(self.runner.runs, place[0], place[1:]))

    @guarded
    async def action_measure(self) -> None:
        lesson = self.lesson
        self._claim_model()

        def progress(_: str, done: int, total: int) -> None:
            self.activity = f"measuring {done}/{total}"
            self.reload()

        try:
            async with contextlib.aclosing(
                measure(self.runner, [lesson], self._tasks(), progress=progress)
            ) as results:
                async for _, evidence in results:
                    tell(self, f"{lesson.text}\n{evidence.measured}")
        finally:
            self.activity = ""
            self.call_later(self.reload)

    @guarded
    async def action_tidy(self) -> None:
        document = self.runner.notebook.read()
        proposals = tidy.propose(document, self.runner.ledger(), self.runner.settings.lessons)
        if not proposals:
            tell(self, "Nothing to tidy.")
            return
        reasons = "".join(
            f"{each.lesson.text}{' (your own)' * each.operators_own}\n    {each.reason}\n"
            for each in proposals
        )
        choices = (
            ["Learned ones only", "All, mine too"]
            if any(each.operators_own for each in proposals)
            else ["Apply"]
        )
        text = drawing.plain(reasons + "\n") + drawing.diff(tidy.diff(document, proposals))
        if choice := await self.app.push_screen_wait(Reader("Tidy", text, choices)):
            self._apply(
                "tidy",
                lambda now: tidy.apply(
                    now, [each for each in proposals if choice[0] == "A" or not each.operators_own]
                ),
            )

    @guarded
    async def action_restore(self) -> None:
        notebook = self.runner.notebook
        if not (lost := notebook.overwritten()):
            raise BadInput("no lesson has been saved over")
        text = drawing.plain("\n".join(f"[{each.scope}] {each.text}" for each in lost))
        if choice := await self.app.push_screen_wait(
            Reader(f"{counted(len(lost), 'lesson')} saved over", text, ("Restore", "Let go"))
        ):
            (notebook.restore if choice == "Restore" else notebook.let_go)(lost)
            self.reload()

    @guarded
    async def action_edit_file(self) -> None:
        opened = self.runner.notebook.read()

        def save(text: str) -> None:
            self._apply("edit the file", lambda now: rewritten(opened, text, now))

        await self.app.push_screen_wait(Editor(self.runner.notebook.path.name, shown_text(opened), save))

    @guarded
    async def action_edit_outside(self) -> None:
        self.runner.notebook.read()
        try:
            editor.launch_editor(self.app, self.runner.notebook.path)
        finally:
            self.reload()
