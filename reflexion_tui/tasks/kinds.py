"""The kinds of task, and what each brings to the loop. A new kind is a line here."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from reflexion_tui.agent.actors.one_reply import OneReplyActor
from reflexion_tui.agent.client import ModelClient
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.schema import nearest
from reflexion_tui.core.strategy import Actor, Strategy
from reflexion_tui.tasks.evaluator_context import EvaluatorContext
from reflexion_tui.tasks.judges import Combined, JudgedTask, judges_of
from reflexion_tui.tasks.open import OpenEvaluator


class Kind(NamedTuple):
    schema: type[JudgedTask]
    evaluator: Callable[[Any, EvaluatorContext], Evaluator] | None  # without one, the judges alone decide
    # Both are given that evaluator. `strategies` are the kind's own versions of those with the same names.
    actor: Callable[[Any, ModelClient], Actor] = OneReplyActor
    strategies: Mapping[str, Callable[[Any, ModelClient], Strategy]] = {}
    calls_judges: bool = False  # its evaluator does so itself, since they must see what a trial has changed


@functools.cache
def kinds() -> dict[str, Kind]:
    # Together they are slow to import, and an answer that needs no model needs none of them.
    from reflexion_tui.tasks.code.evaluator import CodeEvaluator
    from reflexion_tui.tasks.code.task import CodeTask
    from reflexion_tui.tasks.game.evaluator import GameEvaluator, GameTask
    from reflexion_tui.tasks.game.player import Player
    from reflexion_tui.tasks.game.replanning import Replanning
    from reflexion_tui.tasks.qa.evaluator import QaEvaluator, QaTask
    from reflexion_tui.tasks.repo.evaluator import RepoEvaluator, RepoTask
    from reflexion_tui.tasks.repo.repair.remedies import RepoAuto
    from reflexion_tui.tasks.tools.actor import ProgramActor
    from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator, ToolsTask
    from reflexion_tui.tasks.tools.learning import ToolsAuto, ToolsReflexion

    return {
        "tools": Kind(
            ToolsTask,
            ToolsEvaluator,
            ProgramActor,
            {"auto": ToolsAuto, "reflexion": ToolsReflexion},
            calls_judges=True,
        ),
        "code": Kind(CodeTask, CodeEvaluator, strategies={"auto": CodeEvaluator.auto}),
        "qa": Kind(QaTask, QaEvaluator, QaEvaluator.actor),
        "repo": Kind(RepoTask, RepoEvaluator, strategies={"auto": RepoAuto}),
        "game": Kind(GameTask, GameEvaluator, Player, {"auto": Replanning, "reflexion": Replanning}),
        "open": Kind(JudgedTask, None),
    }


@functools.cache
def _own_keys(schema: type[JudgedTask]) -> set[str]:
    return schema.model_fields.keys() - JudgedTask.model_fields.keys()


def parse_task(record: Mapping[str, Any], where: str) -> JudgedTask:
    """With no `kind`, the keys tell."""
    likeliest = max(
        ["open", *reversed(kinds())], key=lambda name: len(_own_keys(kinds()[name].schema) & record.keys())
    )
    if isinstance(record.get("tools"), list | str):  # a question's are a table
        likeliest = "tools"
    kind = str(record.get("kind") or likeliest).strip().lower()
    if kind not in kinds():
        raise BadInput(f"{where}: no kind is named '{kind}'; {nearest(kind, kinds())}")
    if "kind" not in record and (stray := record.keys() - kinds()[kind].schema.model_fields.keys()):
        key = min(stray)
        valid = {key for each in kinds().values() for key in each.schema.model_fields} - stray
        raise BadInput(f"{where}: unknown key '{key}'; {nearest(key, valid)}")
    return kinds()[kind].schema.parse({**record, "kind": kind}, where)


def evaluator_for(task: JudgedTask, context: EvaluatorContext) -> Evaluator:
    build = kinds()[task.kind].evaluator
    if build and kinds()[task.kind].calls_judges:
        return build(task, context)
    judges = judges_of(task, context)
    if not build:
        return OpenEvaluator(task, judges)
    return Combined(build(task, context), judges) if judges else build(task, context)
