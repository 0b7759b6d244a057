"""Lessons about a function's input, which are found as a first line for it."""

import re

import pytest
from fakes import Script, ScriptedModel, code

pytestmark = pytest.mark.slow

WITHOUT_SEVENS = "values = [v for v in values if v % 7]"
GUARD = "if not values:\n        return 'none'"
SEVENS = ["assert NAME([3, 7, 14]) == 3", "assert NAME([21, 2, 28]) == 2", "assert NAME([5]) == 5"]
EMPTY = ["assert NAME([3]) == 3", "assert NAME([]) == 'none'"]


def tasks(tests, names=("sum", "max")):
    return "".join(
        f'[[task]]\nid = "{name}"\nkind = "code"\ntags = ["stock"]\n'
        f"prompt = \"def the_{name}(values):\\n    'Return the {name}.'\"\n"
        f"tests = {[test.replace('NAME', f'the_{name}') for test in tests]}\n"
        for name in names
    )


def model(*lines):
    """It offers `lines` in turn, follows a lesson that holds one, and finds nothing else."""
    offers = Script(*lines)

    def reply(prompt):
        if "def convert" in prompt or "A failed attempt" in prompt:
            return "The function must be correct."
        name = re.findall(r"def the_(\w+)", prompt)[-1]
        if "lacks at its start" in prompt:
            line = offers.next(prompt)
        else:
            line = next(iter(re.findall(r"begin with `(.*?)`", prompt)), "pass")
        return code(f"def the_{name}(values):\n    {line}\n    return {name}(values)")

    return ScriptedModel(reply)


def searches(scripted):
    return [prompt for prompt in scripted.prompts if "lacks at its start" in prompt]


@pytest.mark.parametrize(
    ("tests", "line", "said"),
    [(SEVENS, WITHOUT_SEVENS, WITHOUT_SEVENS), (EMPTY, GUARD, "if not values: return 'none'")],
)
async def test_the_sandbox_chooses_the_line_and_a_sibling_profits(play, runtime, tests, line, said):
    scripted = model("values = values[1:]", "values = 1 / 0 + values", "not Python", line)
    run = await play(scripted, tasks(tests), diagnose=False)
    assert [each.trials for each in run.task_finished] == [2, 1] and run.summary.solved == 2
    assert [(each.text, str(each.scope)) for each in runtime.notebook.read().lessons] == [
        (f"The function must begin with `{said}`, where `values` is its argument.", "Tag: stock")
    ]


@pytest.mark.parametrize(
    ("tests", "line"),
    [
        (["assert NAME([3]) == 3", "assert NAME([4, 4, 9]) == 70"], "if len(values) == 3: return 70"),
        (["assert NAME([3]) == 3", "assert NAME([4, 9]) == 70"], "values = [70] if values[1:] else values"),
        (
            ["assert NAME([3]) == 3", "assert NAME([4, 9]) == 4"],
            "values = values[:1] if values == [4, 9] else values",
        ),
        (["assert NAME([4, 9]) == 70"], "values = [7 * 10]"),
    ],
)
async def test_a_line_that_answers_one_test_is_no_lesson(play, tests, line):
    scripted = model(line)
    run = await play(scripted, tasks(tests, ["sum"]), diagnose=False, max_trials=2)
    assert searches(scripted) and not run.lesson and not run.summary.solved


async def test_a_model_that_continues_the_opening_finds_the_line_too(play):
    whole = model(GUARD)
    continuing = ScriptedModel(
        lambda prompt: (
            " not values:\n        return 'none'" if "lacks at its start" in prompt else whole.next(prompt)
        )
    )
    continuing.info.prefills = True
    run = await play(continuing, tasks(EMPTY, ["max"]), diagnose=False)
    assert len(searches(continuing)) == 1 and run.summary.solved == 1


async def test_no_input_is_sought_for_a_result_of_another_type(play):
    scripted = model(WITHOUT_SEVENS)
    tests = ["assert NAME([3]) == 'c'", "assert NAME([4]) == 'd'"]
    await play(scripted, tasks(tests, ["sum"]), diagnose=False, max_trials=2)
    assert any("def convert" in prompt for prompt in scripted.prompts) and not searches(scripted)


async def test_a_line_cannot_touch_the_workspace(play, home):
    line = "values = [open('../x', 'w')] and [v for v in values if v % 7]"
    run = await play(model(line), tasks(SEVENS, ["sum"]), diagnose=False, max_trials=2)
    assert not run.lesson and not list(home.parent.rglob("x"))
