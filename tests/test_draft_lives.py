"""What becomes of a draft: it leaves, stays with its task, or moves to a tag."""

import re
import sys

import pytest
from fakes import RULE, TASKS, Reviewer, ScriptedModel, code, learner
from test_drafts import ZERO, write_repository
from test_loop import HALF, RIGHT, WRONG, lessons

pytestmark = pytest.mark.slow

HEAP = "The function must use a heap."
OTHER = "The function must count from one."


def sent(run):
    return [[lesson.text for lesson in trial.lessons] for trial in run.trial_started]


async def test_a_failed_draft_leaves_the_notebook_as_it_was(play, home):
    (home / "notebook.md").write_text("# Mine\n")
    model = ScriptedModel(WRONG, HEAP, WRONG, OTHER, WRONG)
    run = await play(model, strategy="reflexion", max_trials=3, limit=1)
    assert sent(run) == [[], [HEAP], [OTHER]]
    assert (home / "notebook.md").read_text() == "# Mine\n"
    assert f"leaves the notebook: {HEAP}" in run.notice[0].text


async def test_a_failed_draft_is_not_sent_in_a_later_run(play):
    await play(ScriptedModel(WRONG, HEAP, WRONG), strategy="reflexion", max_trials=2, limit=1)
    run = await play(ScriptedModel(WRONG, HEAP, OTHER, WRONG), strategy="reflexion", max_trials=2, limit=1)
    assert sent(run) == [[], [OTHER]] and "failed before" in run.notice[0].text


async def test_another_task_may_learn_a_draft_that_failed(play, runtime):
    run = await play(ScriptedModel(HALF, RULE, HALF, learner), strategy="reflexion", max_trials=2)
    assert [each.solved for each in run.task_finished] == [False, True]
    assert lessons(runtime) == [("Tag: census", RULE)] and not runtime.notebook.overwritten()


@pytest.mark.parametrize(("last_reply", "kept"), [(RIGHT, {HEAP, OTHER}), (HALF, set())])
async def test_a_draft_that_gains_a_test_lasts_while_its_task_does(play, runtime, last_reply, kept):
    model = ScriptedModel(WRONG, HEAP, HALF, OTHER, last_reply)
    run = await play(model, strategy="reflexion", max_trials=3, limit=1)
    assert sent(run)[2] == [HEAP, OTHER]
    assert {text for _, text in lessons(runtime)} == kept


async def test_a_draft_that_the_operator_pins_meanwhile_stays(play, runtime, home):
    def pin_then_fail(_):
        path = home / "notebook.md"
        path.write_text(path.read_text().replace(HEAP, f"{HEAP} (pinned)"))
        return WRONG

    await play(ScriptedModel(WRONG, HEAP, pin_then_fail), strategy="reflexion", max_trials=2, limit=1)
    assert lessons(runtime) == [("Task: oldest", HEAP)]


async def test_a_rule_is_about_the_failure_that_no_draft_caused(play):
    model = ScriptedModel(HALF, HEAP, code("def oldest(ages): return 'heap'"), RULE, RIGHT)
    await play(model, strategy="reflexion", limit=1)
    assert "ValueError" in model.prompts[3] and "'heap'" not in model.prompts[3]


SLIPS = [code("def oldest(ages): return biggest(ages)"), code("def oldest(ages): return max(ages")]


@pytest.mark.parametrize("slip", SLIPS)
async def test_a_lesson_about_a_slip_is_used_but_never_saved(play, runtime, slip):
    run = await play(ScriptedModel(slip, OTHER, RIGHT), strategy="reflexion", limit=1)
    assert sent(run) == [[], [OTHER]] and run.summary.solved == 1
    assert not lessons(runtime) and not run.lesson[0].saved


@pytest.mark.parametrize("slip", SLIPS)
async def test_auto_only_resamples_after_a_slip(play, slip):
    run = await play(ScriptedModel(slip, RIGHT), limit=1)
    assert [each.role for each in run.reply] == ["actor", "actor"]


async def test_a_lesson_that_only_restates_its_task_stays_with_it(play, runtime):
    restated = "The function must return the highest of the ages."
    await play(ScriptedModel(WRONG, restated, RIGHT), strategy="reflexion", limit=1)
    assert lessons(runtime) == [("Task: oldest", restated)]


