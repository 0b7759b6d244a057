"""Questions, games and open tasks."""

import json
import shutil

import pytest
from fakes import EXAMPLES, Script, ScriptedModel, code, refused

FARM = 'game = "farm"\n'


def acts(*actions):
    return ScriptedModel(*(f"Thought: Hmm.\nAction: {action}" for action in actions))


def plays(*actions):
    """It has no plan, so that each action is its own choice."""
    replies = Script(*(f"Thought: Hmm.\nAction: {action}" for action in actions))
    return ScriptedModel(lambda prompt: replies.next(prompt) if "\nPlan:" in prompt else "Plan:")


@pytest.mark.parametrize(
    ("keys", "reply", "passed"),
    [
        ('answer = "The Old Quay"', "It says so.\n**Answer:** old quay.", True),
        ('answer = "Old Quay"', "Answer: Old Quay or Pier 4", False),
        ('answer = ["a", "b"]', "So the answer is B.", True),
        ('answer = "a"', "Answer: the", False),
        ('answer = "Old Quay"\nmatch = "f1"', "Answer: Old Quay road", True),
        ('answer = "1,200"', "3 * 400 = 1200\nAnswer: $1,200.00 in all", True),
        ("answer = 12", "Answer: -12", False),
        ('answer = "2,5"', "\\boxed{2.5}", True),
        ('answer = "5 mW"', "Answer: 5 MW", False),
        ('answer = "7 MB"', "Answer: 7 Mb", False),
        ('answer = "7 MB"', "Answer: 7 mb", True),
        ('answer = "5 mL"', "Answer: 5 ml", True),
        ('answer = "01234"', "Answer: 1234", False),
        ('answer = "01234"', "Answer: It is 01234.", True),
        ('answer = "2024-03-01"\nmatch = "f1"', "Answer: 2024-01-03", False),
        ("answer = 0", "I cannot say.", False),
    ],
)
async def test_answers_are_matched(play, keys, reply, passed):
    assert (await play(ScriptedModel(reply), f'prompt = "?"\n{keys}', max_trials=1)).summary.solved == passed


@pytest.mark.parametrize(("mode", "sees"), [("cot", True), ("closed", False)])
async def test_context_is_shown_by_mode(play, mode, sees):
    await play(model := ScriptedModel("x"), 'prompt = "?"\nanswer = "x"\ncontext = "BACKGROUND"', mode=mode)
    assert ("BACKGROUND" in model.prompts[0]) == sees


async def test_react_searches_looks_up_and_uses_a_tool(play, home):
    shutil.copytree(EXAMPLES / "island", home / "island")
    task = (
        'prompt = "?"\nanswer = "green"\ndocuments = "island"\n[tools.shout]\n'
        "command = 'echo \"$1\" | tr a-z A-Z'"
    )
    model = acts(
        "Fly[up]",
        "Search[lighthouse]",
        "lookup[cliff]",
        "Shout[a; echo $(id)]",
        "Finish[Green]\nObservation: x",
    )
    run = await play(model, task)
    seen = [each.step.observation for each in run.step]
    assert "Search[…]" in seen[0] and "Skarn" in seen[1] and seen[2].startswith("(1 of 1) Its lighthouse")
    assert seen[3] == "A; ECHO $(ID)" and run.summary.solved == 1
    assert model.prompts[-1].startswith(model.prompts[-2]), "each step extends the last, so it is cached"


async def test_markers_reach_no_prompt_and_no_lesson(play, home):
    records = [
        {
            "task_id": "h",
            "prompt": "def f():\n    'Do.'",
            "entry_point": "f",
            "canonical_solution": "    return 'MARK'",
            "test": "def check(c):\n    assert c() == 'MARK'",
        },
        {
            "task_id": 1,
            "text": "Do.",
            "code": "def f():\n    return 'MARK'",
            "test_list": ["assert f() == 'MARK'"],
        },
        {"prompt": "def f():", "tests": ["assert f() == 'MARK'"], "hidden_tests": ["assert f() == 'MARK'"]},
        {"question": "?", "answer": "As MARK shows,\n#### MARK"},
    ]
    for strategy in ("auto", "paper"):
        model = ScriptedModel(
            lambda prompt: (
                "assert f() == 2"
                if "unit tests" in prompt
                else "Use a heap."
                if "attempt:" in prompt
                else code("def f(): return 1")
            )
        )
        run = await play(
            model, "\n".join(map(json.dumps, records)), "set.jsonl", signal="self", strategy=strategy
        )
        assert len(run.verdict) == 16
        assert "MARK" not in "".join(model.prompts) + (home / "notebook.md").read_text() + str(run.events)


async def test_a_game_is_won_by_its_flag_alone(play):
    assert (await play(plays("Take Lamp.", "go to cellar", "take cheese"), FARM)).summary.solved == 1
    lost = await play(plays("go to cellar"), FARM, max_trials=1)
    assert lost.verdict[0].status == "fail" and "pitch dark" in lost.verdict[0].feedback


async def test_an_invalid_action_gets_the_valid_ones_and_repeats_end_the_trial(play):
    run = await play(model := plays("dance"), FARM, max_trials=1)
    assert "take lamp" in run.step[0].step.observation and "take lamp" in model.requests[1].constraint.actions
    assert len(run.step) == 4 and "repeated 4 times" in run.verdict[0].feedback


