"""The open workspace, behind the commands, the app and the Python API."""

import asyncio
import contextlib
import dataclasses
import functools
import os
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from reflexion_tui import search
from reflexion_tui.agent.budget import Allowance
from reflexion_tui.agent.context import RunContext, UserHooks
from reflexion_tui.agent.prompts import Templates
from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.backends.registry import model_name
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.events import Event, Notice, Summary, TaskFinished
from reflexion_tui.core.lesson import scopes_of
from reflexion_tui.core.model import Model
from reflexion_tui.core.task import Task
from reflexion_tui.jobs.jobs import Jobs
from reflexion_tui.memory.drafts import Drafts
from reflexion_tui.memory.memory import Memory
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.memory.recall.catalogue import SharedCatalogue
from reflexion_tui.memory.tidy import mute_idle
from reflexion_tui.runtime.models import LoadedModels
from reflexion_tui.runtime.replay import ReplayingModel
from reflexion_tui.runtime.schedule import run_tasks
from reflexion_tui.runtime.sources import Sources, known_tasks
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.store.database import Database
from reflexion_tui.store.key_values import KeyValueTable
from reflexion_tui.store.ledger import Ledger
from reflexion_tui.store.runs import Runs, Unfinished
from reflexion_tui.tasks.evaluator_context import EvaluatorContext
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import evaluator_for
from reflexion_tui.tools.servers import Servers

T = TypeVar("T")


async def _nothing() -> None:
    pass