SUM = "The code must sum its arguments."


async def repair(play, name, extra=""):
    task = f'id = "{name}"\nprompt = "fix add"\nrepo = "r"\ntest = "{sys.executable} -m unittest"\n{extra}'
    right = code("def add(a, b): return a + b")
    model = ScriptedModel(lambda prompt: SUM if "A failed" in prompt else right if SUM in prompt else ZERO)
    assert (await play(model, task, strategy="reflexion")).summary.solved == 1


async def test_a_repositorys_own_tag_takes_only_what_a_second_task_confirms(play, runtime, home):
    write_repository(home)
    await repair(play, "one")
    await repair(play, "one")
    assert lessons(runtime) == [("Task: one", SUM)]
    await repair(play, "two")
    assert ("Tag: r", SUM) in lessons(runtime)


async def test_a_tag_that_the_operator_gave_a_repair_takes_its_lesson_at_once(play, runtime, home):
    write_repository(home)
    await repair(play, "one", 'tags = "sums"')
    assert lessons(runtime) == [("Tag: sums", SUM)]


@pytest.mark.parametrize(
    ("tasks", "scope"), [(TASKS, "Tag: census"), (TASKS.replace("tags", "#"), "Task: oldest")]
)
async def test_a_reworded_draft_is_the_operators_even_if_it_fails(play, runtime, tasks, scope):
    model = ScriptedModel(WRONG, HEAP, WRONG)
    run = await play(model, tasks, hooks=Reviewer(OTHER), strategy="reflexion", max_trials=2, limit=1)
    assert sent(run) == [[], [OTHER]] and run.lesson[0].scope == scope
    assert lessons(runtime) == [(scope, OTHER)] and not runtime.notebook.read().lessons[0].learned


FINISH = "The function must do the arithmetic."


def untagged(*tasks):
    return "".join(
        f'[[task]]\nid = "{name}"\nprompt = "def {name}(x):"\ntests = "assert {name}({given}) == {wanted}"\n'
        for name, given, wanted in tasks
    )


def finishing(stub):
    def reply(prompt):
        name = re.findall(r"def (\w+)", prompt)[-1]
        body = "return x + 1" if FINISH in prompt else stub
        return FINISH if "A failed attempt" in prompt else code(f"def {name}(x): {body}")

    return ScriptedModel(reply)


UNFINISHED = "return 'unfinished'"


@pytest.mark.parametrize("first", [["alpha"], ["alpha", "gamma"]], ids=["under its task", "under its file"])
@pytest.mark.parametrize(
    ("cured", "stub", "given", "is_offered"),
    [
        (UNFINISHED, UNFINISHED, 40, True),
        (UNFINISHED, UNFINISHED, 6, True),
        ("return x / 0", "return (x + x) / 0", 6, True),
        (UNFINISHED, "return x / 0", 40, False),
        ("return None", "return None", 6, False),
    ],
)
async def test_a_cure_is_offered_to_a_like_failure_in_another_file(
    play, first, cured, stub, given, is_offered
):
    await play(
        finishing(cured), untagged(*((name, 40, 41) for name in first)), "a.toml", strategy="reflexion"
    )
    run = await play(finishing(stub), untagged(("beta", given, given + 1)), "b.toml", strategy="reflexion")
    assert sent(run) == [[], [FINISH]] and all(each.role == "actor" for each in run.reply) == is_offered


async def test_a_lesson_under_the_operators_tag_is_not_offered_outside_it(play):
    await play(finishing(UNFINISHED), untagged(("alpha", 40, 41)) + 'tags = "a"', strategy="reflexion")
    run = await play(finishing(UNFINISHED), untagged(("beta", 40, 41)), "b.toml", strategy="reflexion")
    assert "reflector" in [each.role for each in run.reply]


async def test_a_draft_that_another_run_saved_first_still_moves_on_a_pass(play, runtime, home):
    def reply(prompt):
        if "A failed attempt" in prompt:
            (home / "notebook.md").write_text(f"## Task: alpha\n- {FINISH}\n  - From: alpha, trial 1\n")
        return finishing(UNFINISHED).next(prompt)

    await play(ScriptedModel(reply), untagged(("alpha", 40, 41)) + 'tags = "a"', strategy="reflexion")
    assert lessons(runtime) == [("Tag: a", FINISH)]
