"""What the operator can do to the notebook's lessons and examples."""

import dataclasses
import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from rapidfuzz import process
from textual.app import App, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.content import Content

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.example import Example, Mark
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.jobs.stored_examples import as_item, with_answer, with_mark
from reflexion_tui.jobs.values import as_text
from reflexion_tui.memory import tidy
from reflexion_tui.memory.memory import SOLUTION_COLUMNS
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.contents import described
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.notebook.rewriting import rewritten, shown_text
from reflexion_tui.tui import drawing
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.dialogs import Choice, Picker, Reader
from reflexion_tui.tui.forms import Editor, Field, Form, fill_in
from reflexion_tui.tui.lessons import LessonList, what_it_did
from reflexion_tui.tui.page import Key

_LEARNED_ONLY = "Learned ones only"


class NotebookPane(LessonList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "edit", "Reword the lesson, or edit the example"),
        Binding("d,delete", "delete", "Delete it", key_display="d"),
        Binding("p", "pin", "Pin it, so that it is always sent; or unpin it"),
        Binding("x", "mute", "Mute it, so that it is never sent; or unmute it"),
        Binding("u", "undo(True)", "Undo the last change"),
        Binding("U", "undo(False)", "Redo"),
        Binding("enter", "trace", "Go to a lesson's failure and the trials that used it; read an example"),
        Binding("w", "screen.measure", "Measure the lesson's worth: try the work with and without it"),
        Binding("o", "rescope", "Move the lesson to another scope"),
        Binding("g", "merge", "Merge the lesson with another"),
        Binding("slash", "search", "Search"),
        Binding("s", "sort", "Sort by evidence, or as in the file"),
        Binding("t", "tidy", "Tidy: merge repeats and retire what hurts"),
        Binding("b", "restore", "Bring back lessons that an editor saved over"),
        Binding("E", "edit_file", "Edit the whole file here"),
        Binding("f4", "edit_outside", "Edit the file in $EDITOR"),
    ]

    @property
    def chosen(self) -> Lesson | Item:
        if not isinstance(self.key, Lesson | Item):
            raise BadInput("no lesson is selected; press a to add one")
        return self.key

    @property
    def lesson(self) -> Lesson:
        if not isinstance(chosen := self.chosen, Lesson):
            raise BadInput("that is an example, and this key is for lessons")
        return chosen

    def keys(self) -> list[Key]:
        keys = [Key("b", "restore")] if self.overwritten else []
        if not self.key:
            return [*keys, Key("a", "add a lesson"), Key("A", "add an example"), Key("u", "undo")]
        adding = Key("a", "add") if isinstance(self.key, Lesson) else Key("A", "add")
        changing = [Key("e", "edit"), Key("d", "delete"), Key("p", "pin"), Key("x", "mute")]
        return [*keys, adding, *changing, Key("u", "undo")]

    def _apply(
        self, label: str, change: Callable[[Document], Document], cursor: Lesson | None = None
    ) -> None:
        self.runtime.notebook.edit(label, change)
        self.reload(cursor)

    def _scope_field(self, scope: Scope) -> Field:
        others = [*self.part, Scope(), *(lesson.scope for lesson in self.runtime.notebook.read().lessons)]
        return Field(
            "Where it applies (↑↓ for others, or type Tag: NAME, Task: ID or Everywhere)",
            str(scope),
            choices=[str(each) for each in dict.fromkeys([scope, *others])],
        )

    async def add(self, scope: Scope, above: str = "") -> bool:
        async def save(typed: list[str]) -> bool:
            lesson = edits.typed(typed[0], edits.typed_scope(typed[1]))
            self._apply("add", lambda now: edits.add(now, lesson), lesson)
            tell(self, f"Added under {lesson.scope}.")
            return True

        fields = [Field("The lesson, in one sentence", required=True), self._scope_field(scope)]
        return bool(await fill_in(self.app, "Add a lesson", fields, save, above))

    async def add_example(self, scope: Scope) -> None:
        """A job's takes the place of any with the same request, as a correction does."""
        notebook, job = self.runtime.notebook, self.runtime.jobs.files.of_scope(scope)
        siblings = [each.item for each in examples_in(notebook.read()).under(scope)]
        if job:
            names: Sequence[str] = (*job.inputs, *job.outputs)
        else:
            names = [name for name, _ in siblings[-1].cells] if siblings else SOLUTION_COLUMNS

        async def save(typed: list[str]) -> Item:
            values = _example_values(typed)
            if not job:
                item = Item(scope, tuple(zip(names, values, strict=True)))
                notebook.edit("add an example", lambda now: example_edits.add(now, [item]))
                return item
            example = Example(values[: len(job.inputs)], values[len(job.inputs) :], frozenset(["corrected"]))
            notebook.edit("add an example", lambda now: with_answer(now, job, example))
            return as_item(job, example)

        fields = _example_fields([(name, "") for name in names])
        self.reload(await fill_in(self.app, f"Add an example under {scope}", fields, save))

    async def _edit_example(self, item: Item) -> None:
        """It then counts as a correction."""
        notebook, names = self.runtime.notebook, [name for name, _ in item.cells]

        async def save(typed: list[str]) -> Item:
            cells = tuple(zip(names, _example_values(typed), strict=True))
            if cells == item.cells:
                return item
            changed = Item(item.scope, cells, item.marks | {"corrected"})
            notebook.edit("edit an example", lambda now: example_edits.replace(now, item, changed))
            return changed

        fields = _example_fields(item.cells)
        self.reload(await fill_in(self.app, f"Edit an example under {item.scope}", fields, save))

    @guarded
    async def action_edit(self) -> None:
        chosen = self.chosen
        if isinstance(chosen, Item):
            await self._edit_example(chosen)
            return

        async def save(typed: list[str]) -> None:
            self._apply("edit", lambda now: edits.reword(now, chosen, typed[0]))

        field = Field("Its evidence starts afresh", chosen.words)
        await fill_in(self.app, "Reword", [field], save, chosen.text)

    @guarded
    async def action_delete(self) -> None:
        if isinstance(chosen := self.chosen, Item):
            self._apply("delete an example", lambda now: example_edits.remove(now, [chosen]))
        else:
            self._apply("delete", lambda now: edits.remove(now, chosen))
        tell(self, "Deleted. u takes it back.")

    @guarded
    async def action_pin(self) -> None:
        if isinstance(chosen := self.chosen, Item):
            self._toggle(chosen, "pinned", "pin an example")
        else:
            self._apply("pin", lambda now: edits.change(now, chosen, pinned=not chosen.pinned))

    @guarded
    async def action_mute(self) -> None:
        if isinstance(chosen := self.chosen, Item):
            self._toggle(chosen, "muted", "mute an example")
        else:
            self._apply("mute", lambda now: edits.change(now, chosen, muted=not chosen.muted))

    def _toggle(self, item: Item, mark: Mark, label: str) -> None:
        self._apply(label, lambda now: with_mark(now, item, mark, mark not in item.marks))

    @guarded
    async def action_rescope(self) -> None:
        lesson = self.lesson

        async def move(typed: list[str]) -> None:
            scope = edits.typed_scope(typed[0])
            moved = dataclasses.replace(lesson, scope=scope, twin=0)
            self._apply("move", lambda now: edits.move(now, lesson, scope), moved)

        await fill_in(self.app, "Move", [self._scope_field(lesson.scope)], move, lesson.text)

    @guarded
    async def action_merge(self) -> None:
        lesson = self.lesson
        others = [each for each in self.runtime.notebook.read().lessons if each != lesson]
        matches = process.extract(lesson.text, [each.text for each in others], limit=50)
        alike = [Choice(others[place], f"{text} [{others[place].scope}]") for text, _, place in matches]
        other = await Picker("Merge with", alike, lesson.text, "There is no other lesson.").ask(self.app)
        if not other:
            return

        async def merge(typed: list[str]) -> None:
            self._apply("merge", lambda now: edits.merge(now, lesson, other, typed[0]))

        field = Field("The merged lesson", lesson.words)
        await fill_in(self.app, "Merge", [field], merge, f"{lesson.text}\n{other.text}")

    @guarded
    async def action_search(self) -> None:
        form = Form("Search", [Field("Words", self.search)], keys="enter search · esc show all")
        self.search = (await form.ask(self.app) or [""])[0]
        self.reload()

    def action_sort(self) -> None:
        self.by_evidence = not self.by_evidence
        self.reload()

    @guarded
    async def action_undo(self, backwards: bool) -> None:
        tell(self, f"{'Undone' if backwards else 'Redone'}: {self.runtime.notebook.undo(backwards)}.")
        self.reload()

    @guarded
    async def action_trace(self) -> None:
        from reflexion_tui.tui.history import ReplayScreen  # not before the first frame

        if isinstance(chosen := self.chosen, Item):
            await Reader(f"An example under {chosen.scope}", _whole(chosen.cells)).ask(self.app)
            return
        ledger = self.runtime.ledger()
        record = what_it_did(ledger.evidence(chosen.id).get(chosen.id)) or "never used"
        about = "\n".join([chosen.text, *chosen.notes, f"{ledger.model or 'No model'}: {record}"])
        picker = Picker(str(chosen.scope), self._trials_of(chosen), about, "No stored trial has used it.")
        if place := await picker.ask(self.app):
            self.app.push_screen(ReplayScreen(self.runtime.runs, place[0], place[1:]))

    def _trials_of(self, lesson: Lesson) -> list[Choice[tuple[int, str, int]]]:
        """Each by its run, task and number."""
        trials = []
        if origin := self.runtime.runs.origin(lesson.id):
            run, written = origin
            label = f"The failure behind it: {written.task}, trial {written.trial}"
            trials.append(Choice((run, written.task, written.trial), label))
        for use in self.runtime.ledger().uses(lesson.id):
            if not use.is_answer:  # which has no stored trial to show
                label = f"{'✓' if use.passed else '✗'} used in {use.place}"
                trials.append(Choice((use.run, use.task, use.trial), label))
        return trials

    @guarded
    async def action_tidy(self) -> None:
        document = self.runtime.notebook.read()
        proposals = tidy.propose(document, self.runtime.ledger(), self.runtime.settings.lessons)
        if not proposals:
            tell(self, "Nothing to tidy.")
            return
        reasons = "".join(
            f"{each.lesson.text}{' (your own)' if each.operators_own else ''}\n    {each.reason}\n"
            for each in proposals
        )
        learned = [each for each in proposals if not each.operators_own]
        choices = ["Apply"] if learned == proposals else [_LEARNED_ONLY, "All, mine too"]
        text = drawing.plain(reasons + "\n") + drawing.diff(tidy.diff(document, proposals))
        if choice := await Reader("Tidy", text, choices).ask(self.app):
            accepted = learned if choice == _LEARNED_ONLY else proposals
            self._apply("tidy", lambda now: tidy.apply(now, accepted))

    @guarded
    async def action_restore(self) -> None:
        notebook = self.runtime.notebook
        if not (lost := notebook.overwritten()):
            raise BadInput("nothing has been saved over")
        text = drawing.plain("\n".join(f"[{each.scope}] {each.text}" for each in lost))
        question = Reader(f"{described(lost)} saved over", text, ("Restore", "Let go"))
        if choice := await question.ask(self.app):
            settle = notebook.restore if choice == "Restore" else notebook.let_go
            settle(lost)
            self.reload()

    @guarded
    async def action_edit_file(self) -> None:
        opened = self.runtime.notebook.read()

        async def save(text: str) -> None:
            self._apply("edit the file", lambda now: rewritten(opened, text, now))

        await Editor(self.runtime.notebook.path.name, shown_text(opened), save).ask(self.app)

    @guarded
    async def action_edit_outside(self) -> None:
        self.runtime.notebook.read()
        try:
            _launch_editor(self.app, self.runtime.notebook.path)
        finally:
            self.reload()


def _example_fields(cells: Sequence[tuple[str, str]]) -> list[Field]:
    """Of several fields, any may be empty."""
    return [Field(name, value, required=len(cells) == 2, many_lines=True) for name, value in cells]


def _example_values(typed: Sequence[str]) -> tuple[str, ...]:
    values = tuple(map(as_text, typed))
    if not any(values):
        raise BadInput("the example is empty; give a request and its answer")
    return values


def _whole(cells: Sequence[tuple[str, str]]) -> Content:
    parts = (drawing.plain(f"{name}\n", "bold") + drawing.plain(value) for name, value in cells)
    return Content("\n\n").join(parts)


def _launch_editor(app: App[Any], path: Path) -> None:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with app.suspend():
            # Caught inside: suspend() never gives the terminal back if its body raises.
            try:
                status = subprocess.call([*shlex.split(command), str(path.absolute())])
                problem = f"exited with {status}" if status else ""
            except (OSError, ValueError, KeyboardInterrupt) as error:
                problem = f"could not be run ({getattr(error, 'strerror', error)})"
    except SuspendNotSupported:
        problem = "cannot be given this terminal"
    if problem:
        raise Fault(f"the editor `{command}` {problem}; set EDITOR, or press E to edit here")
