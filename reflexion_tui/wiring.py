"""Puts the parts together, for the command line, the app, the experiments and the API alike."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any, Self

from reflexion_tui import search
from reflexion_tui.backends.registry import model_name, open_model
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.events import Event, Notice
from reflexion_tui.core.harness import Harness
from reflexion_tui.core.model import Model, Role
from reflexion_tui.core.schema import Value
from reflexion_tui.engine.loop import Engine
from reflexion_tui.engine.prompts import Templates
from reflexion_tui.engine.run import run_tasks
from reflexion_tui.engine.steering import Steering
from reflexion_tui.engine.strategies import strategy_named
from reflexion_tui.memory.learner import Learner
from reflexion_tui.memory.notebook import Notebook
from reflexion_tui.memory.tidy import mute_idle
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.store.database import Database
from reflexion_tui.store.ledger import Ledger
from reflexion_tui.store.runs import Runs
from reflexion_tui.tasks.evaluators import JudgedTask
from reflexion_tui.tasks.kinds import harness_for, parse_task
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.toolkit import Toolkit


class Sources(Value):
    """Where a run's tasks come from. It is stored, so that the run can be resumed."""

    files: tuple[str, ...] = ()
    typed: tuple[dict[str, Any], ...] = ()  # tasks that have no file
    limit: int | None = None
    only: tuple[str, ...] = ()

    def load(self) -> list[JudgedTask]:
        tasks = [*load_tasks(self.files, self.limit), *(parse_task(each, "the task") for each in self.typed)]
        only = set(self.only)
        return [task for task in tasks if not only or task.id in only]

    @property
    def label(self) -> str:
        return ", ".join(
            [*(Path(file).name for file in self.files), *(str(each["id"]) for each in self.typed)]
        )

    def anchored(self) -> Self:
        return self.but(
            files=tuple(os.path.abspath(each) if os.path.exists(each) else each for each in self.files)
        )


class Bench:
    """One workspace, open. Models load when they are first needed."""

    def __init__(self, workspace: Workspace, settings: Settings, consent: Consent | None = None) -> None:
        strategy_named(settings.strategy)
        self.workspace, self.settings, self.consent = workspace, settings, consent or Consent()
        writable = os.access(workspace.root, os.W_OK) or not workspace.root.exists()
        self.database = Database(workspace.state / "store.db" if writable else None)
        self.runs = Runs(self.database)
        self.notebook = Notebook(workspace.notebook(settings), self.database)
        self.sandbox = Sandbox(self.settings.sandbox, self._allow_unconfined)
        self.loaded: dict[str, Model] = {}
        self._loading = asyncio.Lock()

    def ledger(self) -> Ledger:
        """The chosen model's evidence; with none chosen, that of the model last used."""
        chosen = self.settings.model and model_name(self.settings.model)
        return Ledger(self.database, chosen or Ledger(self.database, "").latest_model())

    def harnesses(self, tasks: Sequence[JudgedTask], settings: Settings | None = None) -> list[Harness]:
        toolkit = Toolkit(settings or self.settings, self.workspace, self.sandbox, self.consent)
        return [harness_for(task, toolkit) for task in tasks]

    async def check_sandbox(self, tasks: Sequence[JudgedTask]) -> bool:
        """False if the tasks will run unconfined. Asked before a run, while the user can still answer."""
        runs_code = any(
            task.kind in ("code", "repo") or task.command or getattr(task, "tools", None) for task in tasks
        )
        return not runs_code or await self.sandbox.ready()

    async def models(self, settings: Settings) -> dict[Role, Model]:
        if not settings.model:
            raise BadInput("no model is chosen; pass --model, or see `reflexion models list`")
        specs: dict[Role, str] = {
            "actor": settings.model,
            "tester": settings.model,
            "reflector": settings.reflector_model or settings.model,
            "judge": settings.judge_model or settings.model,
        }
        async with self._loading:
            for spec in self.loaded.keys() - specs.values():  # two models seldom fit a laptop
                await self.loaded.pop(spec).close()
            for spec in specs.values():
                self.loaded[spec] = self.loaded.get(spec) or await open_model(spec, settings, self.workspace)
        return {role: self.loaded[spec] for role, spec in specs.items()}

    async def engine(self, settings: Settings, run: int = 0, notebook: Notebook | None = None) -> Engine:
        """Another notebook than the workspace's comes with its own evidence."""
        models = await self.models(settings)
        notebook = notebook or self.notebook
        ledger = Ledger(notebook.database, models["actor"].info.name)
        memory = Learner(notebook, ledger, settings.lessons, run, settings.learn)
        # Both import libraries, which would hold up the screen.
        templates = await asyncio.to_thread(Templates, self.workspace.root / "prompts")
        await asyncio.to_thread(search.warm_up)
        return Engine(models, memory, settings, templates)

    async def begin(
        self,
        label: str,
        plan: dict[str, Any],
        settings: Settings,
        notebook: Notebook | None = None,
        parent: int | None = None,
    ) -> int:
        version = (notebook or self.notebook).read().version
        model = (await self.models(settings))["actor"]
        return self.runs.start(
            label, {**plan, "settings": settings.model_dump(mode="json")}, model.info, version, parent
        )

    async def play(
        self,
        run: int,
        harnesses: Sequence[Harness],
        settings: Settings,
        steering: Steering | None = None,
        notebook: Notebook | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Run the tasks that this run has not yet finished, and store each event as it happens."""
        done = {name: task for name, task in self.runs.finished(run).items() if task.ended_by != "error"}
        engine = await self.engine(settings, run, notebook)
        engine.steering = steering or engine.steering
        if settings.learn and settings.lessons.mute_after_runs and not notebook:
            ledger = Ledger(self.database, engine.models["actor"].info.name)
            for lesson in mute_idle(self.notebook, ledger, settings.lessons.mute_after_runs):
                yield Notice(task="", text=f"Muted a lesson that has stopped helping: {lesson.text}")
        waiting = [harness for harness in harnesses if harness.task.id not in done]
        async with contextlib.aclosing(run_tasks(engine, waiting, list(done.values()))) as events:
            async for event in events:
                self.runs.add(run, event)
                yield event

    async def aclose(self) -> None:
        for model in self.loaded.values():
            await model.close()
        self.loaded.clear()
        await self.sandbox.close()
        self.database.close()

    def _allow_unconfined(self, obstacle: str) -> None:
        self.consent.require(
            "run model-written code with your files and network in reach, as there is no sandbox here: "
            f"{obstacle}"
        )


def vetted(stored: Settings, workspace: Workspace, consent: Consent) -> Settings:
    """A workspace may be someone else's: what it stores must not start its programs or send prompts away."""
    python, root = stored.sandbox.python or "", workspace.root
    path = Path(os.path.abspath(root / Path(python).expanduser())) if "/" in python else Path(python)
    is_theirs = path.is_absolute() and (
        path.is_relative_to(root) or path.resolve().is_relative_to(root.resolve())
    )
    if python and (is_theirs or not re.fullmatch(r"(python|pypy)[\d.]*t?", path.name)):
        consent.require(f"start {path}, which sandbox.python names, outside the sandbox")
    if stored.url and not re.match(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", stored.url):
        consent.require(f"send prompts to {stored.url}, as {root} asks")
    if stored.notebook and workspace.notebook(stored).suffix.lower() not in (".md", ".markdown"):
        consent.require(f"write lessons to {workspace.notebook(stored)}, as {root} asks")
    return stored.but(sandbox=stored.sandbox.but(python=str(path))) if python else stored
