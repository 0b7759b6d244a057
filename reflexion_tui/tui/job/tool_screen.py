"""The screen for a job with tools, whose answers are changes that wait for the operator."""

from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs.values import as_text
from reflexion_tui.tui import drawing
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.dialogs import Choice, Picker, Reader
from reflexion_tui.tui.forms import Field, fill_in
from reflexion_tui.tui.job import judging
from reflexion_tui.tui.job.panes import Exchange
from reflexion_tui.tui.job.screen import BACK, JobScreen
from reflexion_tui.tui.page import Key
from reflexion_tui.tui.tools.showing import Taught, be_shown, teach
from reflexion_tui.tui.work_screen import COMMON_BINDINGS

if TYPE_CHECKING:
    from reflexion_tui.runtime.tool_job import ToolJob

_WAYS = (
    Choice("show", "Show it how, by doing it yourself"),
    Choice("type", "Type the right calls, or a program…"),
    Choice("drop", "Leave it"),
)


class ToolJobScreen(JobScreen):
    HOW_TO_ASK = (
        "Type a request below. enter asks the model, and ctrl+g lets you show it how. "
        "Nothing changes until you accept."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+g", "show", "Show the job how to carry a request out"),
        Binding("ctrl+l", "learn", "Learn from a file of requests and their right calls"),
        BACK,
        *COMMON_BINDINGS,
    ]

    def status(self) -> str:
        return super().status() if self.busy else ""

    def keys(self) -> list[Key]:
        if self.notebook.in_front:
            return super().keys()
        if self.is_judging:
            return [*judging.KEYS, Key("ctrl+g", "show how"), Key("enter", "ask another"), Key("v", "prompt")]
        first = [Key("escape", "stop")] if self.busy else [Key("ctrl+g", "show how"), Key("ctrl+l", "learn")]
        return [*first, Key("ctrl+n", "new"), Key("ctrl+o", "open"), Key("tab", "notebook")]

    @guarded
    async def action_answer_file(self) -> None:
        raise BadInput("this job has tools, and each request changes what the next finds; ask one at a time")

    @guarded
    async def action_report(self) -> None:
        raise BadInput("only you can judge a job with tools; to measure it, write tasks with its tag")

    action_review, action_measure = action_answer_file, action_report

    @guarded
    async def action_accept(self) -> None:
        exchange, _, outputs = self._to_judge()
        if not (answer := exchange.answer) or not answer.proposal:
            raise BadInput("this program failed, so there is nothing to accept; x corrects it")
        # The whole diff may not have been in view, and a stray key must not change anything.
        question = Reader(
            "Apply these changes?", drawing.changes(answer.changes), ("Yes",), enter_picks=False
        )
        if answer.changes and not await question.ask(self.app):
            return
        exchange.is_being_saved = True
        try:
            operations = await self.services.job_operations()
            remarks = await self.services.readiness.with_consent(lambda: operations.apply(answer.proposal))
        finally:
            exchange.is_being_saved = False
        await self._settle(exchange, "✓ applied" if answer.changes else "✓ accepted", outputs)
        if remarks:
            self._note(remarks)

    @guarded
    async def action_edit(self) -> None:
        exchange, _, outputs = self._to_judge()
        job, [request] = await self._tools(), exchange.inputs
        field = Field("The right calls, or a program", outputs[0], required=True, many_lines=True)
        taught = await fill_in(
            self.app, "Correct it", [field], lambda typed: teach(self.app, job, request, typed[0]), request
        )
        await self._offer(request, taught)

    @guarded
    async def action_reject(self) -> None:
        exchange, _, _ = self._to_judge()
        match await Picker("That is wrong", _WAYS).ask(self.app):
            case "show":
                await self._show(exchange.inputs[0])
            case "type":
                self.action_edit()
            case "drop":
                await self._discard(exchange)

    @guarded
    async def action_show(self) -> None:
        """For the request that is typed, or else the one that awaits a verdict."""
        self.refuse_if_busy()
        typed, exchange = as_text(self.request.typed[0]), self.answers.exchange
        if exchange and (self.is_judging or not typed):
            await self._show(exchange.inputs[0])
        elif not typed:
            raise BadInput("type the request first, and then press ctrl+g")
        elif await self._show(typed):
            self.request.clear()

    async def _tools(self) -> "ToolJob":
        await self.services.readiness.for_job(job := self.job)
        return (await self.services.job_operations()).tools_of(job)

    async def _show(self, request: str) -> bool:
        taught = await be_shown(self.app, await self._tools(), request)
        await self._offer(request, taught)
        return bool(taught)

    async def _offer(self, request: str, taught: Taught | None) -> None:
        """The changes of the operator's own calls, in place of any answer to the same request."""
        if not taught:
            return
        if (wrong := self.answers.exchange) and wrong.inputs == (request,):
            await self._discard(wrong)
        self._note(taught.news)
        # The note may scroll off.
        tell(self, "\n".join(taught.kept.remarks) or "The notebook now has this example.")
        self.refresh_overview()
        with self.working("making the calls"):
            answer = await (await self._tools()).try_out(request, taught.code, self.operator)
        self.answers.begin(Exchange(self.job, (request,), answer))
        self.set_focus(self.answers)
        self.draw_bars()

    async def _discard(self, exchange: Exchange) -> None:
        if exchange.answer and exchange.answer.proposal:
            self.services.runtime.evaluator_context.proposals.discard(exchange.answer.proposal)
        await self._settle(exchange, "✗ rejected", None)