@pytest.mark.parametrize(("keys", "steps"), [("", 30), ("max_steps = 5", 5)])
async def test_a_trial_runs_out_of_steps(play, keys, steps):
    assert len((await play(plays(*"ab" * 20), FARM + keys, max_trials=1)).step) == steps


async def test_the_number_puzzle_is_graded(play):
    run = await play(plays("2 + 3", "5 + 4", "3*4", "12+2"), 'game = "target"', strategy="retry")
    assert [round(each.score, 2) for each in run.verdict] == [0.64, 1]


async def test_a_users_classes_need_consent(play, runtime, home):
    source = (
        "open('ran', 'w')\nclass Door:\n    def reset(self): return 'A door.'\n    def step(self, a): "
        "return {'text': 'Hm.', 'reward': 0.7}\n"
    )
    (home / "door_game.py").write_text(
        source + "class Judge:\n    def __call__(self, answer): return answer == 'push', 'Push.'"
    )
    task = 'game = "door_game.Door"\nthreshold = 0.5\nevaluator = "door_game.Judge"'
    with refused("--trust"):
        await play(plays("push"), task)
    assert not (home / "ran").exists()
    runtime.consent.trusting = True
    assert [each.status for each in (await play(plays("pull", "push"), task, strategy="retry")).verdict] == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(
    ("keys", "status", "score"),
    [
        ("command = 'grep -q hello'", "pass", 1),
        ("command = 'grep bye answer.txt'", "fail", 0),
        ("command = 'sh check.sh'", "fail", 0.5),
        ("command = 'sh check.sh'\nthreshold = 0.5", "pass", 0.5),
        ('command = \'echo "{\\"score\\": NaN}"\'', "error", 0),
        ("command = 'no-such-program'", "error", 0),
        ("command = 'cat ../secret'", "fail", 0),
        ("operator = true", "error", 0),
    ],
)
async def test_open_tasks(play, home, keys, status, score):
    (home / "check.sh").write_text("""echo '{"score": 0.5, "feedback": "Halfway."}'""")
    (home.parent / "secret").write_text("x")
    verdict = (await play(ScriptedModel("hello"), f'prompt = "Greet."\n{keys}', max_trials=1)).verdict[0]
    assert (verdict.status, verdict.score) == (status, score)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Verdict: PASS. Kind.", "pass"),
        ("**FAIL**: does not pass", "fail"),
        ("Lovely.", "error"),
        ("Verdict: PASS or FAIL", "error"),
    ],
)
async def test_another_model_judges_after_the_command(play, runtime, reply, status):
    runtime.models.loaded["judge"] = judge = ScriptedModel(reply)
    task = 'prompt = "Greet."\nrubric = "Kind."\ncommand = "grep -q hello"'
    run = await play(ScriptedModel("bye", "hello"), task, judge_model="judge", strategy="retry", max_trials=2)
    assert (len(judge.prompts), run.verdict[1].status, run.verdict[1].opinion) == (
        1,
        status,
        status != "error",
    )


async def test_a_reader_that_repeats_itself_is_made_to_answer(play):
    model = ScriptedModel(" Hmm.\nAction: Search[Oyle]", " Hmm.\nAction: Search[Oyle]", "red]")
    model.info.prefills = True
    run = await play(model, 'prompt = "?"\nanswer = "red"\npages.Oyle = "It is red."', max_trials=1)
    assert model.requests[-1].prefill.endswith("Finish[") and run.summary.solved == 1


@pytest.mark.parametrize(
    ("keys", "reply", "status"),
    [
        ("command = 'grep -q Dear'", "Dear Ann, we are sorry to", 1),
        ("answer = 12", "Answer: 12", 1),
        ("answer = 12", "Answer: 12\n\nTo see why, note", 0),
        ("tests = ['assert f(1) == 1']", "```python\ndef f(x):\n    if x: return 1", 1),
        ("tests = ['assert f(1) == 1']", "```python\ndef f(x): return x\n```\nThis works because", 0),
    ],
)
def test_an_answer_that_was_cut_off_is_not_solved(cli, server, home, keys, reply, status):
    (home / "cut.toml").write_text(f'prompt = "Write f."\n{keys}')
    server.script = Script({"text": reply, "cut_short": True})
    done = cli("run", "cut.toml", "--model", "ollama:mock", "--max-trials", 1)
    assert done.status == status


@pytest.mark.parametrize("call", ["Sql: delete from ord", "Sql\nAction Input: delete from ord"])
def test_a_call_that_was_cut_off_is_not_made(cli, server, home, call):
    (home / "cut.toml").write_text('prompt = "?"\nanswer = 1\ntools.sql.command = "echo ran"')
    cut = {"text": f"Thought: So.\nAction: {call}", "cut_short": True}
    server.script = Script(lambda prompt: "Action: Finish[1]" if "delete" in prompt else cut)
    assert cli("run", "cut.toml", "--model", "ollama:mock").status == 0
    assert "The call was not made" in server.script.prompts[-1]


async def test_an_answer_that_a_data_frame_left_empty_is_refused(play):
    with refused("missing answer"):
        await play(ScriptedModel("nan"), '{"question": "?", "answer": NaN}', "set.jsonl")
