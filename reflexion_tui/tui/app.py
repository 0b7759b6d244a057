"""The terminal app. Its help and its palette are both read off the key bindings."""

import asyncio
import contextlib
import functools
import gc
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.files import EXAMPLES
from reflexion_tui.runtime.last_work import (
    JobWork,
    TaskWork,
    Work,
    is_example,
    note_work,
    own_tasks,
    recent_tasks,
)
from reflexion_tui.runtime.new_task import SavedTask
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.loading.load import EXAMPLE
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.dialogs import Choice, Picker, Reader
from reflexion_tui.tui.drawing import lines, plain
from reflexion_tui.tui.forms import fill_in_path
from reflexion_tui.tui.main_screen import MainScreen
from reflexion_tui.tui.page import WIDE, Page
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.work_screen import WorkScreen

_MOST_RECENT = 8
_SERVED = "Served requests"
_NEW_WORK = (
    Choice(
        "job",
        "Teach a job",
        "Sort messages, copy out fields, write queries or text: from a file, or from nothing.",
    ),
    Choice(
        "repository",
        "Fix a failing test in a repository",
        "The model tries until the tests pass. You accept the diff.",
    ),
    Choice("task", "Write a task", "One function, question or text, with a way to judge it."),
    Choice("tools", "Teach a job with tools", "The model calls your tools. You accept its changes."),
)


class ReflexionApp(App[None]):
    """One piece of work is open at a time. What others need is imported on use, for an early first frame."""

    TITLE = "reflexion"
    CSS_PATH = Path(__file__).with_name("styles.tcss")
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f1,question_mark", "help", "help"),
        Binding("f2", "about_the_model", "model"),
        Binding("q", "quit", "quit"),
    ]

    def __init__(self, runtime: Runtime, work: Work, may_download: bool = False) -> None:
        super().__init__()
        self.services = Services(self, runtime, may_download)
        self._first_work = work
        self.crash: Exception | None = None

    def on_mount(self) -> None:
        # A full search for garbage takes longer than a frame, and by default comes every second.
        gc.set_threshold(*gc.get_threshold()[:2], 500)
        # By default, the screen waits ten times as long for the runtime's worker after each system call.
        sys.setswitchinterval(0.0005)
        if (saved := self.services.runtime.settings.theme) in self.available_themes:
            self.theme = saved
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())
        self.main = self._screen_for(self._first_work)
        self.push_screen(self.main)

    async def open(self, work: Work) -> None:
        """Whatever the last screen was doing stops."""
        screen = self._screen_for(work)
        for activity in self.main.activities:
            activity.stop()
        while self.screen is not self.main:
            await self.pop_screen()
        self.main = screen
        await self.switch_screen(screen)

    def _screen_for(self, work: Work) -> WorkScreen:
        if isinstance(work, TaskWork):
            screen: WorkScreen = MainScreen(self.services, work)
        else:
            from reflexion_tui.tui.job.screen import JobScreen
            from reflexion_tui.tui.job.tool_screen import ToolJobScreen

            kind = JobScreen
            with contextlib.suppress(ReflexionError):  # the screen tells of a file that cannot be read
                kind = ToolJobScreen if self.services.runtime.jobs.files.read(work.name).tools else kind
            screen = kind(self.services, work)
        note_work(self.services.runtime.workspace, work)
        return screen

    @guarded
    async def action_new_work(self) -> None:
        from reflexion_tui.tui import task_forms
        from reflexion_tui.tui.job import teaching

        choice = await Picker("Start your own work", _NEW_WORK).ask(self)
        if choice == "task":
            self.action_new_task()
        elif choice == "repository":
            await self._take_task(await task_forms.repository_task(self.services, self._open_ids()))
        elif choice in ("job", "tools") and await self._may_leave():
            start = teaching.new_job if choice == "job" else teaching.job_with_tools
            if job := await start(self.services):
                await self.open(job)

    @guarded
    async def action_new_task(self) -> None:
        from reflexion_tui.tui import task_forms

        await self._take_task(await task_forms.written_task(self.services, self._open_ids()))

    @guarded
    async def action_other_work(self) -> None:
        if (work := await _choose_work(self.services)) == _SERVED:
            self.action_served()
        elif isinstance(work, Work) and await self._may_leave():
            await self.open(work)

    @guarded
    async def action_served(self) -> None:
        served = await asyncio.to_thread(
            importlib.import_module, "reflexion_tui.tui.served"
        )  # it loads NumPy
        if self.screen is self.main:
            self.push_screen(served.ServedScreen(self.services))

    def _open_ids(self) -> list[str]:
        return list(screen.tasks) if (screen := self._own_task_screen()) else []

    def _own_task_screen(self) -> MainScreen | None:
        main = self.main
        return main if isinstance(main, MainScreen) and not is_example(main.sources) else None

    async def _take_task(self, saved: SavedTask | None) -> None:
        """It joins the tasks that are open. From an example or a job, the workspace's own are opened."""
        if not saved:
            return
        if screen := self._own_task_screen():
            screen.add_task(saved.task, saved.path)
        elif await self._may_leave():
            sources = own_tasks(self.services.runtime.workspace)
            await self.open(TaskWork(sources, sources.load(), to_run=(saved.task.id,)))

    async def _may_leave(self) -> bool:
        main = self.main
        if not main.busy or (isinstance(main, MainScreen) and is_example(main.sources)):
            return True
        text = plain("Other work stops what is running here. What it has finished is kept.")
        return bool(await Reader("Stop this first?", text, ("Stop",)).ask(self))

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for topic, owner, binding in _actions(screen):
            run = functools.partial(self.run_action, binding.action, owner)
            key = self.get_key_display(binding)
            yield SystemCommand(f"{topic}: {binding.description}", f"Key: {key}", run)
        yield from super().get_system_commands(screen)

    def action_help(self) -> None:
        parts = [plain("^ stands for ctrl. ^p searches these actions. tab and the mouse change panes.")]
        last_topic = ""
        for topic, _, binding in _actions(self.screen):
            if topic != last_topic:
                parts.append(plain(f"\n{topic}", "bold"))
                last_topic = topic
            key = plain(f"{self.get_key_display(binding):>7}  ", "$text-accent")
            parts.append(key + plain(binding.description))
        self.push_screen(Reader("Help", lines(parts)))

    def action_about_the_model(self) -> None:
        if isinstance(self.screen, Page):
            self.push_screen(Reader("The model in use", plain(self.services.about_the_model)))

    def _remember_theme(self) -> None:
        runtime = self.services.runtime
        if self.theme != runtime.settings.theme:
            with contextlib.suppress(ReflexionError):  # a read-only workspace
                runtime.remember("theme", self.theme)

    def _fatal_error(self) -> None:
        """Textual would print a traceback here. The command reports the error as it does any other."""
        self.crash = self._exception
        self._close_messages_no_wait()


