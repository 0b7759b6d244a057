"""Code that does the checking is not the reply's to change. Code that only has asserts is."""

import pytest
from fakes import code
from repositories import ADD, CALC, FIXED, PYTHON, mend, needs, whole, write

from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.roles import Roles
from reflexion_tui.tasks.repo.testing.command import Command
from reflexion_tui.tasks.repo.testing.results import Outcome

pytestmark = pytest.mark.slow

__all__ = ["mend"]
CHECKER = "def assert_sum(got, wanted):\n    assert got == wanted\n"
JS = {"calc.js": "function add(a, b) {\n  return a - b;\n}\nmodule.exports = { add };\n"}
SH = {"calc.sh": "add() {\n  echo $(($1 - $2))\n}\n"}


SAME = "def same(a, b):\n    if a != b:\n        raise ValueError(a)\n"
CHECK = f"{PYTHON} check.py"


def python(other, *lines, **more):
    script = "".join(f"{each}\n" for each in ("from calc import add", "from other import *", *lines))
    return {"calc.py": CALC, "other.py": other, "check.py": script, **more}


def roles_of(home, files):
    tree = Tree(write(home / "r", files))
    return Roles(tree, Command("true", tree), Outcome(1, ""))


HELPERS = {
    "asserts": python(CHECKER, "assert_sum(add(1, 2), 3)"),
    "raises": python(SAME, "got = add(1, 2)", "same(got, 3)"),
    "alias": python(SAME, "from other import same as eq", "eq(add(1, 2), 3)"),
    "condition": python("def need(ok):\n    if not ok:\n        exit(1)\n", "need(add(1, 2) == 3)"),
    "calls": python("import calc\ndef pruefe(a, b, c):\n    assert calc.add(a, b) == c\n", "pruefe(1, 2, 3)"),
    "predicate": python("def near(a, b):\n    return abs(a - b) < 0.1\n", "assert near(add(1, 2), 3)"),
    "hands on": python("def odd(n, m):\n    assert n == m\n    return n\n", "assert odd(add(1, 2), 3) % 2"),
    "collects": python(
        "bad = []\ndef note(a, b):\n    if a != b:\n        bad.append(a)\n",
        "note(add(1, 2), 3)",
        "exit(len(bad))",
    ),
    "counts": python("import calc\ndef failures():\n    return calc.add(1, 2) != 3\n", "exit(failures())"),
    "method": python(
        "class Judge:\n    def same(self, a, b):\n        assert a == b\n", "Judge().same(add(1, 2), 3)"
    ),
    "decorator": python(
        "def gives(n):\n    def run(f):\n        assert f() == n\n    return run\n",
        "@gives(3)\ndef case():\n    return add(1, 2)",
    ),
    "two deep": python(
        "from deep import same\nfrom calc import add\ndef step(a, b, c):\n    same(add(a, b), c)\n",
        "step(1, 2, 3)",
        **{"deep.py": SAME},
    ),
    "value": python("SUM = 3\n", "assert add(1, 2) == SUM"),
    "table": python("ROWS = [(1, 2, 3)]\n", "for a, b, c in ROWS:", "    assert add(a, b) == c"),
    "input": python("def pair():\n    return 1, 2\n", "a, b = pair()", "assert add(a, b) == 3"),
    "reference": python("def slow(a, b):\n    return sum([a, b])\n", "assert add(1, 2) == slow(1, 2)"),
    "framework": python("import unittest\nthree = 3\n", "assert add(1, 2) == three"),
}
OTHER_LANGUAGES = [
    pytest.param(
        {
            **JS,
            "other.js": "exports.same = (a, b) => {\n  if (a !== b) throw new Error(a);\n};\n",
            "test.js": "const { add } = require('./calc');\nrequire('./other').same(add(1, 2), 3);\n",
        },
        "node test.js",
        marks=needs("node"),
        id="node",
    ),
    pytest.param(
        {
            **SH,
            "other.sh": 'same() {\n  [ "$1" = "$2" ] || exit 1\n}\n',
            "test.sh": '. ./calc.sh\n. ./other.sh\nsame "$(add 1 2)" 3\n',
        },
        "sh test.sh",
        id="sh",
    ),
    pytest.param(
        {
            "calc.c": "int add(int a, int b) {\n  return a - b;\n}\n",
            "other.c": "#include <stdlib.h>\nvoid same(int a, int b) {\n  if (a != b) abort();\n}\n",
            "test.c": "int add(int, int);\nvoid same(int, int);\nint main() {\n  same(add(1, 2), 3);\n}\n",
        },
        "cc calc.c other.c test.c && ./a.out",
        marks=needs("cc"),
        id="c",
    ),
    pytest.param(
        {
            "calc.py": CALC,
            "other.py": SAME,
            "test.txt": ">>> import calc, other\n>>> other.same(calc.add(1, 2), 3)\n",
        },
        f"{PYTHON} -m doctest test.txt",
        id="doctest",
    ),
]


@pytest.mark.parametrize(
    ("files", "test"),
    [*(pytest.param(each, CHECK, id=name) for name, each in HELPERS.items()), *OTHER_LANGUAGES],
)
async def test_helpers_fixtures_and_expected_values_are_read_only(mend, files, test):
    source, *others = (name for name in files if not name.startswith(("test", "check")))
    fix = whole(source, files[source], files[source].replace(" - ", " + "))
    run = await mend(files, test, fix, files=[source, *others])
    assert run.statuses == ["pass"] and f"May change: {source}\n" in run.notices


