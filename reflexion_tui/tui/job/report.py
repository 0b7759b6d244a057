"""A job's report, as it is measured and then as it reads."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from reflexion_tui.core.errors import BadInput, ReflexionError
from reflexion_tui.jobs.definition import Job
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, fill_in, save_file
from reflexion_tui.tui.page import Key, ModelPage
from reflexion_tui.tui.pane import ReportPane
from reflexion_tui.tui.services import Services

_MEASURING = (
    "A fifth of the rows were kept out of practice. Each is now answered in several ways, with the notebook "
    "and without it.\n\nThe model takes a while over that. If you leave, it goes on from there next time."
)


class ReportScreen(ModelPage):
    TOPIC = "Report"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.pop_screen", "Go back"),
        Binding("ctrl+s", "export", "Export the report as HTML"),
    ]

    def __init__(self, services: Services, job: Job) -> None:
        super().__init__()
        self.services, self._job = services, job
        self._pane, self._html = ReportPane(), ""

    def body(self) -> ComposeResult:
        yield self._pane

    def on_mount(self) -> None:
        self._measure()

    def heading(self) -> tuple[Content, Content]:
        return plain(f"Is {self._job.name} good enough, and did the notebook help?", "bold"), plain("")

    def keys(self) -> list[Key]:
        return [Key("escape", "back"), *([Key("ctrl+s", "export")] if self._html else [])]

    @guarded
    async def _measure(self) -> None:
        self._pane.show(plain(_MEASURING))
        try:
            with self.working("measuring") as activity:
                await self.services.readiness.for_job(self._job)
                operations = await self.services.job_operations()
                report, self._html = await operations.report(self._job.name, activity.report)
        except ReflexionError as error:
            self._pane.show(plain(f"There is no report: {error}."))
        else:
            self._pane.show(report)

    @guarded
    async def action_export(self) -> None:
        if not self._html:
            raise BadInput("there is no report to export yet")

        async def write(typed: list[str]) -> None:
            if (path := Path(typed[0]).expanduser().absolute()).suffix.lower() not in (".html", ".htm"):
                raise BadInput(f"{typed[0]} must end in .html")
            await save_file(self.app, path, lambda: self._html)

        field = Field("An .html file", f"{self._job.name}-report.html", required=True)
        await fill_in(self.app, "Export", [field], write)
