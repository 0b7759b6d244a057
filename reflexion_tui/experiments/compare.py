"""Arms on the same tasks and seeds, each with a notebook and evidence of its own."""

import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path

from reflexion_tui.config import Settings
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.events import Event, Judged, Summary
from reflexion_tui.experiments.design import BASELINE, Design, Leg, legs
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.notebook.file import Notebook
from reflexion_tui.runner.runner import Runner
from reflexion_tui.store.database import Database

UNCAPPED_TRIALS = 200


async def begin(runner: Runner, design: Design) -> int:
    # A model that cannot open is to fail now, not at night. The first to run is opened last, and stays.
    for model in dict.fromkeys(arm.model for arm in reversed(design.arms)):
        first = runner.variant(runner.settings.but(model=model))
        await first.load_models()
    plan = {"design": design.model_dump(), "sources": design.sources.model_dump()}
    run = await first.record(f"compare: {design.sources.label}", plan)
    # Copied now, so that a later edit cannot give one arm a different start.
    for leg in legs(design):
        source = Path(leg.arm.notebook)
        write_whole(
            _folder(runner, run, design, leg) / "notebook.md", read_bytes(source) if source.exists() else b""
        )
    return run


async def carry_out(runner: Runner, run: int, design: Design) -> AsyncGenerator[tuple[Leg, Event], None]:
    """Finished work is skipped, so this also resumes."""
    tasks = {False: design.sources.load(), True: design.transfer.load() if design.transfer else []}
    started = {each.label: each.id for each in runner.runs.arms(run)}
    base = Settings.parse(runner.runs.get(run).plan["settings"], f"run {run}").but(url=runner.settings.url)
    most_spent: dict[str, int] = {}
    for leg in legs(design):
        settings = leg.arm.settings(base, leg.seed)
        if leg.transfer:
            settings = settings.but(learn=False, max_trials=1)
        elif leg.arm.strategy == BASELINE and (
            budget := settings.max_tokens or most_spent.get(leg.arm.model)
        ):
            # Its trials are cheaper, so a cap on trials would give it fewer tokens than the others.
            # Results count only what fits the budget; the slack covers a server's uncertain token counts.
            budget = settings.max_tokens or round(budget * 1.25)
            settings = settings.but(max_tokens=budget, max_trials=max(UNCAPPED_TRIALS, settings.max_trials))
        folder, child = _folder(runner, run, design, leg), started.get(leg.label)
        summary = runner.runs.summary(child) if child else None
        if not summary or summary.errors:
            with contextlib.closing(Database(folder / "evidence" / "store.db")) as database:
                arm = runner.variant(settings, Notebook(folder / "notebook.md", database))
                child = child or await arm.record(leg.label, {}, parent=run)
                play = arm.play(child, arm.evaluators(tasks[leg.transfer]))
                async with contextlib.aclosing(_checked(play, run)) as events:
                    async for event in events:
                        yield leg, event
        assert child
        if not leg.transfer and leg.arm.strategy != BASELINE:
            spent = [task.tokens for task in runner.runs.finished(child).values()]
            most_spent[leg.arm.model] = max(most_spent.get(leg.arm.model, 0), *spent, 0)
    outcomes = runner.runs.finished_in_arms(run)
    runner.runs.add(run, Summary.of(outcomes, len(outcomes), sum(task.seconds for task in outcomes)))


async def _checked(play: AsyncGenerator[Event, None], run: int) -> AsyncGenerator[Event, None]:
    """An arm that lost its model would look worse than it is, so the comparison stops there."""
    cause = ""
    async with contextlib.aclosing(play):
        async for event in play:
            cause = event.feedback if isinstance(event, Judged) and event.status == "error" else cause
            yield event
            if isinstance(event, Summary) and event.halted:
                raise Fault(f"{cause}. Then `reflexion runs resume {run}` goes on from here")


def _folder(runner: Runner, run: int, design: Design, leg: Leg) -> Path:
    return (
        runner.workspace.state
        / "compare"
        / str(run)
        / f"arm-{design.arms.index(leg.arm) + 1}-seed-{leg.seed}"
    )
