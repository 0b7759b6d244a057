"""The screen for a job, and its longer work: learning, answering a file, reviewing and reporting."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from reflexion_tui.backends import embedding
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.text import counted
from reflexion_tui.runtime.last_work import JobWork
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import near
from reflexion_tui.tui.job import files, judging, teaching
from reflexion_tui.tui.job.asking import AskingScreen
from reflexion_tui.tui.job.report import ReportScreen
from reflexion_tui.tui.job.review import ReviewScreen
from reflexion_tui.tui.page import Key
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.work_screen import COMMON_BINDINGS, OTHER_WORK

BACK = Binding("escape", "back", "Stop what is going on, or go back to the prompt box")


class JobScreen(AskingScreen):
    TOPIC = "Job"
    HOW_TO_ASK = "Type a request below. Accept, edit or reject its answer, and the job learns."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+l", "learn", "Learn from a file, or practise on the examples"),
        Binding("ctrl+f", "answer_file", "Answer every row of a file"),
        Binding("ctrl+r", "review", "Review a file's answers, the doubtful ones first"),
        Binding("ctrl+t", "report", "Report: is the job good enough, and did the notebook help?"),
        Binding("ctrl+g", "embedder", "Get the embedding model, to match examples by meaning"),
        BACK,
        *COMMON_BINDINGS,
    ]

    def __init__(self, services: Services, work: JobWork) -> None:
        super().__init__(services, work.name)
        self._news = work.news

    def on_mount(self) -> None:
        self.call_after_refresh(self._greet)

    def topics(self) -> list[tuple[str, Widget]]:
        return [("Answer", self.answers), *super().topics()]

    def heading(self) -> tuple[Content, Content]:
        about = self.overview.line.removeprefix(self.job_name) if self.overview else ""
        return plain(self.job_name, "bold") + plain(about), plain(OTHER_WORK if self.is_wide else "")

    def status(self) -> str:
        overview = self.overview
        if self.busy or not overview:
            return super().status()
        if overview.by_words_alone and overview.examples > 1:
            return "Matching by words alone (ctrl+g for meaning)"
        return f"{counted(overview.to_review, 'row')} to review (ctrl+r)" if overview.to_review else ""

    def keys(self) -> list[Key]:
        if self.notebook.in_front:
            return [*self.notebook.keys(), Key("escape", "back"), Key("slash", "search")]
        if self.is_judging:
            return [*judging.KEYS, Key("enter", "ask another"), Key("v", "prompt"), Key("a", "add a lesson")]
        first = Key("escape", "stop") if self.busy else Key("ctrl+l", "learn")
        work = [Key("ctrl+f", "file"), Key("ctrl+r", "review"), Key("ctrl+t", "report")]
        return [first, *work, Key("ctrl+n", "new"), Key("ctrl+o", "open"), Key("tab", "notebook")]

    @guarded
    async def _greet(self) -> None:
        if self._news:
            await self._go_on_learning(self._news)
            return
        self.request.fit(self.job.inputs)
        instruction = self.job.instruction
        self._note([instruction] if instruction else [], self.HOW_TO_ASK)

    def _note(self, findings: Sequence[str], next_step: str = "") -> None:
        self.answers.note(*map(plain, findings), *([plain(next_step, "$text-accent")] if next_step else []))

    def _announce(self, outcome: str, findings: Sequence[str], next_step: str) -> None:
        self._note([outcome, *findings], next_step)
        if self.answers.exchange or not self.is_active:  # the note is then out of view
            tell(self, outcome)
        self.refresh_overview()

    @guarded
    async def action_learn(self) -> None:
        self.refuse_if_busy()
        can_practise = bool(self.overview and self.overview.can_practise)
        if (news := await teaching.more_rows(self.services, self.job, can_practise)) is not None:
            await self._go_on_learning(news)

    async def _go_on_learning(self, news: Sequence[str]) -> None:
        """Its rows have been taken in, and practice follows."""
        operations = await self.services.job_operations()
        self.request.fit(self.job.inputs)  # a first file names the job's inputs
        if not (await operations.open(self.job_name).predictor()).can_practise:
            self._note(news, self.HOW_TO_ASK)
            return
        self._note(news, "It now practises, for ten minutes at most. Ask meanwhile; esc stops it.")
        try:
            with self.working("practising") as activity:
                await self.services.readiness.for_job(self.job)
                out_of_time, findings = await operations.practise(self.job_name, activity.report)
        except (asyncio.CancelledError, ReflexionError):
            self._note(["Practice has stopped. The examples stay."], "Ask below, or go on with ctrl+l.")
            raise
        outcome = "The time for practice ran out; ctrl+l goes on." if out_of_time else "Practice is over."
        next_step = "Ask below. ctrl+f answers a file, and ctrl+t says how good the job is."
        self._announce(outcome, findings, next_step)

    @guarded
    async def action_answer_file(self) -> None:
        self.refuse_if_busy()
        if not (paths := await files.ask_paths(self.services, self.job)):
            return
        operations = await self.services.job_operations()
        source, target = paths
        try:
            with self.working("answering") as activity:
                await self.services.readiness.for_job(self.job)
                tally = await operations.answer_file(self.job_name, source, target, activity.report)
        except asyncio.CancelledError:
            self._note([f"Stopped before {near(target)} was written."], "ctrl+f with the same files goes on.")
            raise
        findings = [f"Marked as doubtful: {tally.doubtful:,}.", *operations.score_lines(tally)]
        findings += [f"Cut off, or failing the job's checks: {tally.failed:,}."] if tally.failed else []
        findings += [f"Not answered, for a fault of the server: {tally.errors:,}."] if tally.errors else []
        outcome = f"Wrote {counted(tally.rows, 'row')} to {near(target)}."
        self._announce(outcome, findings, "ctrl+r reviews the answers, the doubtful ones first.")

    @guarded
    async def action_review(self) -> None:
        job = await self.services.open_job(self.job_name)
        rows = await job.runtime.compute(job.review_queue)
        if self.is_active:  # and not the review that an impatient second key has opened
            self.app.push_screen(ReviewScreen(self.services, self.job, rows))

    @guarded
    async def action_report(self) -> None:
        self.refuse_if_busy()
        self.app.push_screen(ReportScreen(self.services, self.job))

    @guarded
    async def action_embedder(self) -> None:
        if await asyncio.to_thread(embedding.is_ready):
            tell(self, "Examples are matched by their meaning already.")
            return
        await self.services.readiness.offer_embedder()
        self.refresh_overview()

    @guarded
    async def action_model(self) -> None:
        self.refuse_if_busy()  # a job's work would take up the new model at once
        await self.services.readiness.switch_model()

    @guarded
    async def action_measure(self) -> None:
        lesson = self.notebook.lesson
        self.refuse_if_busy()
        with self.working("measuring") as activity:
            await self.services.readiness.for_job(self.job)
            operations = await self.services.job_operations()
            evidence = await operations.measure_lesson(self.job_name, lesson, activity.report)
        tell(self, f"{lesson.text}\n{evidence.measured}")
        self.notebook.reload()
