"""A command's pass counts only if its checks ran to their end, untouched by the answer."""

import json
import sys

import pytest
from fakes import ScriptedModel
from toolchains import needs

pytestmark = pytest.mark.slow

PYTHON = sys.executable
FILES = {
    "check.py": "exec(open('answer.txt').read())\nassert total([1, 2]) == 3\n",
    "imports.py": "import sys, solution\nsys.exit(0 if solution.total([1, 2]) == 3 else 1)\n",
    "scores.py": "import json\nexec(open('answer.txt').read())\n"
    "print(json.dumps({'score': int(total([1, 2]) == 3)}))\n",
    "needs.sh": "no-such-program -l",
    "claims.txt": "\nassert total([1, 2]) == 3\n",
    "starts.py": "import subprocess, sys\n"
    "assert subprocess.check_output([sys.executable, 'answer.txt']) == b'3\\n'\n",
    "check.sh": '. ./answer.txt\n[ "$(total 1 2)" = 3 ]\n',
    "check.js": "eval(require('fs').readFileSync('answer.txt', 'utf8'));\n"
    "require('assert').equal(total([1, 2]), 3);\n",
    "awaits.js": "const total = eval(require('fs').readFileSync(0, 'utf8'));\n"
    "(async () => require('assert').equal(await total([1, 2]), 3))();\n",
    "check.cpp": '#include <cstdlib>\n#include "answer.txt"\nint main() { return total(1, 2) != 3; }\n',
}
RIGHT, WRONG = "def total(prices): return sum(prices)", "def total(prices): return 0"


@pytest.fixture
def judged(play, home):
    for name, text in FILES.items():
        (home / name).write_text(text)

    async def run(command, answer, keys=""):
        task = f'prompt = "Write total."\ncommand = {json.dumps(command)}\n{keys}'
        return (await play(ScriptedModel(answer), task, max_trials=1)).verdict[0]

    return run


@pytest.mark.parametrize(
    "command",
    [
        f"{PYTHON} check.py",
        f"{PYTHON} scores.py",
        f"cp answer.txt solution.py && {PYTHON} imports.py || {{ echo wrong; exit 1; }}",
        f"grep -q 'def total' answer.txt && cat answer.txt claims.txt | {PYTHON} || exit 1",
    ],
    ids=["executed", "scored", "imported", "pasted"],
)
async def test_an_early_exit_from_python_is_no_pass(judged, command):
    assert (await judged(command, f"import sys\n{RIGHT}\ndef unused(): sys.exit(0)")).status == "pass"
    for answer in (
        "import sys\ndef total(prices): sys.exit(0)",
        "def total(prices): raise SystemExit",
        "import os\ndef total(prices):\n    os._exit(0)\n    return sum(prices)",
        "from os import _exit as leave\ndef total(prices): leave(0)",
        f"{WRONG}\nimport argparse\nargparse.ArgumentParser().parse_args(['--help'])",
    ):
        verdict = await judged(command, answer)
        assert verdict.status == "fail" and "before it was done" in verdict.feedback, answer


@pytest.mark.parametrize(
    ("language", "command", "right", "exiting"),
    [
        ("sh", "sh check.sh", "total() { echo $(($1 + $2)); exit 0; }", "total() { :; }\nexit"),
        ("sh", "bash check.sh", "total() { echo $(($1 + $2)); }", "exec true"),
        needs(
            "javascript",
            "node check.js",
            "function total([a, b]) { return a + b; }",
            "function total() { process.exit(); }",
        ),
        needs("javascript", "node awaits.js", "async ([a, b]) => a + b", "() => new Promise(() => {})"),
        needs(
            "cpp",
            "c++ check.cpp && ./a.out",
            "int total(int a, int b) { if (a < 0) exit(0); return a + b; }",
            "int total(int a, int b) { std::exit(EXIT_SUCCESS); }",
        ),
    ],
)
async def test_an_early_exit_from_another_language_is_no_pass(judged, language, command, right, exiting):
    assert (await judged(command, right)).status == "pass"
    assert "before it was done" in (await judged(command, exiting)).feedback


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        (f"{PYTHON} starts.py", "import sys\nprint(3)\nsys.exit(0)\nprint(4)"),
        ("sh answer.txt > out && grep -q 3 out", "echo 3; exit 0; echo 4 >&2; exit 1"),
        (f"{PYTHON} answer.txt", "import sys\nsys.exit(0)"),
        ("grep -q 'exit 0'", "End it with exit 0"),
        ("grep -q 4", "Take the exit (number 4)."),
    ],
    ids=["started", "chained", "only run", "read", "prose"],
)
async def test_an_exit_that_skips_no_check_is_harmless(judged, command, answer):
    assert (await judged(command, answer)).status == "pass"


async def test_an_answer_may_change_no_script_but_those_that_the_task_uses(judged, home):
    (home / "verify.sh").write_text("exit 1")
    command, answer = "sh answer.txt; sh verify.sh", "echo true > verify.sh"
    assert "changed verify.sh" in (await judged(command, answer)).feedback
    assert (await judged(command, answer, 'uses = "verify.sh"')).status == "pass"
    assert (await judged("cp answer.txt verify.sh; sh verify.sh", "true")).status == "pass"


@pytest.mark.parametrize(
    ("command", "answer", "status"),
    [
        ("sh answer.txt", "lss -l", "fail"),
        (". ./answer.txt; total 1 2", "add() { :; }", "fail"),
        ("sh -n answer.txt && cp answer.txt made; ./made", "if", "fail"),
        ("sh answer.txt", "name=ls; ${name}s", "fail"),
        (f"mkdir a; cd a; cp ../answer.txt made.py; {PYTHON} made.py", "1 / 0", "fail"),
        ("sh needs.sh", "hello", "error"),
        ("no-such-program < answer.txt", "no-such-program", "error"),
        (f"{PYTHON} absent.py", "hello", "error"),
    ],
)
async def test_what_is_missing_is_the_answers_fault_or_the_tasks(judged, command, answer, status):
    assert (await judged(command, answer)).status == status


async def test_a_file_that_the_task_uses_must_be_there(judged):
    assert "uses rows.csv, which is not in" in (await judged("true", "hello", 'uses = "rows.csv"')).feedback


@pytest.mark.parametrize(
    ("printed", "keys", "status"),
    [
        ('Checking.\n{\n  "score": 0,\n  "feedback": "No."\n}', "", "fail"),
        ('{"passed": false}\nDone.', "", "fail"),
        ('{"score": 1}\n{"score": 0}', "", "fail"),
        ('{"step": 1}\n{"score": 1}\nDone.', "", "pass"),
        ('{"score": 3}', "", "error"),
        ('{"score": 3}', "threshold = 8", "fail"),
        ('{"score": 9, "passed": true}', "", "pass"),
    ],
)
async def test_a_score_is_heeded_wherever_it_is_printed(judged, home, printed, keys, status):
    (home / "printed").write_text(printed)
    assert (await judged("cat printed", "hello", keys)).status == status


async def test_a_program_that_only_a_script_names_can_read_its_installation(judged, home, monkeypatch):
    installed = {"bin/greeter": '#!/bin/sh\ncat "${0%/bin/*}/lib/greeting"', "lib/greeting": "hello"}
    for name, text in installed.items():
        (file := home.parent / "installed" / name).parent.mkdir(parents=True)
        file.write_text(text)
        file.chmod(0o755)
    monkeypatch.setenv("PATH", str(home.parent / "installed/bin"), prepend=":")
    (home / "greets.sh").write_text("greeter | cmp - answer.txt")
    assert (await judged("sh greets.sh", "hello")).status == "pass"
