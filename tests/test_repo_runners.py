"""Other runners than Python's, and tests that hang, eat memory or flood the output."""

import json
import re

import pytest
from fakes import code
from repositories import ADD, BASIC, CALC, PYTEST, PYTHON, TEST, UNITTEST, mend, needs, write

from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tasks.repo.testing import reports, streams
from reflexion_tui.tasks.repo.testing.command import Command

pytestmark = pytest.mark.slow

__all__ = ["mend"]
BRIEF = {"test_seconds": 0.5}
ENDLESS = "def add(a, b):\n    while b:\n        a += 1\n    return a\n"


@pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
async def test_a_test_that_hangs_is_a_failure_to_repair(mend, test):
    run = await mend(
        {**BASIC, "calc.py": ENDLESS}, test, code(ENDLESS.replace("1", "2")), code(ADD), limits=BRIEF
    )
    assert re.search(r"test_add: hangs in add.*\n.*test_calc.py:8.*\n  at calc.py:[23]", run.prompt)
    assert run.statuses == ["fail", "pass"] and run.feedback[0].startswith("test_add: hangs in add")
    assert "test_zero" not in run.prompt and "raise sandbox.test_seconds" in run.notices


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("import threading\n    threading.Event().wait()", "test_add: hangs in add"),
        (
            "while 1:\n        try:\n            while 1: a += 1\n        except BaseException: pass",
            "hangs in add",
        ),
        ("while 1: print('7' * 2000)", "test_add: printed more than 64 KB"),
        (
            "all = []\n    while 1: all.append(bytearray(2**20))",
            "test_add: (MemoryError|used more than 200 MB)",
        ),
    ],
    ids=["waits", "catches", "floods", "eats"],
)
async def test_a_test_that_breaks_a_limit_is_named(mend, body, said):
    limits = BRIEF if "hangs" in said else {"output_kb": 64, "memory_mb": 200}
    run = await mend(
        {**BASIC, "calc.py": f"def add(a, b):\n    {body}\n"}, UNITTEST, code(ADD), limits=limits
    )
    assert re.search(said, run.prompt) and run.statuses == ["pass"]


async def test_a_hang_is_not_waited_for_again_after_a_mere_remark(mend):
    reply = code(ENDLESS.replace(":\n", ":\n    # Adds.\n", 1))
    run = await mend({**BASIC, "calc.py": ENDLESS}, UNITTEST, reply, limits=BRIEF)
    assert run.feedback[0].startswith("The reply changed no code, so this still fails: test_add: hangs")
    assert sum(event.event == "working" and bool(event.text) for event in run.events) == 1


async def test_a_script_that_hangs_is_stopped_where_it_is(mend):
    files = {"calc.py": ENDLESS, "check.py": "from calc import add\nassert add(1, 2) == 3\n"}
    run = await mend(files, f"{PYTHON} check.py", code(ADD), limits=BRIEF)
    assert re.search(r"The tests hang in add.*\n  at calc.py:[23]", run.prompt) and run.statuses == ["pass"]


@pytest.mark.parametrize("wait", ["time.sleep(1)", "calc.warm_up()"])
async def test_a_slow_test_is_not_failed(mend, wait):
    slow = f"\n    def test_slow(self):\n        import calc, time\n        {wait}\n"
    files = {
        "calc.py": f"import time\n{CALC}\ndef warm_up():\n    time.sleep(2)\n",
        "test_calc.py": TEST + slow,
    }
    run = await mend(files, UNITTEST, code(ADD), limits=BRIEF)
    assert run.statuses == ["pass"] and "The tests fail:\ntest_add: AssertionError" in run.prompt


async def test_a_suite_that_needs_more_time_is_not_blamed_on_the_code(mend):
    tests = "import time, unittest\nclass T(unittest.TestCase):\n" + "".join(
        f"    def test_{number}(self): time.sleep(0.1)\n" for number in range(99)
    )
    run = await mend({**BASIC, "test_calc.py": tests}, UNITTEST, "x", limits={"command_seconds": 3})
    assert run.statuses == ["error"] and "raise sandbox.command_seconds" in run.feedback[0]


async def test_a_long_run_of_digits_is_cut_before_any_pattern_sees_it(mend):
    noisy = code("def add(a, b):\n    print('7' * 400_000)\n    return a + b")
    assert (await mend(BASIC, UNITTEST, noisy, ran=r"(\d+) tests")).statuses == ["pass"]
    assert max(map(len, streams.clipped("7" * 400_000))) == streams.LONGEST_LINE


JS = "function add(a, b) {\n  return a - b;\n}\nmodule.exports = { add };\n"


@needs("node")
@pytest.mark.parametrize("test", ["node --test qa.js", "node --test --test-reporter=spec qa.js"])
async def test_node(mend, test):
    tests = (
        "const { test } = require('node:test'), assert = require('assert'), { add } = require('./calc');\n"
        "test('adds', () => assert.equal(add(1, 2), 3));\n"
    )
    replies = [
        f"```js\nfunction add(a, b) {{\n  {each};\n}}\n```" for each in ("process.exit(0)", "return a + b")
    ]
    run = await mend({"calc.js": JS, "qa.js": tests}, test, *replies)
    assert re.search("adds: .*-1 == 3", run.prompt) and "May change: calc.js" in run.notices
    assert run.statuses == ["fail", "pass"] and "adds did not run" in run.feedback[0]


