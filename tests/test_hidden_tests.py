"""What hidden tests refute is not kept, and they steer neither a retry nor the arms of a comparison."""

import pytest
from fakes import Script, ScriptedModel, code
from test_loop import lessons

SQUARE = "The function must square the number."
OTHER = "The function must raise the number to a power."
FARE = """
id = "fare"
tags = "trips"
prompt = "def fare(n):\\n    'Return the fare.'"
tests = ["assert fare(2) == 4"]
hidden_tests = ["assert fare(3) == 6"]
"""


def squaring(prompt):
    if "A failed attempt" in prompt:
        return SQUARE
    if "Complete this function" not in prompt:
        return ""
    name = "toll" if prompt.rfind("def toll") > prompt.rfind("def fare") else "fare"
    return code(f"def {name}(n): return {'n * n' if SQUARE in prompt else 'n - 9'}")


@pytest.mark.parametrize("strategy", ["auto", "reflexion"])
@pytest.mark.parametrize("tasks", [FARE, FARE.replace("tags", "#")], ids=["tagged", "untagged"])
async def test_a_refuted_pass_leaves_nothing(play, runtime, home, strategy, tasks):
    (home / "notebook.md").write_text("# Mine\n")
    models = [ScriptedModel(squaring) for _ in range(2)]
    for model in models:
        run = await play(model, tasks, strategy=strategy, diagnose=False)
        [task] = run.task_finished
        assert (task.solved, task.kept_passed, task.trials) == (False, True, 2)
        assert (home / "notebook.md").read_text() == "# Mine\n" and not runtime.ledger().evidence()
    assert models[0].prompts == models[1].prompts, "a later run is not steered either"


async def test_a_pass_that_hidden_tests_confirm_is_kept(play, runtime, home):
    await play(ScriptedModel(squaring), FARE.replace("== 6", "== 9"), diagnose=False)
    assert lessons(runtime) == [("Tag: trips", SQUARE)] and "n * n" in (home / "notebook.md").read_text()


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize("note", ["", "  - From: toll, trial 1\n"], ids=["yours", "learned"])
async def test_a_refuted_pass_is_no_evidence_for_an_older_lesson(play, runtime, home, note, learn):
    (home / "notebook.md").write_text(f"## Tag: trips\n- {SQUARE}\n{note}")
    await play(ScriptedModel(squaring), FARE, learn=learn)
    [record] = runtime.ledger().evidence().values()
    assert (record.uses, record.passes) == (1, 0) and lessons(runtime) == [("Tag: trips", SQUARE)]


async def test_a_refuted_pass_is_no_pass_at_the_first_try(play, launch, home):
    (home / "notebook.md").write_text(f"## Tag: trips\n- {SQUARE}\n")
    assert (await play(ScriptedModel(squaring), FARE)).verdict[0].status == "pass"
    async with launch() as ui:
        await ui.until("trips ✗ 0 of 1")


async def test_the_real_tests_refute_what_the_prompts_examples_passed(play, runtime):
    tasks = FARE.replace("'Return the fare.'", "'''\\n    >>> fare(2)\\n    4\\n    '''")
    run = await play(ScriptedModel(squaring), tasks, strategy="reflexion", signal="examples")
    assert run.summary.false_passes == 1 and not lessons(runtime)


def test_an_arm_learns_as_if_there_were_no_hidden_tests(cli, server, home):
    (home / "fares.toml").write_text(f"[[task]]{FARE}[[task]]{FARE.replace('fare', 'toll')}")
    server.script = Script(squaring)
    done = cli("compare", "fares.toml", "--strategy", "reflexion", "--model", "ollama:mock", "--json")
    finished = [each for each in done.json if each["event"] == "task_finished" and each["arm"] == "reflexion"]
    assert [(each["trials"], each["solved"]) for each in finished] == [(2, False), (1, False)]


async def test_a_deleted_solution_is_not_kept_again(play, home):
    tasks, path = FARE.replace("== 6", "== 9"), home / "notebook.md"
    await play(ScriptedModel(squaring), tasks, diagnose=False)
    path.write_text("# Mine\n")
    run = await play(
        ScriptedModel(lambda prompt: squaring(prompt.replace(OTHER, SQUARE)).replace(SQUARE, OTHER)),
        tasks,
        diagnose=False,
    )
    assert run.task_finished[0].trials == 2 and run.summary.solved and "n * n" not in path.read_text()
