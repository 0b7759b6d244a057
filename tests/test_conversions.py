"""Lessons that are found as code, and the teacher."""

import re

import pytest
from fakes import Script, ScriptedModel, code

from reflexion_tui.tasks.code.remedies.conversions import expression_in

OCTAL = "The function must first compute `result` as described, then `return oct(result)`."


def tasks(*factors, tag="modes"):
    return "".join(
        f'[[task]]\nid = "times{n}"\nkind = "code"\ntags = ["{tag or n}"]\n'
        f"prompt = \"def times{n}(x):\\n    'Return x times {n}.'\"\n"
        f"tests = {[f'assert times{n}({x}) == {oct(n * x)!r}' for x in (9, 20, 33)]}\n"
        for n in factors
    )


def model(*candidates):
    """It follows a lesson that holds code, and finds no rule in words."""
    offers = Script(*candidates)

    def reply(prompt):
        if "def convert" in prompt:
            return code(f"def convert(result):\n    return {offers.next(prompt)}")
        if "A failed attempt" in prompt:
            return "The function must be correct."
        factor = re.findall(r"def times(\d+)", prompt)[-1]
        lesson = re.search(r"`(return .*)`", prompt)
        last_line = lesson[1] if lesson else "return result"
        return code(f"def times{factor}(x):\n    result = x * {factor}\n    {last_line}")

    return ScriptedModel(reply)


def searches(scripted):
    return [prompt for prompt in scripted.prompts if "def convert" in prompt]


async def test_the_sandbox_chooses_the_lesson_before_a_trial_is_spent(play, runtime):
    run = await play(model("hex(result)", "1 / 0 + result", "oct(result)"), tasks(2, 3))
    assert [each.trials for each in run.task_finished] == [2, 1] and run.summary.solved == 2
    assert [(each.text, str(each.scope)) for each in runtime.notebook.read().lessons] == [
        (OCTAL, "Tag: modes")
    ]


@pytest.mark.parametrize(
    "lookup",
    [
        "{18: '0o22', 40: '0o50', 66: '0o102'}[result]",
        "'0o22' if result < 20 else '0o50' if result < 50 else '0o102'",
    ],
)
async def test_a_table_of_the_tests_is_no_conversion(play, lookup):
    run = await play(model(lookup), tasks(2))
    assert not run.lesson and not run.summary.solved


async def test_a_model_that_continues_the_opening_finds_the_conversion_too(play):
    whole = model("oct(result)")
    continuing = ScriptedModel(
        lambda prompt: " oct(result)" if "def convert" in prompt else whole.next(prompt)
    )
    continuing.info.prefills = True
    run = await play(continuing, tasks(2))
    assert [each.text for each in run.lesson] == [OCTAL] and run.summary.solved == 1


async def test_a_candidate_cannot_touch_the_workspace(play, home):
    run = await play(model(f"open({str(home / 'x')!r}, 'w') and oct(result)"), tasks(2), max_trials=2)
    assert not (home / "x").exists() and not run.lesson


async def test_a_sibling_is_shown_the_failures_that_are_still_unexplained(play):
    scripted = model("result")
    await play(scripted, tasks(2, 3), max_trials=2)
    assert "convert(27)" in searches(scripted)[-1] and "convert(18)" in searches(scripted)[-1]


async def test_a_small_budget_is_not_spent_on_a_search(play):
    scripted = model("oct(result)")
    await play(scripted, tasks(2), max_tokens=1000)
    assert scripted.prompts and not searches(scripted)


async def test_the_diagnosis_can_be_turned_off(play):
    for diagnose in (True, False):
        run = await play(ScriptedModel(code("def oldest(ages):\n    return max(ages)")), diagnose=diagnose)
        assert bool(run.verdict[0].rules) == ("What differs" in run.verdict[0].feedback) == diagnose


@pytest.mark.parametrize(
    ("reply", "expression"),
    [
        ("```python\ndef convert(result):\n    return result[:3]  # the first three\n```", "result[:3]"),
        ("return(result, 1)", "(result, 1)"),
        ("return 5", ""),
        ("return f'{result", ""),
        ("I cannot tell.", ""),
    ],
)
def test_an_expression_is_read_from_a_reply(reply, expression):
    assert expression_in(reply) == expression


async def test_without_a_teacher_nothing_counts_as_taught(play):
    summary = (await play(model("oct(result)"), tasks(2, 3))).summary
    assert (summary.solved, summary.teacher_tasks, summary.teacher_tokens, summary.taught) == (2, 0, 0, 0)


@pytest.mark.parametrize("strategy", ["auto", "reflexion", "paper"])
async def test_the_teacher_does_all_the_reflecting_and_its_tokens_are_counted(play, runtime, strategy):
    teacher = runtime.models.loaded["teacher"] = model("oct(result)")
    run = await play(model("oct(result)"), tasks(2), reflector_model="teacher", strategy=strategy)
    spent = [each.prompt_tokens + each.reply_tokens for each in run.reply if each.role == "reflector"]
    assert len(teacher.prompts) == len(spent) and run.summary.teacher_tokens == sum(spent) > 0


async def test_the_teacher_is_called_once_and_its_lesson_then_works_alone(play, runtime):
    teacher = runtime.models.loaded["teacher"] = model("oct(result)")
    run = await play(model("result"), tasks(2, 3), reflector_model="teacher")
    summary, tokens = run.summary, [each.teacher_tokens for each in run.task_finished]
    assert (summary.solved, summary.teacher_tasks, summary.taught, len(teacher.prompts)) == (2, 1, 2, 1)
    assert tokens == [summary.teacher_tokens, 0] and 0 < summary.teacher_tokens < summary.tokens
    alone = await play(model("result"), tasks(5), max_trials=1, learn=False)
    assert alone.summary.solved == 1
