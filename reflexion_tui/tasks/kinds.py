"""The kinds of task. A new kind is a schema, a harness, and a line here."""

from collections.abc import Callable, Mapping
from typing import Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.harness import Harness
from reflexion_tui.core.schema import nearest
from reflexion_tui.tasks.code.harness import CodeHarness
from reflexion_tui.tasks.code.task import CodeTask
from reflexion_tui.tasks.evaluators import Combined, JudgedTask, evaluators_of
from reflexion_tui.tasks.game.harness import GameHarness, GameTask
from reflexion_tui.tasks.open import OpenHarness
from reflexion_tui.tasks.qa.harness import QaHarness, QaTask
from reflexion_tui.tasks.repo.harness import RepoHarness, RepoTask
from reflexion_tui.tasks.toolkit import Toolkit

KINDS: dict[str, tuple[type[JudgedTask], Callable[[Any, Toolkit], Harness] | None]] = {
    "code": (CodeTask, CodeHarness),
    "qa": (QaTask, QaHarness),
    "repo": (RepoTask, RepoHarness),
    "game": (GameTask, GameHarness),
    "open": (JudgedTask, None),
}
_OWN_KEYS = {
    name: schema.model_fields.keys() - JudgedTask.model_fields.keys() for name, (schema, _) in KINDS.items()
}


def parse_task(record: Mapping[str, Any], where: str) -> JudgedTask:
    """With no `kind`, the keys tell."""
    likeliest = max(reversed(KINDS), key=lambda name: len(_OWN_KEYS[name] & record.keys()))
    kind = str(record.get("kind") or likeliest).strip().lower()
    if kind not in KINDS:
        raise BadInput(f"{where}: no kind is named '{kind}'; {nearest(kind, KINDS)}")
    if "kind" not in record and (stray := record.keys() - KINDS[kind][0].model_fields.keys()):
        key = min(stray)
        valid = {*JudgedTask.model_fields, *(key for keys in _OWN_KEYS.values() for key in keys)} - stray
        raise BadInput(f"{where}: unknown key '{key}'; {nearest(key, valid)}")
    return KINDS[kind][0].parse({**record, "kind": kind}, where)


def harness_for(task: JudgedTask, toolkit: Toolkit) -> Harness:
    build, evaluators = KINDS[task.kind][1], evaluators_of(task, toolkit)
    if not build:
        return OpenHarness(task, evaluators)
    return Combined(build(task, toolkit), evaluators) if evaluators else build(task, toolkit)
