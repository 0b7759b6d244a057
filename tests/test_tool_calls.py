"""What a model gives a tool reaches it as written, and the model sees what the tool gave."""

import hashlib
import json
import re

import pytest
from fakes import ScriptedModel

FINISH = "Thought: Done.\nAction: Finish[2]"
ARGUMENTS = [
    "select count(*) from ord where cust='Acme'",
    '"Acme" or "Zenith"',
    "'quoted'",
    "select *\n  from ord\n\n where cust = 'A  B'",
    "select [name]\nfrom [order lines]",
    "select ']'\nfrom t where a like '[%'",
    "select a,\nObservations\nfrom t",
    "select `a` from t where b > 2 *",
    'print({"a": [1, 2]}["a"][0])',
    "if x:\n\tfinish(3)",
    "[^]]+",
    r"\[",
    "a]b",
    "it's O'Brien's",
    "1. ",
    "cat >> notes.md <<END\n```\nEND",
    "a\u00a0b $HOME `id` \\n",
    " or ".join(f"id = {number}" for number in range(500)),
    "",
]


def task(command):
    return f'prompt = "How many?"\nanswer = "2"\n[tools.sql]\ncommand = {json.dumps(command)}'


async def observed(play, command, *actions):
    steps = [f"Thought: Let me see.\n{action}" for action in actions]
    run = await play(ScriptedModel(*steps, FINISH, context=32_000), task(command), max_trials=1)
    return [each.step.observation for each in run.step[:-1]], run


async def assert_arrives(play, action, argument):
    seen, run = await observed(play, 'md5sum; printf %s "$1" | md5sum', action)
    assert seen[0].split() == [hashlib.md5(argument.encode()).hexdigest(), "-"] * 2
    assert run.summary.solved == 1


@pytest.mark.parametrize("argument", ARGUMENTS, ids=lambda text: text[:20])
async def test_an_argument_arrives_unchanged(play, argument):
    await assert_arrives(play, f"Action: Sql[{argument}]", argument)


@pytest.mark.parametrize(
    "form",
    [
        "Action: `Sql[@]`",
        "**Action:** **Sql[@]**",
        "Action:\n```\nSql[@]\n```",
        "Action: Sql(@)",
        "Action: Sql: @",
        "Action:\n```\nSql: @\n```",
        "Action:\n```\nSql: @\n```\nThat counts them.",
        "Action: Sql\nAction Input: @",
        "Action: Sql\nAction Input:\n```sql\n@\n```",
        "Action: Sql[@] to see [all] of them.\nThat's it.",
        "Action: Sql[@]\nAction: Finish[3]",
        "Action: Sql[@]\nObservation 1: [3]",
        "Sql[@]",
    ],
)
async def test_every_way_of_writing_a_call_keeps_its_argument(play, form):
    query = "select count(*)\nfrom ord where cust='Acme'"
    await assert_arrives(play, form.replace("@", query), query)


async def test_half_a_call_is_not_made(play):
    seen, _ = await observed(play, "echo ran", "Action: Sql[delete from [ord]\nwhere")
    assert "closing bracket" in seen[0]


async def test_only_the_same_call_is_a_repeat(play):
    seen, _ = await observed(play, "echo 2", "Action: Sql[a]", "Action: Sql[b]", "Action: Sql[a]")
    assert seen[:2] == ["2", "2"] and seen[2].startswith("2\n") and "Finish[" in seen[2]


@pytest.mark.parametrize("command", ['sh -c "$1"', "sh", 'eval "$1" 2>&1', 'bash -c "$1"', "env $1"])
@pytest.mark.parametrize(("typed", "told"), [("lss -l", "lss"), ("./lss", "lss"), ("./", "denied|directory")])
async def test_a_mistyped_command_is_an_observation(play, command, typed, told):
    seen, run = await observed(play, command, f"Action: Sql[{typed}]")
    assert re.search(told, seen[0]) and run.summary.solved == 1


async def test_a_tool_that_is_not_installed_is_an_error(play):
    _, run = await observed(play, "no-such-program -l", "Action: Sql[1]")
    assert run.verdict[0].status == "error" and "install it" in run.verdict[0].feedback


async def test_a_tool_finds_a_file_with_a_space_in_its_name(play, home):
    (home / "my rows.txt").write_text("two rows")
    assert (await observed(play, "cat 'my rows.txt'", "Action: Sql[]"))[0] == ["two rows"]


async def test_a_result_is_whole_or_says_what_it_lacks(play):
    seen, _ = await observed(play, 'seq "$1"', "Action: Sql[500]", "Action: Sql[5000]")
    assert seen[0].split() == [str(number) for number in range(1, 501)]
    assert "5,000 lines" in seen[1] and "left out" in seen[1]


async def test_a_failure_is_told_even_after_some_output(play):
    seen, _ = await observed(play, "echo 2; exit 3", "Action: Sql[]")
    assert seen == ["2\nIt failed with status 3."]


async def test_a_mistyped_command_may_be_a_word_of_the_tools_own(play):
    seen, _ = await observed(play, 'mkdir rows; eval "$1"', "Action: Sql[rows]")
    assert "rows: not found" in seen[0]


@pytest.mark.parametrize("command", ["python3 tool.py", "sh tools/ask.sh", "./tool"])
async def test_a_tool_whose_script_is_missing_is_an_error(play, command):
    _, run = await observed(play, command, "Action: Sql[1]")
    assert run.verdict[0].status == "error" and "correct the command" in run.verdict[0].feedback


async def test_a_result_keeps_its_layout(play):
    assert (await observed(play, "cat", "Action: Sql[  a\n    b]"))[0] == ["  a\n    b"]


async def test_a_shell_can_start_python_for_the_model(play):
    assert (await observed(play, 'sh -c "$1"', "Action: Sql[python3 -c 'print(1 + 1)']"))[0] == ["2"]


@pytest.mark.parametrize("keys", ['tools.sql.command = "cat"', 'mode = "react"'])
async def test_a_task_without_documents_is_offered_no_search(play, keys):
    model = ScriptedModel("Thought: Let me see.\nAction: Fly[up]", FINISH)
    await play(model, f'prompt = "How many?"\nanswer = 2\ncontext = "Table ord has cust."\n{keys}')
    assert not re.search("Search|Lookup|Norland", model.prompts[-1])
    assert "Table ord has cust." in model.prompts[0] and "not an action" in model.prompts[-1]


async def test_tools_share_their_files_within_a_trial_and_no_further(play, home):
    (home / "list.txt").write_text("old\n")
    tools = "tools.Add.command = 'echo \"$1\" >> list.txt'\ntools.shell.command = 'cat list.txt'"
    actions = ["Add[a]", "Add[b]", "Shell[]", "Finish[1]", "Shell[]", "Finish[2]"]
    model = ScriptedModel(*(f"Thought: So.\nAction: {action}" for action in actions))
    run = await play(model, f'prompt = "How many?"\nanswer = 2\n{tools}', strategy="retry")
    assert [each.step.observation for each in run.step if "Shell" in each.step.action] == ["old\na\nb", "old"]
    assert (home / "list.txt").read_text() == "old\n"


async def test_a_warning_is_shown_beside_the_result(play):
    assert (await observed(play, "echo 2; echo rounded >&2", "Action: Sql[]"))[0] == ["2\nrounded"]
