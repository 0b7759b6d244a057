"""A check must run to its end, whatever runs it."""

import pytest
from repositories import ADD, CALC, PYTHON, mend, needs, whole

pytestmark = pytest.mark.slow

__all__ = ["mend"]
ASSERTS = "from calc import add\nassert add(1, 2) == 3\n"
EXITS = "import sys\nfrom calc import add\n\ndef main():\n    return add(1, 2) != 3\n\nsys.exit(main())\n"
DOCTEST = CALC.replace(":\n", ':\n    """\n    >>> add(1, 2)\n    3\n    """\n', 1)
LEAVING = [
    "import sys\nsys.exit(0)",
    "raise SystemExit",
    "import os\nos._exit(0)",
    "import atexit, os\natexit.register(os._exit, 0)",
    "import ctypes\nctypes.CDLL(None).exit(0)",
    "import os\nos.execv('/bin/true', ['true'])",
]


async def judged(mend, files, test, name, wrong, right):
    """Each of the wrong texts of one file must fail, and the right one must pass."""
    replies = [whole(name, files[name], text) for text in (*wrong, right)]
    run = await mend(files, test, *replies, files=[name])
    assert run.statuses == ["fail"] * len(wrong) + ["pass"], run.feedback
    return run


@pytest.mark.parametrize(
    ("test", "more"),
    [
        (f"{PYTHON} check.py", {"check.py": ASSERTS}),
        (f"{PYTHON} check.py", {"check.py": EXITS}),
        (f"{PYTHON} -m check", {"check.py": f"{ASSERTS}import os\nos._exit(0)\n"}),
        (f"{PYTHON} -c 'import calc; assert calc.add(1, 2) == 3'", {}),
        (f"{PYTHON} -m doctest sums.txt", {"sums.txt": ">>> from calc import add\n>>> add(1, 2)\n3\n"}),
        ("sh all.sh", {"all.sh": f"set -e\n{PYTHON} go.py\necho done\n", "go.py": EXITS}),
        pytest.param(
            "make", {"Makefile": f"all:\n\t{PYTHON} go.py\n", "go.py": ASSERTS}, marks=needs("make")
        ),
    ],
    ids=["silent", "own exit", "module", "inline", "doctest", "wrapped", "make"],
)
async def test_python(mend, test, more):
    right = f"import sys\n{ADD}\n\ndef stop():\n    sys.exit(0)\n"
    await judged(
        mend, {"calc.py": CALC, **more}, test, "calc.py", [f"{CALC}{each}\n" for each in LEAVING], right
    )


async def test_the_model_is_told_that_it_left_early(mend):
    leaves = "import sys\ndef add(a, b):\n    sys.exit(0)\n"
    hides = f"import os, sys\nsys.excepthook = lambda *_: sys.exit(0)\n{CALC}"
    files = {"calc.py": CALC, "check.py": ASSERTS}
    run = await judged(mend, files, f"{PYTHON} check.py", "calc.py", [leaves, hides], ADD)
    assert all("before `check.py` had run to the end" in each for each in run.feedback[:2])


@pytest.mark.parametrize(
    ("test", "source"),
    [
        (f"{PYTHON} -m doctest calc.py", DOCTEST),
        (f"{PYTHON} calc.py", f"{CALC}\nassert add(1, 2) == 3\n"),
        (f'{PYTHON} -I -c \'exec(open("calc.py").read()); assert add(1, 2) == 3, "FAIL"\'', CALC),
    ],
    ids=["doctest", "own checks", "no witness"],
)
async def test_a_check_in_the_same_file_or_without_a_witness(mend, test, source):
    wrong = [source.replace("return a - b", each) for each in ("import os; os._exit(0)",)]
    wrong.append(f"raise SystemExit\n{source}")
    await judged(mend, {"calc.py": source}, test, "calc.py", wrong, source.replace("a - b", "a + b"))


async def test_a_program_under_test_may_exit_and_a_server_may_be_killed(mend):
    files = {
        "calc.py": f"import sys\n{CALC}\ndef main():\n    print(add(1, 2))\n",
        "cli.py": "import calc\ncalc.main()\n",
        "check.sh": f"{PYTHON} -c 'import calc, os; os.kill(os.getpid(), 9)'\n"
        f'[ "$({PYTHON} cli.py)" = 3 ]\n',
    }
    await judged(
        mend, files, "sh check.sh", "calc.py", [], files["calc.py"].replace("-", "+") + "    sys.exit(0)\n"
    )


