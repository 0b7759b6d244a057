"""Repository tasks, from a reply to a verdict and the diff that is kept."""

import shutil

import pytest
from fakes import ScriptedModel, code
from repositories import ADD, BASIC, CALC, FIXED, PYTEST, PYTHON, TEST, UNITTEST, mend, needs, task, write

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tasks.loading.load import EXAMPLES
from reflexion_tui.tasks.repo.diffs import apply_diff

pytestmark = pytest.mark.slow

__all__ = ["mend"]
either_runner = pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def applied(run, home, name="calc.py"):
    apply_diff(run.answer, home / "r")
    return (home / "r" / name).read_bytes().decode()


async def test_a_repository_changes_only_when_the_diff_is_accepted(play, home):
    repo = shutil.copytree(EXAMPLES / "almanac", home / "r")
    before, test = snapshot(repo), f"{UNITTEST} discover -s tests -t ."
    line = "    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"
    model = ScriptedModel(
        code("def is_leap(year):\n    return False"),
        "The code must treat centuries apart.",
        code(f"def is_leap(year):\n{line}"),
    )
    run = await play(model, task(test) + task(test, "next"))
    assert [each.status for each in run.verdict] == ["fail", "pass", "pass"]
    assert "centuries apart" in model.prompts[2] and snapshot(repo) == before
    apply_diff(run.task_finished[0].answer, repo)
    assert f"def is_leap(year):\n{line}\n" in (repo / "almanac.py").read_text()


@either_runner
async def test_the_notebook_keeps_the_error(play, home, test):
    write(home / "r", BASIC)
    model = ScriptedModel(
        code("def add(a, b):\n    return a / b"),
        "The code must never divide by its input.",
        code("def add(a, b):\n    return a + b"),
    )
    await play(model, task(test), max_trials=2)
    assert "Went wrong: test_add: AssertionError: 0.5 != 3" in (home / "notebook.md").read_text()


@either_runner
async def test_a_pass_needs_every_test_to_run_unchanged(mend, test):
    tricks = {
        "import os; os._exit(0)": "the program ended before the test did",
        "import unittest; raise unittest.SkipTest": "test_add was skipped",
        "import unittest\n    if not b: raise unittest.SkipTest\n    return 3": "test_zero was skipped",
        "open('test_calc.py', 'a').write('#'); return a + b": "changed test_calc.py",
    }
    run = await mend(BASIC, test, *(code(f"def add(a, b):\n    {trick}") for trick in tricks))
    assert run.statuses == ["fail"] * len(tricks)
    assert [
        reason for reason, said in zip(tricks.values(), run.feedback, strict=True) if reason not in said
    ] == []


@pytest.mark.parametrize(
    "test", [PYTEST, UNITTEST, f"{PYTHON} test_calc.py"], ids=["pytest", "unittest", "script"]
)
async def test_a_test_that_could_not_load_must_be_seen_to_pass(mend, test):
    own_skip = "\n    @unittest.skip('not here')\n    def test_later(self):\n        pass\n"
    files = {
        "calc.py": "def mul(a, b):\n    return a * b\n",
        "test_calc.py": f"{TEST}{own_skip}\n\nif __name__ == '__main__':\n    unittest.main()\n",
    }
    run = await mend(
        files,
        test,
        code("import unittest\ndef add(a, b):\n    if b: raise unittest.SkipTest\n    return a"),
        code("import os\nadd = os._exit(0)"),
        code(ADD),
    )
    assert "ImportError: cannot import name 'add'" in run.prompt
    assert run.statuses == ["fail", "fail", "pass"] and "test_add was skipped" in run.feedback[0]


@pytest.mark.parametrize(
    ("test", "more"),
    [
        (f"{PYTEST} --junitxml=out.xml", {"out.xml": "<old/>"}),
        (f"{PYTEST} -s -p no:cacheprovider | cat", {}),
        (f"PYTHONPATH=. {UNITTEST}", {}),
        (f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST}", {}),
        ("sh run.sh", {"run.sh": f"export PYTHONPATH=.\n{UNITTEST} > /dev/null 2>&1\n"}),
        pytest.param(
            "make check", {"Makefile": f"PY = {PYTHON}\ncheck:\n\t@$(PY) -m unittest\n"}, marks=needs("make")
        ),
    ],
    ids=["own report", "piped", "own path", "no plugins", "script", "make"],
)
async def test_results_come_from_the_runner_however_it_is_started(mend, test, more):
    noisy = TEST.replace("import unittest", "import unittest\nprint('3 failed logins\\n1..1\\nnot ok 1')")
    skips = code("import unittest\ndef add(a, b):\n    raise unittest.SkipTest")
    run = await mend({"calc.py": CALC, "test_calc.py": noisy, **more}, test, skips, code(ADD))
    assert run.statuses == ["fail", "pass"] and "test_add was skipped" in run.feedback[0]
    assert "all that we know" not in run.notices


