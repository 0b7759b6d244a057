"""Asking a job, and judging its answers."""

import time
from typing import TYPE_CHECKING

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Notice
from reflexion_tui.core.example import Values
from reflexion_tui.core.lesson import Scope
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import as_text
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.board import Board
from reflexion_tui.tui.curation import NotebookPane
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.drawing import prompts
from reflexion_tui.tui.job.judging import Judging
from reflexion_tui.tui.job.panes import AnswersPane, Exchange, RequestBoxes
from reflexion_tui.tui.operator import Operator
from reflexion_tui.tui.page import FRAME
from reflexion_tui.tui.payoff import over_time
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.work_screen import WorkScreen

if TYPE_CHECKING:
    from reflexion_tui.tui.job.operations import Overview

_NO_EXAMPLES = "No examples yet. Each answer that you accept or edit becomes one."
_CORRECTED = "✓ corrected, now an example"
_FIRST_TRIES_KEPT = 1000


class AskingScreen(WorkScreen):
    AUTO_FOCUS = "TextBox"

    def __init__(self, services: Services, name: str) -> None:
        super().__init__()
        self.services, self.job_name = services, name
        self.notebook = NotebookPane(
            services.runtime, f"{services.runtime.notebook.path.name} (tab)", _NO_EXAMPLES
        )
        self.notebook.part = [self.usual_scope()]
        self.answers, self.request = AnswersPane(), RequestBoxes(name)
        self.operator = Operator(services.app, reviews=False)
        self.overview: Overview | None = None
        self._noticed: set[str] = set()

    @property
    def job(self) -> Job:
        """As its file is now."""
        return self.services.runtime.jobs.files.read(self.job_name)

    @property
    def is_judging(self) -> bool:
        exchange = self.answers.exchange
        return self.focused is self.answers and bool(exchange and exchange.answer)

    def body(self) -> ComposeResult:
        yield Container(Vertical(self.answers, self.request, id="talk"), self.notebook, id="job")

    def usual_scope(self) -> Scope:
        return Scope("tag", self.job_name)

    def on_mount(self) -> None:
        self.set_interval(FRAME, self._draw_tokens)

    def on_screen_resume(self) -> None:
        if self.overview:
            self.refresh_overview()

    def on_descendant_focus(self) -> None:
        waiting = "Judge the answer above, or press enter to ask another"
        self.request.boxes[0].placeholder = waiting if self.is_judging else "Type or paste a request"

    @on(NotebookPane.Changed)
    @guarded
    async def refresh_overview(self) -> None:
        operations = await self.services.job_operations()
        self.overview = await operations.overview(self.job_name)
        if tries := operations.open(self.job_name).table("first tries").values():
            self.notebook.remarks = {self.usual_scope(): f"accepted as given {over_time(tries)}"}
        self.notebook.reload()
        self.draw_bars()

    @on(RequestBoxes.Submitted)
    @guarded
    async def _ask(self) -> None:
        if self.answers.exchange and not self.answers.exchange.answer:
            raise BadInput("the last request is still being answered; esc stops it")
        job, typed = self.job, self.request.typed
        if len(typed) != len(job.inputs):
            self.request.fit(job.inputs)
            raise BadInput(f"the job's file has changed; it now takes {', '.join(job.inputs)}")
        exchange = Exchange(job, tuple(map(as_text, typed)))
        self.request.clear()
        self.action_ask_another()
        self.answers.begin(exchange)
        try:
            await self._answer(exchange)
        finally:
            if not exchange.answer and self.is_running:
                self.answers.end(exchange, "not answered")
                if not any(self.request.typed):
                    self.request.fill(typed)

    async def _answer(self, exchange: Exchange) -> None:
        with self.working("answering"):
            await self.services.readiness.for_job(exchange.job)
            job = await self.services.open_job(self.job_name)
            exchange.board.kinds = {job.name: "tools"} if exchange.job.tools else {}
            for text in job.notices():
                if text not in self._noticed:
                    self._noticed.add(text)
                    exchange.board.add(Notice(task=job.name, text=text))
            if exchange.rejected:
                answer = await job.ask_again(exchange.inputs, exchange.rejected, exchange.board.add)
            else:
                answer = await job.ask_as_operator(exchange.inputs, exchange.board.add, self.operator)
        if answer.is_error:
            raise Fault(answer.problem)
        exchange.answer = answer
        self.answers.draw(anew=True)
        self.notebook.in_use = {pick.lesson.id for pick in answer.picks}
        self.notebook.reload()
        # Letters that are being typed, or are meant for the notebook, must not become verdicts.
        if self.focused in self.request.boxes and not any(self.request.typed):
            self.set_focus(self.answers)
        self.draw_bars()

    def _draw_tokens(self) -> None:
        if self.answers.grows:
            self.answers.draw()

    def _to_judge(self) -> tuple[Exchange, Judging, Values]:
        exchange = self.answers.exchange
        if not exchange or not exchange.answer or exchange.is_being_saved:
            raise BadInput("there is no answer to judge; enter goes to the prompt box")
        return exchange, Judging(self.services, exchange.job, exchange.inputs), exchange.answer.outputs

    @guarded
    async def action_accept(self) -> None:
        exchange, judge, outputs = self._to_judge()
        self.action_ask_another()
        exchange.is_being_saved = True
        try:
            is_kept = await judge.accept(outputs)
        finally:
            exchange.is_being_saved = False
        outcome = "✓ accepted, now an example" if is_kept else "✓ accepted; the job has enough examples"
        await self._settle(exchange, outcome, outputs)

    @guarded
    async def action_edit(self) -> None:
        exchange, judge, outputs = self._to_judge()
        if right := await judge.edit(outputs):
            await self._settle(exchange, _CORRECTED, right)

    @guarded
    async def action_reject(self) -> None:
        exchange, judge, outputs = self._to_judge()
        match await judge.reject(outputs):
            case "again":
                await self._try_again(exchange, outputs)
            case "drop":
                await self._settle(exchange, "✗ rejected", None)
            case tuple(right):
                await self._settle(exchange, _CORRECTED, right)

    async def _try_again(self, exchange: Exchange, rejected: Values) -> None:
        """If no other answer comes, the last one is there to edit."""
        last, exchange.answer, exchange.board = exchange.answer, None, Board()
        exchange.rejected.append(rejected)
        self.answers.draw(anew=True)
        try:
            await self._answer(exchange)
        finally:
            exchange.answer = exchange.answer or last
            self.answers.draw()

    async def _settle(self, exchange: Exchange, outcome: str, right: Values | None) -> None:
        self.answers.end(exchange, outcome, right)
        self.notebook.in_use = set()
        self.action_ask_another()
        # An answer that was looked up says nothing of how well the job does.
        if (answer := exchange.answer) and answer.source != "example":
            first_tries = self.services.runtime.jobs.table(self.job_name, "first tries")
            first_tries.put(str(time.time_ns()), right == answer.outputs and not exchange.rejected)
            first_tries.keep_latest(_FIRST_TRIES_KEPT)
        self.refresh_overview()

    def action_ask_another(self) -> None:
        self.set_focus(self.request.boxes[0])

    def action_back(self) -> None:
        if self.focused in self.request.boxes or self.answers.grows:
            self.action_cancel()
        else:
            self.action_ask_another()

    @guarded
    async def action_prompt(self) -> None:
        exchange, _, _ = self._to_judge()
        if not exchange.trial.prompts:
            raise BadInput("the model was not asked, so there is no prompt")
        await Reader("The exact prompt", prompts(exchange.trial)).ask(self.app)
