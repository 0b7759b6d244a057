"""What the screens for tasks and for a job share: the notebook, the model and the way to other work."""

from textual.binding import Binding
from textual.widget import Widget

from reflexion_tui.core.lesson import Scope
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.curation import NotebookPane
from reflexion_tui.tui.page import ModelPage

OTHER_WORK = "ctrl+n new work · ctrl+o open"
ADDING_BINDINGS = [Binding("a", "add_lesson", "Add a lesson"), Binding("A", "add_example", "Add an example")]
COMMON_BINDINGS = [
    *ADDING_BINDINGS,
    Binding("m", "model", "Switch model"),
    Binding("f2", "app.about_the_model", "See the model's device, and how to get an idle GPU"),
    Binding("f3", "app.served", "See and correct the requests that `reflexion serve` has had"),
    Binding("ctrl+n", "app.new_work", "New work: teach a job, fix a repository, write a task"),
    Binding("ctrl+o", "app.other_work", "Open another job, or other tasks"),
]


class WorkScreen(ModelPage):
    notebook: NotebookPane

    def usual_scope(self) -> Scope:
        """Where a lesson about the work in hand belongs."""
        raise NotImplementedError

    def topics(self) -> list[tuple[str, Widget]]:
        return [*super().topics(), ("Notebook", self.notebook)]

    def on_descendant_focus(self) -> None:
        if self.focused and self.notebook.in_front != (self.focused is self.notebook):
            self.notebook.in_front = self.focused is self.notebook
            self.set_class(self.notebook.in_front, "curating")
            self.notebook.reload()
            self.draw_bars()

    def on_resize(self) -> None:
        self.notebook.reload()

    @guarded
    async def action_add_lesson(self) -> None:
        await self.notebook.add(self._scope_in_hand())

    @guarded
    async def action_add_example(self) -> None:
        await self.notebook.add_example(self._scope_in_hand())

    @guarded
    async def action_model(self) -> None:
        # Loading another would unload the one at work.
        if await self.services.readiness.switch_model(checks=not self.busy):
            self.notebook.reload()

    def _scope_in_hand(self) -> Scope:
        notebook = self.notebook
        return notebook.chosen.scope if notebook.in_front and notebook.key else self.usual_scope()
