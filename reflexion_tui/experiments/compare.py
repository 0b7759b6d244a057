"""Arms on the same tasks and seeds, each with a notebook and evidence of its own."""

import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path

from reflexion_tui.config import Settings
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.events import Event, Judged, Summary
from reflexion_tui.experiments.design import BASELINE, Design, Leg, legs
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.memory.notebook import Notebook
from reflexion_tui.store.database import Database
from reflexion_tui.wiring import Bench

UNCAPPED_TRIALS = 200


async def begin(bench: Bench, design: Design) -> int:
    # A model that cannot open is to fail now, not at night. The first to run is opened last, and stays.
    for model in dict.fromkeys(arm.model for arm in reversed(design.arms)):
        await bench.models(bench.settings.but(model=model))
    plan = {"design": design.model_dump(), "sources": design.sources.model_dump()}
    run = await bench.begin(
        f"compare: {design.sources.label}", plan, bench.settings.but(model=design.arms[0].model)
    )
    # Copied now, so that a later edit cannot give one arm a different start.
    for leg in legs(design):
        source = Path(leg.arm.notebook)
        write_whole(
            _folder(bench, run, design, leg) / "notebook.md", read_bytes(source) if source.exists() else b""
        )
    return run


async def carry_out(bench: Bench, run: int, design: Design) -> AsyncGenerator[tuple[Leg, Event], None]:
    """Finished work is skipped, so this also resumes."""
    tasks = {False: design.sources.load(), True: design.transfer.load() if design.transfer else []}
    started = {each.label: each.id for each in bench.runs.arms(run)}
    base = Settings.parse(bench.runs.get(run).plan["settings"], f"run {run}").but(url=bench.settings.url)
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
        folder, child = _folder(bench, run, design, leg), started.get(leg.label)
        summary = bench.runs.summary(child) if child else None
        if not summary or summary.errors:
            with contextlib.closing(Database(folder / "evidence" / "store.db")) as database:
                notebook = Notebook(folder / "notebook.md", database)
                child = child or await bench.begin(leg.label, {}, settings, notebook, parent=run)
                play = bench.play(
                    child, bench.harnesses(tasks[leg.transfer], settings), settings, notebook=notebook
                )
                async with contextlib.aclosing(_checked(play, run)) as events:
                    async for event in events:
                        yield leg, event
        assert child
        if not leg.transfer and leg.arm.strategy != BASELINE:
            spent = [task.tokens for task in bench.runs.finished(child).values()]
            most_spent[leg.arm.model] = max(most_spent.get(leg.arm.model, 0), *spent, 0)
    outcomes = bench.runs.finished_in_arms(run)
    bench.runs.add(run, Summary.of(outcomes, len(outcomes), sum(task.seconds for task in outcomes)))


async def _checked(play: AsyncGenerator[Event, None], run: int) -> AsyncGenerator[Event, None]:
    """An arm that lost its model would look worse than it is, so the comparison stops there."""
    cause = ""
    async with contextlib.aclosing(play):
        async for event in play:
            cause = event.feedback if isinstance(event, Judged) and event.status == "error" else cause
            yield event
            if isinstance(event, Summary) and event.halted:
                raise Fault(f"{cause}. Then `reflexion runs resume {run}` goes on from here")


def _folder(bench: Bench, run: int, design: Design, leg: Leg) -> Path:
    return (
        bench.workspace.state / "compare" / str(run) / f"arm-{design.arms.index(leg.arm) + 1}-seed-{leg.seed}"
    )
