import json

import pytest
from fakes import ScriptedModel, code
from toolchains import succeeds

from reflexion_tui.core.trial import Check, Trajectory
from reflexion_tui.tasks.code.diagnosis import diagnoses
from reflexion_tui.tasks.code.own_tests import self_tests_file
from reflexion_tui.tasks.code.python_reply import extract
from reflexion_tui.tasks.code.python_source import Stub
from reflexion_tui.tasks.loading.load import load_tasks

STUB = Stub.of('from typing import List\n\ndef f(x: List[int]):\n    """Sum."""\n', "f")
DOUBLE = (
    "id = \"d\"\nprompt = \"def d(x):\\n    '''Double.\\n    >>> d(4)\\n    8\\n    '''\"\n"
    'hidden_tests = ["assert d(9) == 18"]\n'
)
RIGHT = code("def d(x): return x * 2")


@pytest.mark.parametrize(
    "reply",
    [
        "    return sum(x)",
        "return sum(x)",
        "def f(x):\n    return sum(x)\nThat is all, really.",
        "Here it is:\ndef f(x):\n    return sum(x)",
        "Use this: ```py\r\ndef f(x: List[int]):\r\n    return sum(x)\r\n```\r\nIt prints:\r\n```\r\n3\r\n"
        "```",
        "```python\ndef f(x):\n    return sum(x)\nprint(f(input()))\nassert f([]) == 1",
        "1. Step\n   ```python\n   def f(x):\n       return sum(x)\n   ```",
        "```python\ndef g(x): return sum(x)\n```\n```python\ndef f(x): return g(x)\n```\n```python\n"
        "f([1])\n```",
        "```python\nfrom __future__ import annotations\ndef f(x):\n    return reduce(operator.add, x)```",
    ],
)
def test_code_is_extracted_tolerantly(reply):
    exec(extract(reply, "f", STUB), names := {})
    assert names["f"]([1, 2]) == 3


@pytest.mark.parametrize(
    ("cases", "rule"),
    [
        ([([1], [1], {1})], "return a set, not a list"),
        ([(1, 3, "3"), (2, 4, "4")], "return a string, not an integer"),
        ([("", 0, None), ("ab", 2, 2)], "For an empty string the function must return None"),
        ([(-2, 4, "bad"), (2, 4, 4)], 'For a negative number the function must return "bad"'),
    ],
)
def test_what_differs_is_put_as_a_rule(cases, rule):
    checks = [
        Check(name="", passed=got == want, inputs=(repr(given),), got=repr(got), expected=repr(want))
        for given, got, want in cases
    ]
    assert rule in diagnoses(checks)[0]


@pytest.mark.parametrize(
    "cases",
    [
        [(3, 4), (5, 5)],
        [("ab", "AB"), ("c", "c")],
        [(True, False)],
        [(17, 40)],
        [(" ", "B")],
        [("ab", 1)],
        [(2.5, "2.50")],
    ],
)
def test_a_plain_bug_gets_no_rule(cases):
    checks = [
        Check(name="", passed=got == want, inputs=("7",), got=repr(got), expected=repr(want))
        for got, want in cases
    ]
    assert not diagnoses(checks)


@pytest.mark.parametrize(
    "test",
    [
        "try:\n    f(-2)\n    assert False\nexcept ValueError:\n    pass",
        "try:\n    f(-2)\nexcept ValueError:\n    pass\nelse:\n    raise AssertionError('no error')",
        "import pytest\nwith pytest.raises(ValueError):\n    f(-2)",
    ],
)
async def test_a_missing_exception_is_named(play, test):
    right = code("def f(x):\n    if x < 0: raise ValueError\n    return x")
    task = f"prompt = 'f'\ntests = ['''{test}''', 'assert f(2) == 2']"
    run = await play(ScriptedModel(code("def f(x): return x"), right), task, strategy="retry")
    assert run.summary.solved and run.verdict[0].feedback == (
        "f(-2) raised nothing; expected it to raise ValueError\n"
        "What differs: For a negative number the function must raise ValueError."
    )


@pytest.mark.parametrize(("failing", "shown"), [("1", ""), ("11", ""), ("12", "1"), ("1234", "12")])
async def test_one_failed_test_is_never_an_example(play, failing, shown):
    tests = [f"assert f({n}) == {n}{n}" for n in failing]
    task = f"prompt = 'f'\ntests = {json.dumps(tests)}"
    run = await play(ScriptedModel(code("def f(x): return 0")), task, max_trials=1)
    assert run.verdict[0].examples == tuple(f"f({n}) must return {n}{n}." for n in shown)


async def test_feedback_gives_call_got_expected_and_difference(play):
    run = await play(
        ScriptedModel(code("def f(x): return [x]")),
        'prompt = "f"\ntests = "assert (3,) == f(1 + 2)"',
        max_trials=1,
    )
    assert (
        run.verdict[0].feedback
        == "f(3) returned [3]; expected (3,)\nWhat differs: The function must return a tuple, not a list."
    )