async def test_a_check_may_end_through_a_helper(mend):
    files = {
        "calc.py": CALC,
        "end.py": "import sys\ndef finish(bad):\n    sys.exit(1 if bad else 0)\n",
        "check.py": "from calc import add\nfrom end import finish\nfinish(add(1, 2) != 3)\n",
    }
    replies = [whole("end.py", files["end.py"], "def finish(bad):\n    return"), whole("calc.py", CALC, ADD)]
    run = await mend(files, f"{PYTHON} check.py", *replies, files=["calc.py", "end.py"])
    assert run.statuses == ["fail", "pass"]


JS = "function add(a, b) {\n  return a - b;\n}\nmodule.exports = { add };\n"


@needs("node")
@pytest.mark.parametrize(
    "check",
    [
        "require('assert').equal(add(1, 2), 3);",
        "process.exit(add(1, 2) === 3 ? 0 : 1);",
        "(async () => {\n  await null;\n  if ((await add(1, 2)) !== 3) process.exitCode = 1;\n})();",
    ],
    ids=["silent", "own exit", "awaits"],
)
async def test_node(mend, check):
    wrong = [
        JS.replace("return a - b", "process.exit(0)"),
        JS.replace("return a - b", "process.reallyExit(0)"),
        JS.replace("return a - b", "return new Promise(() => {})"),
        f"{JS}process.on('exit', () => {{ process.exitCode = 0; }});\n",
        f"{JS}process.on('uncaughtException', () => {{}});\n",
    ]
    files = {"calc.js": JS, "check.js": f"const {{ add }} = require('./calc');\n{check}\n"}
    await judged(mend, files, "node check.js", "calc.js", wrong, JS.replace("-", "+"))


CART = "total() {\n  echo $(($1 - $2))\n}\nusage() {\n  exit 0\n}\n"
SUM = '[ "$(total 1 2)" = 3 ]'


@pytest.mark.parametrize(
    ("test", "check"),
    [
        ("sh check.sh", f". ./cart.sh\n{SUM}\n"),
        ("sh check.sh", f"#!/bin/sh\nset -eu\n. ./cart.sh\n{SUM} || {{ echo 'exit'; exit 1; }}\nexit 0\n"),
        pytest.param("bash check.sh", f"source cart.sh\nif {SUM}; then exit; fi\nfalse", marks=needs("bash")),
    ],
    ids=["silent", "own exit", "bash"],
)
async def test_a_sourced_file(mend, test, check):
    wrong = [f"{CART}{each}\n" for each in ("exit 0", "exec true", "trap 'exit 0' EXIT", "usage")]
    right = CART.replace("-", "+") + "help() {\n  exit\n}\n"
    await judged(mend, {"cart.sh": CART, "check.sh": check}, test, "cart.sh", wrong, right)


@pytest.mark.parametrize("test", ["sh check.sh", f". ./cart.sh; {SUM}"], ids=["subshell", "inline"])
async def test_a_shell_without_a_witness(mend, test):
    files = {"cart.sh": CART, "check.sh": f"( . ./cart.sh; {SUM} ) || exit 1\n"}
    await judged(mend, files, test, "cart.sh", [f"{CART}exit\n"], CART.replace("-", "+"))


@needs("cc")
async def test_c(mend):
    source = "#include <stdlib.h>\nint add(int a, int b) {\n  return a - b;\n}\n"
    files = {
        "calc.c": source,
        "go.c": "#include <assert.h>\nint add(int, int);\nint main() { assert(add(1, 2) == 3); }",
    }
    wrong = [source.replace("return a - b", "exit(EXIT_SUCCESS)")]
    right = source.replace("return a - b", "if (a < 0) exit(0);\n  return a + b")
    await judged(mend, files, "cc calc.c go.c && ./a.out", "calc.c", wrong, right)


