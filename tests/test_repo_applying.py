"""Accepting diffs, and waiting for tests, at the command line and in the app."""

import re

import pytest
from fakes import Script, code
from repositories import ADD, BASIC, CALC, FIXED, PYTHON, TEST, UNITTEST, task, write

from reflexion_tui.core.errors import Fault
from reflexion_tui.tasks.repo.diffs import apply_diff, diff_of, is_applied

pytestmark = pytest.mark.slow

NAMES = ("one", "two", "three")


@pytest.fixture
def three(home, server):
    for name in NAMES:
        write(home / name, BASIC)
    (home / "tasks.toml").write_text("".join(task(UNITTEST, name, repo=name) for name in NAMES))
    server.script = Script(code(ADD))
    return lambda: [name for name in NAMES if (home / name / "calc.py").read_text() == FIXED]


def test_diffs_are_applied_task_by_task(cli, home, three):
    assert cli("run", "tasks.toml").status == 0 and three() == []
    unknown = cli("runs", "apply", "one", "thre")
    assert unknown.status == 2 and "'thre'; did you mean 'three'" in unknown.err and three() == []
    assert cli("runs", "apply", "one").status == 0 and three() == ["one"]
    (home / "two/calc.py").write_text(mine := CALC.replace("a - b", "sum((a, b))"))
    rest = cli("runs", "apply", 1)
    assert rest.status == 3 and three() == ["one", "three"] and (home / "two/calc.py").read_text() == mine
    assert "one: already applied" in rest.err and "two: the diff no longer fits calc.py" in rest.err
    assert cli("runs", "apply", 1, "one", "three").status == 0


def test_a_named_task_without_a_diff_holds_up_no_other(cli, server, three):
    server.script = Script("No.", code(ADD))
    assert cli("run", "tasks.toml", "--max-trials", 1).status == 1
    done = cli("runs", "apply", "one", "two")
    assert done.status == 2 and "no passing diff for one" in done.err and three() == ["two"]


def test_a_run_applies_what_fits_and_says_what_does_not(cli, home, server, three):
    (home / "tasks.toml").write_text(
        "".join(
            task(UNITTEST, name, repo=repo) for name, repo in zip("abc", ("one", "one", "two"), strict=True)
        )
    )
    server.script = Script(code(ADD), code(ADD.replace("a + b", "b + a")), code(ADD))
    done = cli("run", "tasks.toml", "--apply")
    assert done.status == 3 and "not applied: b;" in done.err and three() == ["one", "two"]


def test_diffs_of_neighbouring_lines_both_fit(home):
    before = CALC.replace("\n\n\n", "\n\n")
    write(home, {"calc.py": before})
    fixes = (before.replace("a - b", "a + b"), before.replace("a * b", "b * a"))
    diffs = [diff_of(home, {"calc.py": before}, {"calc.py": fix}) for fix in fixes]
    for diff in diffs:
        apply_diff(diff, home)
    assert (home / "calc.py").read_text() == fixes[0].replace("a * b", "b * a")
    assert all(is_applied(diff, home) for diff in diffs)


def test_a_diff_that_fits_one_file_of_two_writes_neither(home):
    diff = diff_of(home, {"a.py": CALC, "b.py": CALC}, {"a.py": FIXED, "b.py": FIXED})
    write(home, {"a.py": CALC, "b.py": "other\n"})
    with pytest.raises(Fault, match=r"no longer fits b\.py"):
        apply_diff(diff, home)
    assert (home / "a.py").read_text() == CALC


def test_the_lessons_of_a_repository_can_be_measured(cli, home, three):
    (home / "notebook.md").write_text("## Tag: one\n\n- Add both numbers.\n")
    done = cli("notebook", "measure", "tasks.toml", "--pairs", 1)
    assert done.status == 0 and "Add both numbers." in done.out


SLOW = {**BASIC, "test_calc.py": f"import time\ntime.sleep(1.5)\n{TEST}"}


def test_the_console_counts_the_seconds_of_the_tests(cli, home, server):
    server.script = Script(code(ADD))
    done = cli("run", "--repo", write(home / "r", SLOW), "--test", UNITTEST, "fix add")
    assert re.search(r"fix add: running your tests, \d+ s", done.err)
    assert "running your tests" not in cli("runs", "show").err


async def test_the_app_counts_them_too_and_applies_the_diff(launch, home):
    write(home / "r", SLOW)
    (home / "tasks.toml").write_text(task(UNITTEST))
    async with launch(code(FIXED)) as ui:
        await ui.press("r", then=lambda: re.search(r"running your tests, [1-9] s", ui.text))
        await ui.until("Solved 1 of 1")
        await ui.press("ctrl+s", then="Passing diff")
        await ui.press("a", then=lambda: (home / "r/calc.py").read_text() == FIXED)
        await ui.press("ctrl+s", then="Already applied")


CLASHING = {
    "calc.py": "from rates import RATE\n\ndef fare(n):\n    return n * RATE\n",
    "rates.py": "RATE = 1\n",
    "one.py": "from calc import fare\nassert fare(1) == 2\n",
    "two.py": "from rates import RATE\nassert RATE == 2\n",
}


@pytest.fixture
def clashing(home, server):
    write(home / "r", CLASHING)
    tasks = [
        task(f"{PYTHON} one.py", "a", files=["calc.py"]),
        task(f"{PYTHON} two.py", "b", files=["rates.py"]),
    ]
    write(home, {"tasks.toml": "".join(tasks), "a.toml": tasks[0], "b.toml": tasks[1]})
    server.script = Script(code("def fare(n):\n    return n * RATE * 2"), code("RATE = 2"))
    return lambda: [name for name, text in CLASHING.items() if (home / "r" / name).read_text() != text]


def test_of_two_repairs_that_clash_one_is_applied(cli, clashing):
    done = cli("run", "tasks.toml", "--apply")
    assert done.status == 3 and "clashes with the repair of a" in done.err and clashing() == ["calc.py"]
    assert cli("runs", "apply").status == 3 and clashing() == ["calc.py"]


def test_repairs_of_two_runs_clash_too(cli, clashing):
    assert cli("run", "a.toml").status == cli("run", "b.toml", "--apply").status == 0
    done = cli("runs", "apply", 1)
    assert done.status == 3 and "clashes" in done.err and clashing() == ["rates.py"]


def test_two_repairs_that_agree_are_both_applied(cli, home, clashing):
    write(home / "r", {"one.py": "from calc import fare\nassert fare(1) >= 2\n"})
    assert cli("run", "tasks.toml", "--apply").status == 0 and {"calc.py", "rates.py"} <= set(clashing())


async def test_the_app_refuses_a_repair_that_clashes(launch, runtime, home, clashing):
    async with launch(code("def fare(n):\n    return n * RATE * 2"), code("RATE = 2")) as ui:
        await ui.press("r", then="Solved 2 of 2")
        apply_diff(runtime.runs.finished(1)["a"].answer, home / "r")
        await ui.press("ctrl+s", then="Passing diff")
        await ui.press("a", then="clashes")
    assert clashing() == ["calc.py"]