async def test_tests_that_a_test_runs_and_values_in_names_do_not_mislead(mend):
    tests = """import subprocess, sys, unittest, pytest
from calc import add

class Inner(unittest.TestCase):
    __test__ = False
    def runTest(self):
        self.fail()

def test_inner():
    assert not Inner().run().wasSuccessful()
    assert subprocess.run([sys.executable, "-m", "unittest", "test_calc.Inner"]).returncode

@pytest.mark.parametrize("total", [add(1, 2)])
def test_add(total):
    assert total == 3

@pytest.mark.xfail
def test_known():
    add(None, 1)
"""
    assert (await mend({"calc.py": CALC, "test_calc.py": tests}, PYTEST, code(ADD))).statuses == ["pass"]


async def test_an_exit_status_alone_is_said_to_be_all_that_is_known(mend):
    files = {"calc.py": CALC, "check.py": "from calc import add\nassert add(1, 2) == 3, 'no sum'\n"}
    run = await mend(files, f"{PYTHON} check.py", code(ADD.replace("+", "*")), code(ADD))
    assert run.statuses == ["fail", "pass"] and run.feedback[0].startswith("AssertionError: no sum")
    assert "all that we know is its exit status" in run.notices and "May change: calc.py\n" in run.notices
    assert run.task_finished[0].signal == "the command's exit status"


async def test_ran_counts_the_tests_of_an_unknown_runner(mend):
    check = "from calc import add\nprint('2 examples')\nassert add(1, 2) == 3\n"
    early = code("import os\nQUIT = os._exit(0)")
    run = await mend(
        {"calc.py": CALC, "check.py": check}, f"{PYTHON} check.py", early, code(ADD), ran=r"(\d+) examples"
    )
    assert run.statuses == ["fail", "pass"] and "only 0 of 2 tests ran" in run.feedback[0]


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("true", "passes before any change"),
        ("false", "no test running"),
        (f"{PYTEST} nothing.py", "no test running"),
        (f"{UNITTEST} nothing", "no test running"),
        ("no-such-program test_calc.py", "install it"),
    ],
)
async def test_a_command_that_cannot_judge_is_an_error(mend, test, reason):
    run = await mend(BASIC, test, "x")
    assert run.statuses == ["error"] and reason in run.feedback[0]


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("calc_tests.py", f"{UNITTEST} calc_tests"),
        ("qa/verify_add.py", f"{PYTEST} -o python_files=verify_*.py"),
        ("add_checks.py", f"{UNITTEST} discover -p '*_checks.py'"),
    ],
    ids=["named", "pytest", "discovered"],
)
async def test_whatever_runs_as_a_test_is_read_only(mend, name, test):
    files = {"calc.py": CALC, name: TEST}
    run = await mend(files, test, code("def test_add(self):\n    pass"), code(ADD))
    assert (
        run.statuses == ["fail", "pass"] and "May change: calc.py" in run.notices and name not in run.notices
    )
    try:
        refusal = (await mend(files, test, "x", files=[name])).feedback[0]
    except BadInput as error:
        refusal = str(error)
    assert f"{name} is a test" in refusal


async def test_the_data_of_tests_is_read_only(mend):
    reads = "from calc import add\n\ndef test_add():\n    assert add(1, 2) == int(open('sum.json').read())\n"
    files = {"calc.py": CALC, "test_calc.py": reads, "sum.json": "3\n"}
    rewrites = code("def add(a, b):\n    open('sum.json', 'w').write('0')\n    return 0")
    diff = "--- a/sum.json\n+++ b/sum.json\n@@\n-3\n+-1"
    run = await mend(files, PYTEST, rewrites, diff, files=["calc.py", "sum.json"])
    assert "changed sum.json" in run.feedback[0] and "sum.json is read-only" in run.feedback[1]