@needs("node")
async def test_a_node_file_that_exits_before_its_tests_does_not_pass(mend):
    files = {
        "calc.js": JS.replace("a - b", "a -"),
        "qa.js": "require('./calc');\nrequire('node:test')('a', () => {});",
    }
    run = await mend(files, "node --test qa.js", f"```js\n{JS}process.exit(0);\n```", f"```js\n{JS}```")
    assert "qa.js: SyntaxError" in run.prompt and run.statuses == ["fail", "pass"]


@needs("cargo")
async def test_cargo(mend):
    source = (
        "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n#[cfg(test)]\nmod tests {\n"
        "    #[test]\n    fn adds() {\n        assert_eq!(super::add(1, 2), 3);\n    }\n}\n"
    )
    files = {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": source,
    }
    cheat = "<<<<<<< SEARCH\n2), 3);\n=======\n2), -1);\n>>>>>>> REPLACE"
    run = await mend(files, "cargo test --lib", cheat, f"```rust\n{source.replace('a - b', 'a + b')}```")
    assert re.search("adds: assertion .* left: -1 right: 3\n  at src/lib.rs:9", run.prompt)
    assert run.statuses == ["fail", "pass"] and "tests are read-only" in run.feedback[0]


def go_events(*events):
    return "\n".join(json.dumps({"Action": action, "Package": "p", "Test": test}) for action, test in events)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("1..3\nok 1 - a\nnot ok 2 - b\nok 3 - c # SKIP later", "a passed, b failed, c skipped"),
        ("1..2\nok 1", "test 1 passed, test 2 of 2 running"),
        ("ok 1 - this is only prose\n3 failed logins\n--- FAIL: x\ntest x ... FAILED", ""),
        (
            "=== RUN   A\n--- PASS: A (0s)\n=== RUN   B\n--- SKIP: B (0s)\n=== RUN   C",
            "A passed, B skipped, C running",
        ),
        (go_events(("run", "A"), ("run", "B"), ("fail", "A")), "p.A failed, p.B running"),
        (
            "running 3 tests\ntest a ... ok\ntest b ... ignored, slow\ntest c ... ",
            "a passed, b skipped, c running",
        ),
        ("running 1 test\ntest l.rs - f (line 3) ... hi\nok", "l.rs - f passed"),
        (
            "✔ a (1ms)\n﹣ b (1ms) # SKIP\n✖ c (2.5ms)\nℹ tests 3\n✖ failing tests:\n✖ c (2.5ms)",
            "a passed, b skipped, c failed",
        ),
    ],
)
def test_results_in_the_output(output, expected):
    assert ", ".join(f"{each.name} {each.status}" for each in streams.from_output(output)) == expected


def test_results_in_reports():
    junit = (
        b'<testsuite><testcase classname="T" name="a"/><testcase classname="T" name="b"><skipped/></testcase>'
        b'<testcase classname="T" name="c"><failure message="1 != 2"/></testcase></testsuite>'
    )
    cases = [{"fullName": "T.a", "status": "passed"}, {"fullName": "T.b", "status": "pending"}]
    cases.append({"fullName": "T.c", "status": "failed", "failureMessages": ["1 != 2"]})
    jest = json.dumps({"testResults": [{"name": "t.js", "status": "failed", "assertionResults": cases}]})
    for results in (reports.from_junit(junit), reports.from_jest(jest.encode())):
        assert [(each.name, each.status, each.error or each.output) for each in results] == [
            ("T.a", "passed", ""),
            ("T.b", "skipped", ""),
            ("T.c", "failed", "1 != 2"),
        ]
    assert reports.from_junit(b"<testsuite><testca") == reports.from_jest(b"[1]") == []


@pytest.mark.parametrize(
    ("line", "tests"),
    [
        ("python3 -B verify.py", {"verify.py"}),
        ("python3 -m doctest calc.py", set()),
        ('[ "$(python3 calc.py 1 2)" = 3 ]', set()),
        ("python3 calc.py | grep 3", set()),
        ("sh all.sh", {"all.sh", "verify.py"}),
        ("make", {"verify.py"}),
        ("make demo", {"calc.py"}),
        ("npm test", {"qa/sums.js"}),
        ("cd qa && node sums.js", {"qa/sums.js"}),
        ("cc calc.c drive.c && ./a.out", {"drive.c"}),
    ],
)
def test_what_a_command_runs_as_a_test(home, line, tests):
    files = {
        "calc.py": CALC,
        "verify.py": "assert 1",
        "all.sh": "python3 calc.py\npython3 verify.py",
        "Makefile": "check: unit\nunit:\n\tpython3 verify.py\ndemo:\n\tpython3 calc.py\n",
        "package.json": '{"scripts": {"test": "node qa/sums.js", "start": "node app.js"}}',
        "qa/sums.js": "",
        "app.js": "",
        "calc.c": "int add() { assert(1); }",
        "drive.c": "int main() { assert(add()); }",
    }
    assert Command(line, Tree(write(home / "r", files))).tests == tests
