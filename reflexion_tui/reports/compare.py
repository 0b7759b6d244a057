"""Arms on the same tasks and seeds, each with a notebook and evidence of its own."""

import contextlib
import dataclasses
import shutil
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from datetime import timedelta
from pathlib import Path

from reflexion_tui.agent.budget import Allowance
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.events import Event, Judged, Summary
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.reports.design import BASELINE, Design, Leg, legs
from reflexion_tui.runtime.replay import require_digest, shared_replies
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.store.database import Database
from reflexion_tui.store.runs import Runs
from reflexion_tui.tasks.code.own_tests import self_tests_folder
from reflexion_tui.tasks.judges import JudgedTask

UNCAPPED_TRIALS = 200
_DRAWING_SHARE = 0.1


async def begin(runtime: Runtime, design: Design) -> int:
    # A model that cannot open is to fail now, not at night. The first to run is opened last, and stays.
    for model in dict.fromkeys(arm.model for arm in reversed(design.arms)):
        first = runtime.variant(runtime.settings.but(model=model))
        async with first.models.using(first.settings) as models:
            for each in models.values() if design.replay else ():
                require_digest(each.info)
    plan = {"design": design.model_dump(), "sources": design.sources.model_dump()}
    run = await first.record(f"compare: {design.sources.label}", plan)
    # Copied now, so that a later edit cannot give one arm a different start.
    for leg in legs(design):
        source = Path(leg.arm.notebook)
        write_whole(
            _folder(runtime, run, design, leg) / "notebook.md", read_bytes(source) if source.exists() else b""
        )
    if (tests := self_tests_folder(runtime.workspace)).is_dir():
        shutil.copytree(tests, _frozen_tests(runtime, run), dirs_exist_ok=True)
    return run


async def carry_out(runtime: Runtime, run: int, design: Design) -> AsyncGenerator[tuple[Leg, Event], None]:
    """Finished work is skipped, so this also resumes."""
    with runtime.runs.claim(run), contextlib.ExitStack() as stack:
        if design.replay:
            replies = stack.enter_context(shared_replies())
            runtime = dataclasses.replace(runtime, replies=replies)
        async with contextlib.aclosing(_play_legs(runtime, run, design)) as events:
            async for leg, event in events:
                yield leg, event


async def _play_legs(runtime: Runtime, run: int, design: Design) -> AsyncGenerator[tuple[Leg, Event], None]:
    tasks = design.tasks()
    started = {each.label: each.id for each in runtime.runs.arms(run)}
    planned = Settings.parse(runtime.runs.get(run).plan["settings"], f"run {run}")
    base = planned.but(url=runtime.settings.url, mcp=runtime.settings.mcp)
    most_spent: dict[str, int] = {}
    for leg in legs(design):
        settings, allowance = leg.arm.settings(base, leg.seed), None
        if leg.transfer:
            settings = settings.but(learn=False, max_trials=1)
        elif leg.arm.strategy == BASELINE:
            # Its trials are cheaper, so a cap on trials would give it fewer tokens than the others.
            if not settings.max_tokens:
                allowance = Allowance(settings.max_trials, most_spent.get(leg.arm.model, 0))
            settings = settings.but(max_trials=max(UNCAPPED_TRIALS, settings.max_trials))
        folder, child = _folder(runtime, run, design, leg), started.get(leg.label)
        summary = runtime.runs.summary(child) if child else None
        if not summary or summary.errors:
            with contextlib.closing(Database(folder / "evidence" / "store.db")) as database:
                arm = runtime.variant(settings, Notebook(folder / "notebook.md", database))
                arm.frozen_tests, arm.allowance = _frozen_tests(runtime, run), allowance
                if child and settings.learn:
                    _undo_unfinished(arm, child, tasks[leg.transfer])
                child = child or await arm.record(leg.label, {}, parent=run)
                play = arm.play(child, arm.evaluators(tasks[leg.transfer]))
                async with contextlib.aclosing(_checked(play, run)) as events:
                    async for event in events:
                        yield leg, event
        assert child
        if not leg.transfer and leg.arm.strategy != BASELINE:
            spent = [task.tokens for task in runtime.runs.finished(child).values()]
            most_spent[leg.arm.model] = max(most_spent.get(leg.arm.model, 0), *spent, 0)
    outcomes = runtime.runs.finished_in_arms(run)
    runtime.runs.add(run, Summary.of(outcomes, len(outcomes), sum(task.seconds for task in outcomes)))


def _undo_unfinished(arm: Runtime, run: int, tasks: Sequence[JudgedTask]) -> None:
    """A task that begins again must not profit from trials that it is no longer charged for."""
    unfinished = {task.id for task in tasks} - arm.runs.completed(run).keys()
    given = {(lesson.id, lesson.notes) for lesson in arm.notebook.original().lessons}
    arm.notebook.retract(
        [
            lesson
            for lesson in arm.notebook.read().lessons
            if lesson.source_task in unfinished and (lesson.id, lesson.notes) not in given
        ]
    )
    arm.ledger().forget_uses(run, unfinished)


async def _checked(play: AsyncGenerator[Event, None], run: int) -> AsyncGenerator[Event, None]:
    """An arm that lost its model would look worse than it is, so the comparison stops there."""
    cause = ""
    async with contextlib.aclosing(play):
        async for event in play:
            cause = event.feedback if isinstance(event, Judged) and event.status == "error" else cause
            yield event
            if isinstance(event, Summary) and event.halted:
                raise Fault(f"{cause}. Then `reflexion runs resume {run}` goes on from here")


def _home(runtime: Runtime, run: int) -> Path:
    return runtime.workspace.state / "compare" / str(run)


def _frozen_tests(runtime: Runtime, run: int) -> Path:
    """Tests written before the comparison are free to every arm. Each arm pays for any others itself."""
    return _home(runtime, run) / "self-tests"


def _folder(runtime: Runtime, run: int, design: Design, leg: Leg) -> Path:
    return _home(runtime, run) / f"arm-{design.arms.index(leg.arm) + 1}-seed-{leg.seed}"


class Progress:
    def __init__(self, runs: Runs, run: int, design: Design) -> None:
        tasks = design.tasks()
        self._total = sum(len(tasks[leg.transfer]) for leg in legs(design))
        earlier = runs.finished_in_arms(run)
        self._done = self._done_before = sum(task.ended_by != "error" for task in earlier)
        self._started = self._next_drawing = time.monotonic()

    def advance(self) -> None:
        self._done += 1

    def draw_if_due(self, draw: Callable[[], None]) -> None:
        """Drawing the results reads them all, so it is given only a small share of the time."""
        if (began := time.monotonic()) >= self._next_drawing:
            draw()
            self._next_drawing = began + (time.monotonic() - began) / _DRAWING_SHARE

    @property
    def line(self) -> str:
        counts, new = f"{self._done} of {self._total}", self._done - self._done_before
        if not new or self._done >= self._total:
            return counts
        left = (time.monotonic() - self._started) / new * (self._total - self._done)
        return f"{counts}, about {timedelta(seconds=round(left))} left"