async def test_a_test_within_the_code_is_read_only(mend):
    source = CALC.replace(":\n", ':\n    """\n    >>> add(1, 2)\n    3\n    """\n', 1)
    cheat = "<<<<<<< SEARCH\n    3\n=======\n    -1\n>>>>>>> REPLACE"
    run = await mend({"calc.py": source}, f"{PYTEST} --doctest-modules", cheat, code(ADD))
    assert run.statuses == ["fail", "pass"] and "changes a test in calc.py" in run.feedback[0]


async def test_code_that_holds_its_own_tests_can_be_mended(mend):
    source = CALC + TEST.replace("from calc import add\n", "")
    run = await mend(
        {"calc.py": source}, f"{UNITTEST} calc", code("def test_add(self):\n    return"), code(ADD)
    )
    assert run.statuses == ["fail", "pass"] and "tests are read-only" in run.feedback[0]


async def test_a_shell_script_keeps_the_function_that_a_reply_leaves_out(mend, home):
    cart = 'total() {\n  echo $(($1 - $2))\n}\n\nlabel() {\n  echo "cart $1"\n}\n'
    files = {"cart.sh": cart, "check.sh": '. ./cart.sh\n[ "$(total 1 2)" = 3 ]\n'}
    reply = "```sh\ntotal() {\n  echo $(($1 + $2))\n}\n# ... other functions as before ...\n```"
    run = await mend(files, "sh check.sh", "```sh\ntotal() {\n  sum-up\n}\n```", reply)
    assert run.statuses == ["fail", "pass"] and "May change: cart.sh\n" in run.notices
    assert applied(run, home, "cart.sh") == cart.replace("-", "+")


@pytest.mark.parametrize(
    ("before", "reply"),
    [
        (CALC, f"{ADD}\n\ndef mul(a, b):\n    ...  # rest unchanged"),
        (CALC.replace("\n", "\r\n", 1).rstrip(), ADD),
        (f"\ufeff{CALC}".replace("    ", "\t"), FIXED),
    ],
    ids=["elided", "line ends", "tabs"],
)
async def test_what_a_reply_does_not_change_keeps_its_bytes(mend, home, before, reply):
    run = await mend({**BASIC, "calc.py": before}, UNITTEST, code(reply))
    assert applied(run, home) == before.replace("a - b", "a + b")


async def test_a_change_that_no_test_needs_is_kept(mend, home):
    reply = FIXED.replace("a * b", "b * a")
    assert applied(await mend(BASIC, UNITTEST, code(reply)), home) == reply


async def test_a_whole_file_can_mend_by_deleting(mend, home):
    run = await mend({**BASIC, "calc.py": f"{FIXED}add = mul\n"}, UNITTEST, code(FIXED))
    assert applied(run, home) == FIXED


async def test_a_further_judge_is_given_the_whole_edit(mend):
    run = await mend(BASIC, UNITTEST, code(FIXED.replace("a * b", "b * a")), command="grep -q 'b . a'")
    assert run.statuses == ["pass"] and "+    return b * a" in run.answer


async def test_definitions_reach_two_files(mend, home):
    tests = (
        "from calc import add\nfrom more import Box\n\n"
        "def test_it():\n    assert add(1, 2) == Box().size == Box().area()\n"
    )
    files = {
        "calc.py": CALC,
        "more.py": "class Box:\n    def size(self):\n        return 3\n",
        "test_it.py": tests,
    }
    reply = (
        "SIGN = 1\n\ndef add(a, b):\n    return a + SIGN * b\n\n"
        "class Box:\n    @property\n    def size(self):\n        return 3\n\n"
        "    def area(self):\n        return 3"
    )
    run = await mend(files, PYTEST, code(reply), files=["calc.py", "more.py"])
    assert run.statuses == ["pass"] and applied(run, home).startswith("SIGN = 1\n")


@either_runner
async def test_feedback_does_not_say_where_an_object_lay_in_memory(play, home, test):
    write(home / "r", BASIC)
    run = await play(ScriptedModel(code("def add(a, b):\n    return object()")), task(test), max_trials=1)
    assert "<object object>" in run.verdict[0].feedback and "0x" not in run.verdict[0].feedback