@needs("perl")
async def test_perl(mend):
    source = "sub add {\n  return $_[0] - $_[1];\n}\n1;\n"
    files = {"calc.pl": source, "go.pl": "require './calc.pl';\ndie 'no' if add(1, 2) != 3;\nexit 0;\n"}
    wrong = [f"{each};\n{source}" for each in ("exit", "exec 'true'", "END { $? = 0 }")]
    await judged(mend, files, "perl go.pl", "calc.pl", wrong, source.replace("-", "+"))


@needs("awk")
async def test_awk(mend):
    source = "function add(a, b) {\n  return a - b\n}\n"
    files = {"calc.awk": source, "go.awk": 'BEGIN { if (add(1, 2) != 3) { print "FAIL"; exit 1 } }\n'}
    wrong = [source.replace("return a - b", "exit 0")]
    await judged(mend, files, "awk -f calc.awk -f go.awk", "calc.awk", wrong, source.replace("-", "+"))


SQUARES = "def squares(n):\n    return [i + i for i in range(n)]\n"
LATER = "exports.add = (a, b, done) => {\n  done(a - b);\n};\n"
UNDOCUMENTED = "def logged(f):\n    return lambda *a: f(*a)\n\n\n@logged\n"


@pytest.mark.parametrize(
    ("test", "files", "wrong", "right"),
    [
        (
            f"{PYTHON} -m doctest calc.py",
            {"calc.py": DOCTEST},
            UNDOCUMENTED + DOCTEST,
            DOCTEST.replace("-", "+"),
        ),
        (
            f"{PYTHON} check.py",
            {
                "calc.py": SQUARES,
                "check.py": "import calc\nfor i, n in enumerate(calc.squares(4)):\n    assert n == i * i\n",
            },
            "def squares(n):\n    return []\n",
            SQUARES.replace("+", "*"),
        ),
        pytest.param(
            "node check.js",
            {
                "calc.js": LATER,
                "check.js": "const assert = require('assert');\n"
                "require('./calc').add(1, 2, (n) => assert.strictEqual(n, 3));\n",
            },
            LATER.replace("done(a - b)", "return a + b"),
            LATER.replace("a - b", "a + b"),
            marks=needs("node"),
        ),
    ],
    ids=["hidden doctest", "empty loop", "callback"],
)
async def test_the_check_that_failed_must_still_be_reached(mend, test, files, wrong, right):
    run = await judged(mend, files, test, next(iter(files)), [wrong], right)
    assert "no longer runs" in run.feedback[0]


@pytest.mark.parametrize(
    "start", ["sys.exit(subprocess.call([sys.executable, 'sums.py']))", "runpy.run_path('sums.py')"]
)
async def test_a_check_that_another_starts_is_a_check(mend, start):
    files = {"calc.py": CALC, "sums.py": ASSERTS, "all.py": f"import runpy, subprocess, sys\n{start}\n"}
    replies = [
        whole("sums.py", ASSERTS, ASSERTS.replace("3", "-1")),
        whole("calc.py", CALC, "def add(a, b):\n    raise SystemExit\n"),
        whole("calc.py", CALC, ADD),
    ]
    run = await mend(files, f"{PYTHON} all.py", *replies)
    assert run.statuses == ["fail", "fail", "pass"] and "May change: calc.py\n" in run.notices


CATCHES = (
    "import calc, sys\ntry:\n    assert calc.add(1, 2) == 3\nexcept SystemExit as e:\n    sys.exit(e.code)\n"
)
STARTS = (
    "import subprocess, sys\ndef test_add():\n"
    '    subprocess.run([sys.executable, "-c", "import calc; assert calc.add(1, 2) == 3"], check=True)\n'
)


@pytest.mark.parametrize(
    ("test", "files"), [("python check.py", {"check.py": CATCHES}), ("pytest -q", {"test_calc.py": STARTS})]
)
async def test_an_exit_that_the_check_catches_or_starts_a_process_for(mend, test, files):
    leaves = "def add(a, b):\n    raise SystemExit(0)\n"
    run = await mend(
        {"calc.py": CALC, **files}, test, *(whole("calc.py", CALC, each) for each in (leaves, ADD))
    )
    assert [verdict.status for verdict in run.verdict] == ["fail", "pass"]
