"""A job's report, as it is measured and then as it reads."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from reflexion_tui.core.errors import BadInput, ReflexionError
from reflexion_tui.files import Destination
from reflexion_tui.jobs.definition import Job
from reflexion_tui.tui.bars import Key
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, fill_in, may_write, near
from reflexion_tui.tui.guard import guarded, tell
from reflexion_tui.tui.page import Page
from reflexion_tui.tui.pane import ReportPane
from reflexion_tui.tui.services import Services

_MEASURING = (
    "A fifth of the rows were kept out of practice. Each is now answered in several ways, with the notebook "
    "and without it.\n\nThe model takes a while over that. If you leave, it goes on from there next time."
)


class ReportScreen(Page):
    TOPIC = "Report"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.pop_screen", "Go back"),
        Binding("ctrl+s", "export", "Export the report as HTML"),
    ]

    def __init__(self, services: Services, job: Job) -> None:
        super().__init__()
        self._services, self._job = services, job
        self._pane, self._html = ReportPane(), ""

    def body(self) -> ComposeResult:
        yield self._pane

    def on_mount(self) -> None:
        self._measure()

    def heading(self) -> tuple[Content, Content]:
        return plain(f"Is {self._job.name} good enough, and did the notebook help?", "bold"), plain("")

    def in_use(self) -> str:
        return self._services.model_in_use

    def keys(self) -> list[Key]:
        return [Key("escape", "back"), *([Key("ctrl+s", "export")] if self._html else [])]

    @guarded
    async def _measure(self) -> None:
        self._pane.show(plain(_MEASURING))
        try:
            with self.working("measuring") as activity:
                await self._services.readiness.for_job(self._job)
                job = await self._services.open_job(self._job.name)
                from reflexion_tui.reports import job_report, job_views

                rows = await job.runtime.compute(lambda: job.runtime.jobs.held_out(job.definition))
                report = await job_report.measure_job(job, rows[: job_report.DEFAULT_ROWS], activity.report)
        except ReflexionError as error:
            self._pane.show(plain(f"There is no report: {error}."))
        else:
            self._html = job_views.as_html(report)
            self._pane.show(job_views.for_terminal(report, advice_first=True))

    @guarded
    async def action_export(self) -> None:
        if not self._html:
            raise BadInput("there is no report to export yet")

        async def write(typed: list[str]) -> None:
            if (path := Path(typed[0]).expanduser().absolute()).suffix.lower() not in (".html", ".htm"):
                raise BadInput(f"{typed[0]} must end in .html")
            if await may_write(self.app, destination := Destination(path)):
                destination.write(self._html)
                tell(self, f"Wrote {near(path)}")

        await fill_in(
            self.app,
            "Export",
            [Field("An .html file", f"{self._job.name}-report.html", required=True)],
            write,
        )
