"""What a comparison is to run: its arms, seeds and phases."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from reflexion_tui.backends.registry import model_name
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import Value
from reflexion_tui.engine.strategies import strategy_named
from reflexion_tui.wiring import Bench, Sources

BASELINE = "retry"
DEFAULT_STRATEGIES = ("auto", "paper")


def items(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _words(text: str) -> list[str]:
    return items(re.sub(r"\s", ",", text.lower()))


@dataclass(frozen=True)
class Choices:
    """What the arms differ in, as typed: each is a list with commas."""

    strategies: str = ""
    models: str = ""
    notebooks: str = ""
    memory: str = ""
    retry_temperatures: str = ""

    def __post_init__(self) -> None:
        for name in _words(self.strategies):
            strategy_named(name)
        names = [*map(model_name, items(self.models))]
        if len(set(names)) < len(names):
            raise BadInput(f"two of these models have one name, so their arms would too: {self.models}")
        for path in items(self.notebooks):
            if not Path(path).expanduser().is_file():
                raise BadInput(f"the notebook {path} does not exist")
        for size in _words(self.memory):
            if not (size.isdecimal() and 0 < int(size) <= 10):
                raise BadInput(f"memory takes numbers of lessons from 1 to 10, such as 1,3; not '{size}'")
        for each in _words(self.retry_temperatures):
            if not (re.fullmatch(r"\d*\.?\d+", each) and 0 < float(each) <= 2):
                raise BadInput(f"retry temperatures are above 0 and at most 2, such as 0.5,1.1; not '{each}'")


class Arm(Value):
    label: str
    strategy: str
    model: str
    notebook: str
    memory: int | None = None
    retry_temperature: float | None = None

    def settings(self, base: Settings, seed: int) -> Settings:
        return base.but(
            strategy=self.strategy,
            model=self.model,
            seed=base.seed + seed,
            lessons=base.lessons.but(max_count=self.memory, window=self.memory)
            if self.memory
            else base.lessons,
            retry_temperature=self.retry_temperature or base.retry_temperature,
        )


class Design(Value):
    sources: Sources
    transfer: Sources | None = None
    arms: tuple[Arm, ...]
    seeds: int = 1

    @classmethod
    def of(cls, bench: Bench, sources: Sources, choices: Choices) -> Self:
        arms = {arm.label: arm for arm in _arms(bench, choices)}
        return cls(sources=sources.anchored(), arms=tuple(arms.values()))


def _arms(bench: Bench, choices: Choices) -> Iterator[Arm]:
    """Every combination, and after each model's arms its blind retry."""
    varied = choices.models or choices.notebooks or choices.memory
    strategies = _words(choices.strategies) or DEFAULT_STRATEGIES[: 1 if varied else None]
    names = [*(each for each in strategies if each != BASELINE), BASELINE]
    for model, name in itertools.product(items(choices.models) or [""], names):
        reflection = strategy_named(name).reflection
        books = items(choices.notebooks) if reflection == "rule" else []
        sizes = [*map(int, _words(choices.memory))] if reflection in ("rule", "free") else []
        heats = [*map(float, _words(choices.retry_temperatures))] if name == BASELINE else []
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
                model=model or bench.settings.model or "",
                notebook=str(Path(book).expanduser().absolute() if book else bench.notebook.path),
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
        return f"{self.arm.label}; seed {self.seed}{'; transfer' * self.transfer}"


def legs(design: Design) -> list[Leg]:
    phases = (False, True) if design.transfer else (False,)
    return [Leg(*each) for each in itertools.product(design.arms, range(design.seeds), phases)]


def design_of(plan: dict[str, Any]) -> Design | None:
    return Design(**plan["design"]) if "design" in plan else None
