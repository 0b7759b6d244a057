"""Arms on the same tasks and seeds, each with a notebook and evidence of its own."""

import contextlib
import itertools
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from reflexion_tui.backends.registry import model_name
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Event, Judged, Summary
from reflexion_tui.core.schema import Value
from reflexion_tui.engine.strategies import strategy_named
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.memory.notebook import Notebook
from reflexion_tui.store.database import Database
from reflexion_tui.wiring import Bench, Sources

BASELINE = "retry"
DEFAULT_STRATEGIES = ("auto", "paper")
UNCAPPED_TRIALS = 200


class Arm(Value):
    label: str
    strategy: str
    model: str
    notebook: str
    memory: int | None = None

    def settings(self, base: Settings, seed: int) -> Settings:
        lessons = base.lessons.but(max_count=self.memory, window=self.memory) if self.memory else base.lessons
        return base.but(strategy=self.strategy, model=self.model, seed=base.seed + seed, lessons=lessons)


class Design(Value):
    sources: Sources
    transfer: Sources | None = None
    arms: tuple[Arm, ...]
    seeds: int = 1

    @classmethod
    def of(
        cls,
        bench: Bench,
        sources: Sources,
        strategies: Sequence[str] = (),
        models: Sequence[str] = (),
        notebooks: Sequence[str] = (),
        memory: Sequence[int] = (),
    ) -> Self:
        """Every combination, and after each model's arms its blind retry."""
        if missing := next((path for path in notebooks if not Path(path).is_file()), None):
            raise BadInput(f"the notebook {missing} does not exist")
        strategies = strategies or (
            DEFAULT_STRATEGIES[:1] if models or notebooks or memory else DEFAULT_STRATEGIES
        )
        arms = {}
        for model in models or [bench.settings.model or ""]:
            for name in [*(each for each in strategies if each != BASELINE), BASELINE]:
                reflection = strategy_named(name).reflection
                books = notebooks if reflection == "rule" else ()
                sizes = memory if reflection in ("rule", "free") else ()
                for book, size in itertools.product(books or [""], sizes or [0]):
                    label = ", ".join(
                        filter(
                            None,
                            [name, model_name(model) if models else "", book, f"memory {size}" * bool(size)],
                        )
                    )
                    path = str(Path(book).absolute() if book else bench.notebook.path)
                    arms[label] = Arm(
                        label=label, strategy=name, model=model, notebook=path, memory=size or None
                    )
        return cls(sources=sources.anchored(), arms=tuple(arms.values()))


class Leg(NamedTuple):
    """One stored run within a comparison."""

    arm: Arm
    seed: int
    transfer: bool

    @property
    def label(self) -> str:
        return f"{self.arm.label}; seed {self.seed}{'; transfer' * self.transfer}"


def legs(design: Design) -> list[Leg]:
    phases = (False, True) if design.transfer else (False,)
    return [Leg(*each) for each in itertools.product(design.arms, range(design.seeds), phases)]


def design_of(plan: dict[str, Any]) -> Design | None:
    return Design(**plan["design"]) if "design" in plan else None


async def begin(bench: Bench, design: Design) -> int:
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
        if not leg.transfer:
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