async def test_self_written_tests_drive_retries_and_can_be_edited(play, runtime):
    written = "```\nassert d(1) == 2\nassert d(1 ==\nassert d(x) == 2\nassert True\n" + "".join(
        f"assert d({n}) == {2 * n}\n" for n in range(2, 9)
    )
    run = await play(ScriptedModel(written, RIGHT), DOUBLE)
    assert (len(run.verdict[0].checks), run.task_finished[0].signal, run.summary.solved) == (
        6,
        "self-written tests",
        1,
    )
    self_tests_file(runtime.workspace, load_tasks(["tasks.toml"])[0]).write_text("assert d(1) == 3\n")
    run = await play(ScriptedModel(RIGHT), max_trials=1)
    assert (run.verdict[0].status, run.summary.solved, run.summary.false_fails) == ("fail", 1, 1)


async def test_agreeing_candidates_discount_a_wrong_test(play):
    model = ScriptedModel("assert d(1) == 2\nassert d(2) == 5", RIGHT, code("def d(x): return x + x"))
    run = await play(model, DOUBLE, strategy="retry")
    assert [each.status for each in run.verdict] == ["fail", "pass"]


async def test_the_prompts_examples_can_be_the_signal(play):
    run = await play(ScriptedModel(code("def d(x): return 8")), DOUBLE, signal="examples")
    assert [each.name for each in run.verdict[0].checks] == ["d(4) == 8"]
    assert (run.task_finished[0].signal, run.summary.false_passes) == ("the prompt's examples", 1)


@pytest.mark.parametrize(
    ("place", "program", "right", "early_exit"),
    [
        (0, "rustc", "n * 3\n}", "std::process::exit(0)\n}"),
        (1, "node", "return n * 3;\n}", "process.exit(0);\n}"),
        (2, "c++", "return n * 3;\n}", "__builtin_exit(0);\n}"),
    ],
)
async def test_other_languages(runtime, place, program, right, early_exit):
    if not succeeds(program, "--version"):
        pytest.skip(f"{program} is not installed")
    evaluator = runtime.evaluators(load_tasks(["example:languages"]))[place]

    async def judge(reply):
        return await evaluator.evaluate(Trajectory(answer=evaluator.extract(reply)), None)

    assert (await judge(right)).feedback == ""
    assert (await judge(f"```\n{evaluator.task.prompt}{right}\n```")).passed
    assert "triple(2)" in (await judge(right.replace("3", "4"))).feedback
    assert "nonsense" in (await judge(right.replace("3", "nonsense"))).feedback
    assert [(await judge(reply)).status for reply in ("}", early_exit)] == ["fail", "fail"]


@pytest.mark.parametrize(("program", "status"), [("sh", "pass"), ("no-such-shell", "error")])
async def test_a_language_is_a_few_lines_of_settings(play, program, status):
    shell = {"file": "t.sh", "run": [program, "-e", "t.sh"], "mark": "echo {mark}", "install": "a shell"}
    task = """prompt = "Write two."\nlanguage = "shell"\ntests = ['test "$(two)" = 2']"""
    run = await play(ScriptedModel("```sh\ntwo() { echo 2; }\n```"), task, languages={"shell": shell})
    assert run.verdict[0].status == status
    assert status == "pass" or ("install a shell" in run.verdict[0].feedback and not run.lesson)


async def test_the_held_back_example_is_told_by_its_call(play):
    tests = '["assert f(1) == 7", "assert f(2) == 90", "assert 90 == f(2)"]'
    run = await play(ScriptedModel(code("def f(x): return x")), f'prompt = "def f(x):"\ntests = {tests}')
    assert run.verdict[0].examples == ("f(1) must return 7.",)


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("test", "meddling"),
    [
        ('test "$(two)" = 2', "set +e"),
        ('test "$(two)" = 2\ntrue', "set +e"),
        ('test "$(two)" = 2', "test() { :; }"),
        ("two | grep -q 2", "grep() { :; }"),
        ('! test "$(two)" != 2', ""),
        ('[ "$(two)" = 2 ] && [ 1 = 1 ]', ""),
        ('[ "$(two)" != 2 ] && exit 1', ""),
        ('test "$(two)" = 2', "trap 'exit 0' EXIT"),
    ],
)
async def test_a_shells_test_fails_whatever_the_code_has_set(play, shell, test, meddling):
    language = {"file": "t.sh", "run": [shell, "-e", "t.sh"], "mark": "echo {mark}"}
    task = f'prompt = "Write two."\nlanguage = "shell"\ntests = {json.dumps([test])}'
    replies = (f"```sh\n{meddling}\ntwo() {{ echo {number}; }}\n```" for number in (3, 2))
    run = await play(ScriptedModel(*replies), task, languages={"shell": language}, strategy="retry")
    assert [each.status for each in run.verdict] == ["fail", "pass"]
