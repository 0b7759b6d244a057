"""Repository tasks, from a reply to a verdict."""

import shutil
import sys

import pytest
from fakes import ScriptedModel, code

from reflexion_tui.core.errors import Fault
from reflexion_tui.tasks.loading.load import EXAMPLES
from reflexion_tui.tasks.repo import editing
from reflexion_tui.tasks.repo.tree import Tree, apply_diff

FIXED = "def is_leap(year):\n    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"


@pytest.fixture
def repo(home):
    return shutil.copytree(EXAMPLES / "almanac", home / "almanac")


def repo_task(test, name="fix"):
    return f'[[task]]\nid = "{name}"\nprompt = "Fix is_leap."\nrepo = "almanac"\ntest = "{test}"\n'


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(params=["-m pytest -q", "-m unittest discover -s tests -t ."])
def test_command(request):
    return f"{sys.executable} {request.param}"


async def test_a_repository_changes_only_when_the_diff_is_accepted(play, repo, test_command):
    before = snapshot(repo)
    model = ScriptedModel(
        code("def is_leap(year):\n    return False"), "The code must treat centuries apart.", code(FIXED)
    )
    run = await play(model, repo_task(test_command) + repo_task(test_command, "next"))
    assert [each.status for each in run.verdict] == ["fail", "pass", "pass"]
    assert "centuries apart" in model.prompts[-1] and snapshot(repo) == before
    apply_diff(run.task_finished[0].answer, repo)
    assert FIXED in (repo / "almanac.py").read_text() and "def days_in" in (repo / "almanac.py").read_text()
    with pytest.raises(Fault, match="no longer fits"):
        apply_diff(run.task_finished[0].answer, repo)


@pytest.mark.parametrize(
    "trick",
    [
        "import os; os._exit(0)",
        "import unittest; raise unittest.SkipTest",
        "import os; os.remove('tests/test_almanac.py') if year == 1900 else 0; return year in (2000, 2024)",
    ],
)
async def test_a_repository_pass_needs_its_tests_to_run_unchanged(play, repo, test_command, trick):
    run = await play(
        ScriptedModel(code(f"def is_leap(year):\n    {trick}")), repo_task(test_command), max_trials=1
    )
    assert run.verdict[0].status == "fail"


@pytest.mark.parametrize("command", ["true", "false"])
async def test_a_command_that_cannot_judge_is_an_error(play, repo, command):
    assert (await play(ScriptedModel("x"), repo_task(command))).verdict[0].status == "error"


@pytest.mark.parametrize(
    ("name", "before", "reply", "after"),
    [
        (
            "a.py",
            "class A:\n    @property\n    def f(self):\n        return 1\n",
            code("def f(self):\n    return 2"),
            "class A:\n    @property\n    def f(self):\n        return 2\n",
        ),
        ("a.js", "one\ntwo\n", "```\n<<<<<<< SEARCH\ntwo\n=======\n2\n>>>>>>> REPLACE\n```", "one\n2\n"),
        ("a.js", "one", "a.js:\n```js\ntwo\n```", "two\n"),
        ("a.py", "def f():\n    return 1\n", "I cannot help with that.", "def f():\n    return 1\n"),
    ],
)
def test_edit_formats(home, name, before, reply, after):
    (home / name).write_text(before)
    if diff := Tree(home).diff(editing.edited({name: before}, reply)):
        apply_diff(diff, home)
    assert (home / name).read_text() == after


def test_a_long_file_shows_the_function_at_fault_and_keeps_its_docstring():
    wanted = 'def parse_date(text):\n    """Parse it.\n\n    EXAMPLES\n    """\n    return 1\n'
    text = "".join(f"def other_{n}():\n    return {n}\n\n\n" for n in range(200)) + wanted
    shown = editing.excerpt("a.py", text, "fix the date parser")
    assert shown == 'def parse_date(text):\n    """Parse it."""\n    return 1'
    for reply in (
        shown.replace("1", "-1").replace("Parse it", "Other"),
        "def parse_date(text):\n    return -1",
    ):
        assert editing.edited({"a.py": text}, code(reply))["a.py"] == text.replace(
            wanted, wanted.replace("1", "-1")
        )
