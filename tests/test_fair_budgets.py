"""No arm of a comparison is shown as unsolved for want of a trial that the others had."""

import pytest
from fakes import Script, ScriptedModel, code

pytestmark = pytest.mark.slow

CUBE = 'id = "cube"\nprompt = """def cube(n):\n    \'Return n cubed. {}\'"""\n'.format("Be exact. " * 40)
RIGHT, WRONG = code("def cube(n): return n**3"), code("def cube(n): return n")


@pytest.fixture
def compare(cli, server, home):
    def run(task, model, *words):
        (home / "one.toml").write_text(task)
        server.script = Script(model)
        done = cli("compare", "one.toml", "--model", "ollama:mock", "--json", *words)
        return {each["arm"]: each for each in done.json if each["event"] == "arm"}

    return run


@pytest.mark.parametrize("own_test", ["assert cube(3) == 27", "assert cube(3) == 9"], ids=["sound", "wrong"])
@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("hidden_tests", ()),
        ("tests", ("--signal", "self")),
        ("tests", ("--signal", "self", "--max-tokens", 900)),
    ],
)
def test_the_same_right_reply_solves_it_in_every_arm(compare, key, words, own_test):
    def model(prompt):
        return code(own_test) if "unit tests" in prompt else RIGHT

    arms = compare(f'{CUBE}{key} = "assert cube(2) == 8"', model, "--strategy", "feedback,paper", *words)
    assert [(arm["solved"], arm["by_trial"][0]) for arm in arms.values()] == [(1, 1)] * 3


def test_a_judge_is_heard_in_every_arm(compare):
    task = f'prompt = "{"Write a line about rain. " * 30}"\nrubric = "It names rain."'
    arms = compare(
        task, lambda prompt: "Verdict: PASS" if "rubric" in prompt else "Rain.", "--strategy", "feedback"
    )
    assert [arm["solved"] for arm in arms.values()] == [1, 1]


@pytest.mark.parametrize(("max_trials", "solved"), [(1, 0), (2, 1)])
def test_retry_has_the_trials_that_the_others_were_allowed(compare, server, home, max_trials, solved):
    def model(prompt):
        is_sampled = server.seen[-1][2]["options"]["temperature"]
        return RIGHT if is_sampled or "Use a power." in prompt else WRONG

    (home / "notebook.md").write_text("## Task: cube\n- Use a power.\n")
    arms = compare(
        f'{CUBE}tests = "assert cube(2) == 8"', model, "--strategy", "auto", "--max-trials", max_trials
    )
    assert (arms["auto"]["solved"], arms["retry"]["solved"]) == (1, solved)


@pytest.mark.parametrize("budget", [450, 700, 950, 1200])
async def test_reflect_only_begins_no_attempt_that_the_budget_would_cut(play, budget):
    model = ScriptedModel(lambda prompt: RIGHT + " Done." * 60)
    run = await play(
        model,
        f'{CUBE}tests = "assert cube(2) == 8"',
        strategy="reflect-only",
        max_tokens=budget,
        max_trials=9,
    )
    assert run.summary.solved and run.task_finished[0].tokens <= budget