async def _choose_work(services: Services) -> Work | str | None:
    own = own_tasks(services.runtime.workspace)
    recent = [each for each in recent_tasks(services.runtime) if not is_example(each)]
    choices: list[Choice[JobWork | Sources | str]] = [
        Choice(JobWork(name), f"Job: {name}") for name in services.runtime.jobs.files.names()
    ]
    if (services.runtime.workspace.state / "served.db").exists():
        choices.append(Choice(_SERVED, _SERVED))
    for place, sources in enumerate(recent):
        if sources == own:
            choices.append(Choice(sources, f"Your tasks: {sources.label}"))
        elif place < _MOST_RECENT:
            choices.append(Choice(sources, f"Tasks: {sources.label}"))
    choices.append(Choice(Sources(), "A task file…"))
    for file in sorted(EXAMPLES.glob("*.toml")):
        choices.append(Choice(Sources(files=(f"{EXAMPLE}{file.stem}",)), f"Example: {file.stem}"))
    chosen = await Picker("Open", choices).ask(services.app)
    if not isinstance(chosen, Sources):
        return chosen
    if chosen != Sources():
        return TaskWork.of(chosen)

    async def load(path: str) -> TaskWork:
        return TaskWork.of(Sources(files=(path,)))

    return await fill_in_path(services.app, "Open tasks", "A file or a folder of tasks", load, "open")


def _actions(screen: Screen[Any]) -> Iterator[tuple[str, Widget, Binding]]:
    if isinstance(screen, Page):
        for topic, owner in screen.topics():
            yield from ((topic, owner, each) for each in owner.BINDINGS if isinstance(each, Binding))
