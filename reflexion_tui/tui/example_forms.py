"""Typing an example for the notebook, and changing one."""

from collections.abc import Sequence
from typing import Any

from textual.app import App

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Scope
from reflexion_tui.jobs.definition import JobFiles
from reflexion_tui.jobs.stored_examples import as_item, with_answer
from reflexion_tui.jobs.values import as_text
from reflexion_tui.memory.memory import SOLUTION_COLUMNS
from reflexion_tui.memory.notebook import example_edits
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tui.forms import Field, fill_in


async def add_example(app: App[Any], runtime: Runtime, scope: Scope) -> Item | None:
    """A job's takes the place of any with the same request, as a correction does."""
    job = JobFiles(runtime.workspace).of_scope(scope)
    siblings = [each.item for each in examples_in(runtime.notebook.read()).under(scope)]
    if job:
        names: Sequence[str] = (*job.inputs, *job.outputs)
    else:
        names = [name for name, _ in siblings[-1].cells] if siblings else SOLUTION_COLUMNS

    async def save(typed: list[str]) -> Item:
        values = _checked(typed)
        if not job:
            item = Item(scope, tuple(zip(names, values, strict=True)))
            runtime.notebook.edit("add an example", lambda now: example_edits.add(now, [item]))
            return item
        example = Example(values[: len(job.inputs)], values[len(job.inputs) :], frozenset(["corrected"]))
        runtime.notebook.edit("add an example", lambda now: with_answer(now, job, example))
        return as_item(job, example)

    return await fill_in(app, f"Add an example under {scope}", _fields([(name, "") for name in names]), save)


async def edit_example(app: App[Any], runtime: Runtime, item: Item) -> Item | None:
    """It then counts as a correction."""

    async def save(typed: list[str]) -> Item:
        cells = tuple((name, value) for (name, _), value in zip(item.cells, _checked(typed), strict=True))
        if cells == item.cells:
            return item
        changed = Item(item.scope, cells, item.marks | {"corrected"})
        runtime.notebook.edit("edit an example", lambda now: example_edits.replace(now, item, changed))
        return changed

    return await fill_in(app, f"Edit an example under {item.scope}", _fields(item.cells), save)


def _fields(cells: Sequence[tuple[str, str]]) -> list[Field]:
    """Of several fields, any may be empty."""
    return [Field(name, value, required=len(cells) == 2, many_lines=True) for name, value in cells]


def _checked(typed: Sequence[str]) -> tuple[str, ...]:
    values = tuple(map(as_text, typed))
    if not any(values):
        raise BadInput("the example is empty; give a request and its answer")
    return values
