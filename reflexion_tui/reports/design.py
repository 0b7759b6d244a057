"""What a comparison is to run: its arms, seeds and phases."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.backends.registry import model_name
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import Value
from reflexion_tui.core.text import is_count
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask

BASELINE = "retry"
DEFAULT_STRATEGIES = ("auto", "paper")


def items(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _words(text: str) -> list[str]:
    return items(re.sub(r"\s", ",", text.lower()))


@dataclass(frozen=True)
class ComparisonForm:
    """A comparison as the operator types it, in the app or in flags. Lists have commas."""

    strategies: str = ""
    models: str = ""
    notebooks: str = ""
    memory: str = ""
    retry_temperatures: str = ""
    seeds: str = "1"
    transfer: tuple[str, ...] = ()  # task files
    replay: bool = False


@dataclass(frozen=True)
class Choices:
    """A form, read and checked."""

    strategies: list[str]
    models: list[str]
    notebooks: list[str]
    memory: list[int]
    retry_temperatures: list[float]
    seeds: int
    transfer: tuple[str, ...]
    replay: bool

    @classmethod
    def read(cls, form: ComparisonForm) -> Self:
        strategies, models = _words(form.strategies), items(form.models)
        for name in strategies:
            strategy_named(name)
        if len({model_name(model) for model in models}) < len(models):
            raise BadInput(f"two of these models have one name, so their arms would too: {form.models}")
        if not is_count(form.seeds):
            raise BadInput(f"seeds is a whole number above 0, not '{form.seeds}'")
        return cls(
            strategies,
            models,
            [_notebook(path) for path in items(form.notebooks)],
            [_memory_size(word) for word in _words(form.memory)],
            [_temperature(word) for word in _words(form.retry_temperatures)],
            int(form.seeds),
            form.transfer,
            form.replay,
        )


def _notebook(path: str) -> str:
    if not Path(path).expanduser().is_file():
        raise BadInput(f"the notebook {path} does not exist")
    return path


def _memory_size(word: str) -> int:
    if not is_count(word) or int(word) > 10:
        raise BadInput(f"memory takes numbers of lessons from 1 to 10, such as 1,3; not '{word}'")
    return int(word)


def _temperature(word: str) -> float:
    if not (re.fullmatch(r"\d*\.?\d+", word) and 0 < float(word) <= 2):
        raise BadInput(f"retry temperatures are above 0 and at most 2, such as 0.5,1.1; not '{word}'")
    return float(word)


class Arm(Value):
    label: str
    strategy: str
    model: str
    notebook: str
    memory: int | None = None
    retry_temperature: float | None = None

    def settings(self, base: Settings, seed: int) -> Settings:
        lessons = base.lessons.but(mute_after_runs=None)  # an arm's notebook has no earlier runs
        return base.but(
            strategy=self.strategy,
            model=self.model,
            seed=base.seed + seed,
            lessons=lessons.but(max_count=self.memory, window=self.memory) if self.memory else lessons,
            retry_temperature=self.retry_temperature or base.retry_temperature,
        )


class Design(Value):
    sources: Sources
    transfer: Sources | None = None
    arms: tuple[Arm, ...]
    seeds: int = 1
    replay: bool = False  # stored replies are reused, so seconds measure nothing

    @classmethod
    def of(cls, runtime: Runtime, sources: Sources, choices: Choices) -> Self:
        if choices.replay and runtime.settings.max_seconds:
            raise BadInput("a replayed reply takes no time, so --replay cannot keep to max_seconds; drop one")
        arms = {arm.label: arm for arm in _arms(runtime, choices)}
        transfer = Sources(files=choices.transfer, limit=sources.limit).pinned() if choices.transfer else None
        if transfer:
            runtime.evaluators(transfer.load())
        return cls(
            sources=sources.pinned(),
            transfer=transfer,
            arms=tuple(arms.values()),
            seeds=choices.seeds,
            replay=choices.replay,
        )

    def tasks(self) -> dict[bool, list[JudgedTask]]:
        """By whether they are those of the transfer phase."""
        return {
            False: self.sources.load_unchanged(),
            True: self.transfer.load_unchanged() if self.transfer else [],
        }


def _arms(runtime: Runtime, choices: Choices) -> Iterator[Arm]:
    """Every combination, and after each model's arms its blind retry."""
    varied = choices.models or choices.notebooks or choices.memory
    strategies = choices.strategies or DEFAULT_STRATEGIES[: 1 if varied else None]
    names = [*(each for each in strategies if each != BASELINE), BASELINE]
    for model, name in itertools.product(choices.models or [""], names):
        memory = strategy_named(name).keeps_lessons_in
        books = choices.notebooks if memory == "notebook" else []
        sizes = choices.memory if memory else []
        heats = choices.retry_temperatures if name == BASELINE else []
        for book, size, heat in itertools.product(books or [""], sizes or [0], heats or [0.0]):
            parts = [
                f"{name} at {heat:g}" if heat else name,
                model and model_name(model),
                book,
                f"memory {size}" if size else "",
            ]
            yield Arm(
                label=", ".join(filter(None, parts)),
                strategy=name,
                model=model or runtime.settings.model or "",
                notebook=str(Path(book).expanduser().absolute() if book else runtime.notebook.path),
                memory=size or None,
                retry_temperature=heat or None,
            )


class Leg(NamedTuple):
    """One stored run within a comparison."""

    arm: Arm
    seed: int
    transfer: bool

    @property
    def label(self) -> str:
        return f"{self.arm.label}; seed {self.seed}{'; transfer' if self.transfer else ''}"


def legs(design: Design) -> list[Leg]:
    phases = (False, True) if design.transfer else (False,)
    return [Leg(*each) for each in itertools.product(design.arms, range(design.seeds), phases)]


def design_of(plan: dict[str, Any]) -> Design | None:
    return Design(**plan["design"]) if "design" in plan else None