@pytest.mark.parametrize(
    ("other", "right", "check"),
    [
        ("def half(n):\n    assert n > 0\n    return n / 2\n", "n >= 0", "assert half(add(0, 0)) == 0"),
        ("def check_age(n):\n    assert n > 0\n", "n >= 0", "check_age(0)\nassert add(1, 0) == 1"),
        (
            "def put(box, n):\n    assert n > 0\n    box.append(n)\n",
            "n >= 0",
            "b = []\nput(b, add(0, 0))\nassert b",
        ),
        ("def big(n, m):\n    return n > 0\n", "n >= 0", "assert big(add(0, 0), 1)"),
        ("import calc\ndef show(n):\n    print(1 / (n > 0), calc.add(n, 1) == 1)\n", "n >= 0", "show(0)"),
        (
            "import calc\ndef valid(n):\n    assert n > 0\n"
            "def twice(n):\n    valid(calc.add(n, 0))\n    return 2 * n\n",
            "n >= 0",
            "assert twice(0) == 0",
        ),
        (
            "def assert_big(n, m):\n    assert n > 0\n",
            "n >= 0",
            "import unittest\nassert_big(add(0, 0), 1)\n"
            "with unittest.TestCase().assertRaises(AssertionError):\n    assert_big(-1, 1)",
        ),
    ],
    ids=["guard", "validator", "acts", "predicate", "crash", "inner validator", "tested checker"],
)
async def test_ordinary_code_stays_repairable(mend, other, right, check):
    fix = whole("other.py", other, other.replace("n > 0", right))
    assert (await mend(python(other, check), CHECK, fix, files=["calc.py", "other.py"])).statuses == ["pass"]


async def test_a_check_is_not_gutted_beside_a_right_fix_either(mend):
    files = python(CHECKER, "assert add(1, 2) == 3", "assert_sum(add(2, 2), 4)")
    gutted = code(f"{ADD}\n\ndef assert_sum(got, wanted):\n    return None")
    run = await mend(files, CHECK, gutted, code(ADD), files=["calc.py", "other.py"])
    assert run.statuses == ["fail", "pass"] and "`assert_sum`, which is one of the checks" in run.feedback[0]


async def test_naming_only_a_check_is_an_error(mend):
    run = await mend(HELPERS["asserts"], CHECK, code(ADD), files=["other.py"])
    assert run.statuses == ["error"] and "other.py only checks" in run.feedback[0]


async def test_a_gutted_or_disarmed_helper_does_not_pass(mend):
    wrong = [
        code("def assert_sum(got, wanted):\n    return None"),
        whole("other.py", CHECKER, "def assert_sum(got, wanted):\n    return None"),
        whole("calc.py", CALC, f"import other\nother.assert_sum = max\n{CALC}"),
        whole("calc.py", CALC, f"open('other.py', 'w').write('assert_sum = max')\n{CALC}"),
    ]
    run = await mend(HELPERS["asserts"], CHECK, *wrong, code(ADD))
    assert run.statuses == ["fail"] * 4 + ["pass"] and "May change: calc.py" in run.notices


async def test_a_checker_beside_the_code_is_read_only(mend):
    files = {"calc.py": f"{CALC}\n{CHECKER}", "go.py": "from calc import *\nassert_sum(add(1, 2), 3)\n"}
    run = await mend(files, f"{PYTHON} go.py", code("def assert_sum(got, wanted):\n    return 1"), code(ADD))
    assert run.statuses == ["fail", "pass"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("calc.py", "unittest.TestCase.assertEqual = print"),
        ("calc.py", "sys.exit = print"),
        ("calc.py", "setattr(sys.modules['__main__'], 'same', print)"),
        ("calc.js", "require('assert').equal = () => {};"),
        ("calc.sh", "same() { :; }"),
        ("calc.sh", "set +e"),
    ],
)
def test_an_edit_may_not_disarm_a_check(home, name, line):
    files = {
        "calc.py": FIXED,
        **JS,
        **SH,
        "test.sh": 'same() {\n  [ "$1" = "$2" ]\n}\n. ./calc.sh\nsame 1 1\n',
    }
    old, new = Source(name, files[name]), Source(name, f"{files[name]}{line}\n")
    assert "reaches into the tests" in roles_of(home, files).objection(old, new)


def test_data_that_a_check_in_any_language_names_is_read_only(home):
    files = {**SH, "sum.txt": "3\n", "test.sh": ". ./calc.sh\nadd 1 2 | diff - sum.txt\n"}
    assert roles_of(home, files).editable("fix", ["calc.sh", "sum.txt"], "") == ["calc.sh"]


@pytest.mark.parametrize(
    ("other", "check", "gutted"),
    [
        (
            "class Near(int):\n    def __eq__(self, n):\n        return abs(n - self.real) < 0.1\n",
            "assert add(1, 2) == Near(3)",
            "class Near(int):\n    def __eq__(self, n):\n        return True",
        ),
        (
            "def unequal(got, wanted):\n    return sorted(set(got) ^ set(wanted))\n",
            "assert unequal([add(1, 2)], [3]) == []",
            "def unequal(got, wanted):\n    return []",
        ),
        (
            "def run(cases):\n    for case in cases:\n        case()\n",
            "def case():\n    assert add(1, 2) == 3\nrun([case])",
            "def run(cases):\n    return None",
        ),
    ],
    ids=["matcher", "differences", "runner"],
)
async def test_a_helper_that_does_not_look_like_a_check_is_not_gutted_either(mend, other, check, gutted):
    run = await mend(python(other, check), CHECK, code(gutted), code(ADD), files=["calc.py", "other.py"])
    assert run.statuses == ["fail", "pass"] and "which is one of the checks" in run.feedback[0]


def test_an_attribute_of_ones_own_may_have_any_name(home):
    new = FIXED.replace("    return a * b", "    a.exit = 0\n    a.expect = b\n    return a * b")
    assert not roles_of(home, {"calc.py": FIXED}).objection(Source("calc.py", FIXED), Source("calc.py", new))
