"""The requests that `reflexion serve` and `reflexion mcp` have had, as they come."""

import time
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widget import Widget

from reflexion_tui.core.errors import BadInput, ReflexionError
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.jobs.values import Given, read_values
from reflexion_tui.runtime.tool_job import accept
from reflexion_tui.serve.feedback import Feedback
from reflexion_tui.serve.log import Served
from reflexion_tui.serve.service import Service
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.curation import NotebookPane
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.drawing import changes, lines, plain
from reflexion_tui.tui.forms import Field, Form, fill_in
from reflexion_tui.tui.job import judging
from reflexion_tui.tui.job.judging import Judging
from reflexion_tui.tui.page import Key
from reflexion_tui.tui.rows import ListRow, Rows
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.stream import Stream
from reflexion_tui.tui.work_screen import ADDING_BINDINGS, WorkScreen

_MOST_SHOWN = 200
_LOOK_EVERY = 0.5  # seconds
_LONGEST_REQUEST = 600  # characters, so that the answer stays in view
_NONE_YET = (
    "Nothing has been served yet. Start `reflexion serve` in this workspace, and its requests appear here."
)
_OUTCOMES = {
    "passed": ("✓", "Passed"),
    "failed": ("✗", "Failed"),
    "corrected": ("✎", "The right answer, now an example"),
    "proposed": ("!", "An agent's answer, which y accepts"),
}


class _Requests(Rows):
    BINDINGS: ClassVar[list[BindingType]] = [
        *judging.BINDINGS[:2],
        Binding(
            "x", "screen.reject", "Reject the answer, with the right label or with a reason to reflect on"
        ),
    ]


class ServedScreen(WorkScreen):
    TOPIC = "Served"
    BINDINGS: ClassVar[list[BindingType]] = [
        *ADDING_BINDINGS,
        Binding("escape", "back", "Stop what is going on, or go back"),
    ]

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services, self._service = services, Service(services.runtime)
        self.notebook = NotebookPane(services.runtime, f"{services.runtime.notebook.path.name} (tab)", "")
        self._list, self._grounds = _Requests("queue", _NONE_YET), Stream("grounds")
        self._requests: dict[str, Served] = {}  # by id, the latest first

    def body(self) -> ComposeResult:
        yield Container(Vertical(self._list, self._grounds, id="talk"), self.notebook, id="job")

    def on_mount(self) -> None:
        self._look()
        self.set_interval(_LOOK_EVERY, self._look)

    def on_unmount(self) -> None:
        self._service.close()

    def topics(self) -> list[tuple[str, Widget]]:
        return [("Answer", self._list), *super().topics()]

    def usual_scope(self) -> Scope:
        return Scope("tag", served.name) if (served := self._requests.get(self._list.key)) else Scope()

    def heading(self) -> tuple[Content, Content]:
        size = f" · the latest {counted(len(self._requests), 'request')}" if self._requests else ""
        return plain("Served requests", "bold") + plain(size), plain("")

    def keys(self) -> list[Key]:
        back = Key("escape", "stop" if self.busy else "back")
        if self.notebook.in_front:
            return [*self.notebook.keys(), back]
        return [*(judging.KEYS if self._requests else []), Key("a", "add a lesson"), back]

    def _look(self) -> None:
        """The cursor stays on its request, so that a key never judges one that has only just come."""
        try:
            latest = {served.id: served for served in self._service.log.latest(_MOST_SHOWN)}
        except ReflexionError as error:
            self._grounds.show(plain(str(error), "$text-error"))
            return
        if latest == self._requests:
            return
        chosen = self._requests.get(self._list.key)
        self._requests = latest | ({chosen.id: latest.get(chosen.id, chosen)} if chosen else {})
        self._list.show([_row(served) for served in self._requests.values()])
        self._list.frame(plain("The latest first"), plain(judging.HINT))
        if chosen != self._requests.get(self._list.key):
            self._moved()

    @on(Rows.Moved, "#queue")
    def _moved(self) -> None:
        if served := self._requests.get(self._list.key):
            self._grounds.show(_grounds(served), anew=True)
            self._grounds.frame(plain(f"{served.name}, for {served.client}"), plain(f"id {served.id}"))
            self.notebook.part = [served.scope, self.usual_scope()]
            self.notebook.in_use = {lesson.id for lesson in served.lessons}
            self.notebook.reload()

    def _to_judge(self) -> tuple[Served, Feedback]:
        self.refuse_if_busy()
        if not (served := self._requests.get(self._list.key)):
            raise BadInput("there is no request to judge; esc goes back")
        return served, Feedback(self._service, served, "the operator, in the app")

    def _judging(self, served: Served) -> Judging | None:
        if not (job := self._service.job(served.name)):
            return None
        return Judging(self.services, job.definition, read_values(job.definition.inputs, served.request))

    async def _correct(self, feedback: Feedback, answer: Given) -> None:
        with self.working("learning"):
            await feedback.correct(answer)
        tell(self, "Saved as an example.")
        self._look()

    @guarded
    async def action_accept(self) -> None:
        served, feedback = self._to_judge()
        if not served.is_finished:
            raise BadInput("that answer is not finished; e takes the right one")
        if not served.proposal or served.best_answer != served.reply:
            await self._correct(feedback, served.best_answer)
            return
        runtime = self.services.runtime
        diff = changes(runtime.evaluator_context.proposals.get(served.proposal).diff)
        if await Reader("Apply these changes?", diff, ("Yes",), enter_picks=False).ask(self.app):
            remarks = await self.services.readiness.with_consent(lambda: accept(runtime, served.proposal))
            await feedback.report(True)
            tell(self, "\n".join(["Applied.", *remarks]))
            self._look()

    @guarded
    async def action_edit(self) -> None:
        served, feedback = self._to_judge()
        if judge := self._judging(served):
            names = judge.job.outputs
            if right := await judge.edit(read_values(names, served.best_answer or {})):
                await self._correct(feedback, dict(zip(names, right, strict=True)))
            return
        field = Field("It becomes an example", served.best_answer, required=True, many_lines=True)
        await fill_in(
            self.app,
            "The right answer",
            [field],
            lambda typed: self._correct(feedback, typed[0]),
            served.request,
        )

    @guarded
    async def action_reject(self) -> None:
        served, feedback = self._to_judge()
        judge, job = self._judging(served), self._service.job(served.name)
        if judge and job and (await job.predictor()).job.shape == "label":
            if isinstance(right := await judge.reject((served.reply,)), tuple):
                await self._correct(feedback, right[0])
            return
        field = Field("What is wrong with it? The model drafts a lesson from your reason.")
        if typed := await Form("That is wrong", [field], served.request).ask(self.app):
            with self.working("reflecting"):
                learning = await feedback.report(False, typed[0])
            drafted = learning.draft and f"Drafted for the next try of this request: {learning.draft}"
            tell(self, drafted or learning.note or "Counted as a failure.")
            self._look()