@dataclasses.dataclass
class Runtime:
    """Make it with `open`, and end it with `aclose`. Any number of callers on one event loop may share it."""

    workspace: Workspace
    settings: Settings
    consent: Consent
    notebook: Notebook
    runs: Runs
    models: LoadedModels
    jobs: Jobs
    _sandbox: Sandbox
    _servers: Servers
    _catalogue: SharedCatalogue = dataclasses.field(default_factory=SharedCatalogue)
    _worker: ThreadPoolExecutor = dataclasses.field(default_factory=lambda: ThreadPoolExecutor(1, "worker"))
    # It may choose or download a model, so a job awaits it only once an answer needs one.
    get_model_ready: Callable[[], Awaitable[None]] = _nothing
    frozen_tests: Path | None = None  # see `EvaluatorContext`
    replies: KeyValueTable | None = None  # where given, a request that was made before is not sent again
    allowance: Allowance | None = None  # see `RunContext`

    @classmethod
    def open(cls, workspace: Workspace, settings: Settings, consent: Consent | None = None) -> Self:
        strategy_named(settings.strategy)
        consent = consent or Consent()
        writable = os.access(workspace.root, os.W_OK) or not workspace.root.exists()
        database = Database(workspace.state / "store.db" if writable else None)
        notebook = Notebook(workspace.notebook(settings), database)
        sandbox = Sandbox(settings.sandbox, functools.partial(_allow_unconfined, consent))
        servers = Servers(settings.mcp, workspace.root, consent, settings.sandbox)
        models, jobs = LoadedModels(workspace), Jobs(workspace, notebook)
        return cls(workspace, settings, consent, notebook, Runs(database), models, jobs, sandbox, servers)

    def variant(self, settings: Settings, notebook: Notebook | None = None) -> Self:
        """Other settings, or another notebook with its own evidence. The rest is shared: do not close it."""
        if notebook:
            return dataclasses.replace(
                self, settings=settings, notebook=notebook, _catalogue=SharedCatalogue()
            )
        return dataclasses.replace(self, settings=settings)

    async def aclose(self) -> None:
        await self.models.close()
        await self._servers.close()
        await self._sandbox.close()
        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)
        self.jobs.close()
        self.runs.close()

    async def compute(self, work: Callable[[], T]) -> T:
        """For work that takes the processor for long. It runs on one other thread, a piece at a time."""
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    def memory(self) -> Memory:
        return Memory(self.notebook, self._catalogue, self.ledger(), self.settings)

    def remember(self, key: str, value: str) -> None:
        """Change a setting, for now and in the settings file."""
        self.settings = self.settings.but(**{key: value})
        self.workspace.remember(key, value)

    def ledger(self) -> Ledger:
        """The chosen model's evidence; with none chosen, that of the model last used."""
        database, chosen = self.notebook.database, self.settings.model
        return Ledger(database, model_name(chosen) if chosen else Ledger(database, "").latest_model())

    async def load_models(self) -> Model:
        """Returns the actor's."""
        async with self.models.using(self.settings) as models:
            return models["actor"]

    def evaluators(self, tasks: Sequence[JudgedTask]) -> list[Evaluator]:
        """Raises if a task cannot be run, so it also serves to check tasks."""
        return [evaluator_for(task, self.evaluator_context) for task in tasks]

    @property
    def evaluator_context(self) -> EvaluatorContext:
        return EvaluatorContext(
            self.settings, self.workspace, self._sandbox, self.consent, self._servers, self.frozen_tests
        )

    async def sandbox_obstacle(self) -> str:
        """Why code cannot be confined on this machine; empty if it can."""
        return await self._sandbox.obstacle()

    async def sandbox_abilities(self) -> dict[str, bool]:
        """What ordinary programs use, and whether sandboxed code can on this machine."""
        return await self._sandbox.abilities()

    async def check_sandbox(self, tasks: Sequence[JudgedTask]) -> bool:
        """False if the tasks will run unconfined. Asked before a run, while the user can still answer."""
        return not any(task.runs_code for task in tasks) or await self._sandbox.ready()

    async def start(self, sources: Sources) -> int:
        """Load the models and record a new run of these tasks. Returns its number, for `play`."""
        return await self.record(sources.label, {"sources": sources.anchored().model_dump()})

    async def record(self, label: str, plan: dict[str, Any], parent: int | None = None) -> int:
        """As `start`, for a run with a plan of another form."""
        version, model = self.notebook.read().version, await self.load_models()
        # The servers' settings may hold secrets, and a plan can be exported.
        plan = {**plan, "settings": self.settings.model_dump(mode="json", exclude={"mcp"})}
        return self.runs.start(label, plan, model.info, version, parent)

    async def play(
        self, run: int, evaluators: Sequence[Evaluator], hooks: UserHooks | None = None
    ) -> AsyncGenerator[Event, None]:
        """Run the tasks that this run has not yet finished, and store each event as it happens."""
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(self.runs.claim(run))
            self.runs.know_tasks(run, known_tasks(evaluator.task for evaluator in evaluators))
            context = await stack.enter_async_context(self.context(run, hooks))
            context.is_arm, context.allowance = self.runs.get(run).parent is not None, self.allowance
            done = self.runs.completed(run)
            # An arm's unfinished work is undone, and so is not paid for.
            earlier = Unfinished(Counter(), Counter()) if context.is_arm else self.runs.unfinished(run)
            for text in self._look_over_notebook([evaluator.task for evaluator in evaluators]):
                yield Notice(task="", text=text)
            waiting = [evaluator for evaluator in evaluators if evaluator.task.id not in done]
            async with contextlib.aclosing(run_tasks(context, waiting, list(done.values()))) as events:
                async for event in events:
                    self.runs.add(run, charged := _charged(event, earlier))
                    yield charged

    def _look_over_notebook(self, tasks: Sequence[Task]) -> Iterator[str]:
        """Mute idle lessons, and tell the operator of those that will not be sent."""
        limits = self.settings.lessons
        if self.settings.learn and limits.mute_after_runs:
            for lesson in mute_idle(self.notebook, self.ledger(), limits.mute_after_runs):
                yield f"Muted a lesson that has stopped helping: {lesson.text}"
        if strategy_named(self.settings.strategy).keeps_lessons_in == "notebook":
            yield from self.memory().notices([scopes_of(task) for task in tasks])

    @contextlib.asynccontextmanager
    async def context(self, run: int | None = 0, hooks: UserHooks | None = None) -> AsyncIterator[RunContext]:
        """What a run's tasks share. Its models stay loaded meanwhile. Work that is not stored is run 0."""
        async with self.models.using(self.settings) as models:
            if self.replies:
                replaying = {id(model): ReplayingModel(model, self.replies) for model in models.values()}
                models = {role: replaying[id(model)] for role, model in models.items()}
            # Both import libraries, which would hold up the screen.
            templates = await asyncio.to_thread(Templates, self.workspace.root / "prompts")
            await asyncio.to_thread(search.warm_up)
            memory = self.memory()
            yield RunContext(
                models, memory, Drafts(memory, run), self.settings, templates, hooks or UserHooks()
            )


def _charged(event: Event, earlier: Unfinished) -> Event:
    """A task that begins again keeps the lessons of its lost trials, and so it keeps their cost."""
    if isinstance(event, TaskFinished):
        return event.but(
            tokens=event.tokens + earlier.tokens[event.task], trials=event.trials + earlier.trials[event.task]
        )
    return event.but(tokens=event.tokens + earlier.tokens.total()) if isinstance(event, Summary) else event


def _allow_unconfined(consent: Consent, obstacle: str) -> None:
    consent.require(
        "run model-written code with your files and network in reach, as there is no sandbox here: "
        f"{obstacle}"
    )
