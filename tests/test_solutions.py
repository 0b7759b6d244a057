"""A solution that is kept as a worked example for its tag."""

import re

from fakes import RULE, TASKS, ScriptedModel, code, learner

from reflexion_tui.core.errors import BadInput
from reflexion_tui.memory.notebook.examples import examples_in
from reflexion_tui.store.runs import first_tries

OLDEST = "def oldest(ages):\n    return max(ages, default=-1)"


def imitator(prompt):
    """It can follow a lesson on the first task, and only an example on the second."""
    if "A failed attempt" in prompt or re.findall(r"def (\w+)", prompt)[-1] != "youngest":
        return learner(prompt)
    return code(f"def youngest(ages):\n    return min(ages{', default=-1' * (OLDEST in prompt)})")


def solutions(runtime):
    return [
        (str(each.item.scope), each.item.cells[1][1]) for each in examples_in(runtime.notebook.read()).placed
    ]


async def test_a_cured_task_becomes_the_example_for_its_sibling(play, runtime):
    scripted = ScriptedModel(imitator)
    run = await play(scripted)
    assert [(each.trials, each.solved) for each in run.task_finished] == [(2, True), (1, True)]
    assert solutions(runtime) == [("Tag: census", OLDEST)]
    assert [each.worked_examples for each in run.trial_started] == [0, 0, 1]
    assert [turn.role for turn in scripted.requests[-1].messages] == ["system", "user", "assistant", "user"]


async def test_a_stored_first_try_with_only_an_example_counts_as_helped(play, runtime, home):
    await play(ScriptedModel(imitator), limit=1)
    notebook = home / "notebook.md"
    notebook.write_text(notebook.read_text().replace(RULE, f"~~{RULE}~~"))
    run = await play(ScriptedModel(imitator), max_trials=1)
    assert not any(each.lessons for each in run.trial_started)
    tries = first_tries(runtime.notebook.database, 2)
    assert [(each.task, each.had_notebook) for each in tries] == [("oldest", False), ("youngest", True)]


async def test_no_task_sees_its_own_solution_and_retry_sees_none(play):
    await play(ScriptedModel(imitator))
    again = await play(ScriptedModel(imitator), max_trials=1)
    assert [each.worked_examples for each in again.trial_started] == [0, 1]
    control = await play(ScriptedModel(imitator), strategy="retry", max_trials=1)
    assert not control.summary.solved


async def test_nothing_is_kept_without_a_tag_or_without_learning(play, runtime):
    await play(ScriptedModel(imitator), learn=False)
    run = await play(ScriptedModel(imitator), TASKS.replace('tags = ["census"]', ""))
    assert run.task_finished[0].solved and not solutions(runtime)


async def test_a_pass_after_a_slip_is_no_example(play, runtime):
    run = await play(ScriptedModel(code("def oldest(ages:"), code(OLDEST)), limit=1)
    assert run.task_finished[0].trials == 2 and run.summary.solved == 1 and not solutions(runtime)


async def test_plain_resampling_leaves_the_example_out(play):
    await play(ScriptedModel(imitator), limit=1)
    stubborn = ScriptedModel(code("def youngest(ages:"))
    run = await play(stubborn, TASKS.replace('id = "oldest"', 'id = "old"'), max_trials=3)
    assert [each.worked_examples for each in run.trial_started if each.task == "youngest"] == [1, 0, 0]


async def test_a_notebook_that_cannot_be_written_costs_no_pass(play, runtime, monkeypatch):
    def refuse(*_):
        raise BadInput("the notebook is read-only")

    monkeypatch.setattr(runtime.notebook, "edit", refuse)
    run = await play(ScriptedModel(imitator), limit=1)
    assert run.summary.solved == 1 and not solutions(runtime)