def _row(served: Served) -> ListRow:
    sign = "…" if not served.is_finished else "?" if served.doubt else " "
    mark = _OUTCOMES[served.outcome][0] if served.outcome else sign
    reply = served.best_answer[:200] or ("(recalled)" if served.kind == "recall" else "")
    text = f"{served.name}: {shorten(one_line(served.request[:1000]), 40)} → {reply}"
    when = time.strftime("%H:%M:%S", time.localtime(served.time))
    return ListRow(served.id, text, "yellow" if mark in "?!" else "", f"{mark} {when} ")


def _grounds(served: Served) -> Content:
    """What is short comes first, since a small terminal shows only a few lines."""
    parts = [plain("› ", "dim") + plain(shorten(served.request.strip(), _LONGEST_REQUEST))]
    if served.outcome:
        said = f": {served.feedback}" if served.feedback and served.outcome != "passed" else "."
        parts.append(plain(" ".join(_OUTCOMES[served.outcome]) + said))
    elif served.doubt:
        parts.append(plain(served.doubt, "$text-warning"))
    parts += [
        plain(f"  Lesson: {lesson.text}", "$text-accent") + plain(f"  ({lesson.why})", "dim")
        for lesson in served.lessons
    ]
    if served.reply or served.kind != "recall":
        parts.append(plain("→ ", "dim") + plain(served.reply if served.is_finished else "…", "bold"))
    if served.proposal and not served.outcome:
        parts.append(plain("y shows its changes, and asks whether to make them.", "$text-accent"))
    parts += [
        plain(one_line(f"Example: {request} → {answer}"), "dim").pad_left(2)
        for request, answer in served.examples
    ]
    if not served.lessons and not served.examples:
        parts.append(plain("  No lesson or example went with it.", "dim"))
    return lines(parts)
