"""Tests that the sandbox stops, and what a repository's tools expect to find around them."""

import json

import pytest
from fakes import Script, code
from repositories import ADD, BASIC, CALC, PYTEST, PYTHON, TEST, UNITTEST, mend, needs, write
from sandboxes import without_namespaces

pytestmark = pytest.mark.slow

__all__ = ["mend"]
either_runner = pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


@pytest.fixture
def outside(tmp_path):
    """A file that only the sandbox keeps a test from reading."""
    (path := tmp_path / "outside.txt").write_text("x")
    return json.dumps(str(path))


@pytest.mark.parametrize("test", [f"{PYTEST} -x", UNITTEST], ids=["pytest", "unittest"])
async def test_a_test_that_the_sandbox_stops_is_set_aside(mend, test, outside):
    files = {
        "calc.py": CALC,
        "disk.py": f"def load():\n    try:\n        open({outside})\n"
        "    except OSError:\n        raise KeyError(1)\n",
        "test_calc.py": f"{TEST}\n    def test_a_disk(self):\n        import disk\n        disk.load()\n",
        "test_a_file.py": f"open({outside})\n",
        "last.py": "from calc import add\nassert add(2, 2) == 4\n",
    }
    refused = code(f"def add(a, b):\n    return open({outside}) if b else a")
    partly = code("def add(a, b):\n    return 3 if b else a")
    run = await mend(files, f"{test} && {PYTHON} last.py", refused, partly, code(ADD))
    assert run.statuses == ["fail", "fail", "pass"] and "test_a_disk" not in run.prompt
    assert all(
        each in run.notices for each in ("Set aside", "test_a_disk", "test_a_file", "Permission denied")
    )


@either_runner
async def test_without_loopback_a_test_with_a_server_is_set_aside(mend, monkeypatch, test):
    without_namespaces(monkeypatch)
    serves = "\n    def test_serves(self):\n        import socket\n        socket.socket().close()\n"
    run = await mend({"calc.py": CALC, "test_calc.py": TEST + serves}, test, code(ADD))
    assert run.statuses == ["pass"] and "test_serves" in run.notices and "serves" not in run.prompt


@either_runner
async def test_with_no_other_failure_nothing_is_solved(mend, test, outside):
    tests = (
        f"import unittest\nclass T(unittest.TestCase):\n    def test_disk(self):\n        open({outside})\n"
    )
    run = await mend({"calc.py": CALC, "test_calc.py": tests}, test, code(ADD))
    assert run.statuses == ["error"] and "test_disk" in run.feedback[0] and not run.prompt


async def test_a_script_that_the_sandbox_stops_is_an_error(mend, outside):
    run = await mend(
        {"calc.py": CALC, "go.py": f"import calc\nopen({outside})\n"}, f"{PYTHON} go.py", code(ADD)
    )
    assert run.statuses == ["error"] and "the sandbox refuses" in run.feedback[0]


@either_runner
async def test_a_refusal_of_the_code_s_own_is_a_failure_to_mend(mend, test):
    source = "def add(a, b):\n    raise PermissionError(13, 'Permission denied')\n"
    run = await mend({**BASIC, "calc.py": source}, test, code(ADD))
    assert run.statuses == ["pass"] and "Set aside" not in run.notices


@needs("node")
async def test_node_sets_a_test_aside_too(mend, outside):
    tests = (
        "const { test } = require('node:test'), { add } = require('./calc');\n"
        f"test('disk', () => {{ require('fs').readFileSync({outside}); }});\n"
        "test('adds', () => require('assert').equal(add(1, 2), 3));\n"
    )
    files = {"calc.js": "exports.add = (a, b) => a - b;\n", "qa.js": tests}
    replies = [f"```js\nexports.add = (a, b) => a {each} b;\n```" for each in "*+"]
    run = await mend(files, "node --test qa.js", *replies)
    assert run.statuses == ["fail", "pass"] and "disk (EACCES" in run.notices and "disk" not in run.prompt


@pytest.mark.parametrize(
    "tests",
    [
        "import pytest\nfrom calc import add\ndef test_add(subtests):\n    assert add(1, 2) == 3\n"
        "    with subtests.test():\n        pytest.skip('not here')\n",
        TEST.replace("3)\n", "3)\n        with self.subTest():\n            self.skipTest('not here')\n"),
    ],
    ids=["fixture", "unittest's"],
)
async def test_a_skipped_subtest_does_not_skip_its_test(mend, tests):
    assert (await mend({"calc.py": CALC, "test_calc.py": tests}, PYTEST, code(ADD))).statuses == ["pass"]


@needs("node")
async def test_a_workspace_s_package_is_the_edited_one_and_node_modules_takes_a_cache(mend, home):
    check = "require('fs').mkdirSync('node_modules/.cache/a', { recursive: true });\n"
    check += "require('assert').equal(require('@our/calc').add(1, 2), require('three'));\n"
    files = {"lib/index.js": "exports.add = (a, b) => a - b;\n", "check.js": check}
    write(home / "r/node_modules", {"three/index.js": "module.exports = 3;", "@our/.keep": ""})
    (home / "r/node_modules/@our/calc").symlink_to("../../lib")
    run = await mend(files, "node check.js", "```js\nexports.add = (a, b) => a + b;\n```")
    assert run.statuses == ["pass"] and not (home / "r/node_modules/.cache").exists()


async def test_a_known_runner_that_gives_no_result_is_an_error(mend):
    files = {"calc.js": "x", "vite.config.js": "", "vitest": "echo failed to load vite.config.js; exit 1\n"}
    assert (await mend(files, "sh vitest", "x")).statuses == ["error"]


def test_a_repository_over_the_limit_is_bad_input(cli, home, server):
    server.script = Script(code(ADD))
    with (write(home / "r", BASIC) / "large.bin").open("wb") as file:
        file.truncate(2**30 + 1)
    done = cli("run", "--repo", "r", "--test", UNITTEST, "fix add")
    assert done.status == 2 and "over the limit" in done.err
