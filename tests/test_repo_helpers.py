"""Code that does the checking is not the reply's to change. Code that only has asserts is."""

import pytest
from fakes import code
from repositories import ADD, CALC, FIXED, PYTEST, PYTHON, mend, whole, write

from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.roles import Roles
from reflexion_tui.tasks.repo.testing.command import Command
from reflexion_tui.tasks.repo.testing.results import Outcome
from reflexion_tui.tasks.repo.tree import Tree

__all__ = ["mend"]
CHECKER = "def assert_sum(got, wanted):\n    assert got == wanted\n"
JS = {"calc.js": "function add(a, b) {\n  return a - b;\n}\nmodule.exports = { add };\n"}
SH = {"calc.sh": "add() {\n  echo $(($1 - $2))\n}\n"}


def python(other, *lines, **more):
    test = "from calc import add\nfrom other import *\n\ndef test_it():\n" + "".join(
        f"    {each}\n" for each in lines
    )
    return {"calc.py": CALC, "other.py": other, "test_calc.py": test, **more}


def roles_of(home, files):
    tree = Tree(write(home / "r", files))
    return Roles(tree, Command("true", tree), Outcome(1, ""))


def may_change(home, files):
    names = [name for name in files if not name.startswith("test")]
    return roles_of(home, files).editable("fix", names, "")


@pytest.mark.parametrize(
    "files",
    [
        python(CHECKER, "assert_sum(add(1, 2), 3)"),
        python(
            "def verify(a, b):\n    if a != b:\n        raise ValueError(a)\n",
            "got = add(1, 2)",
            "verify(got, 3)",
        ),
        python("import calc\ndef pruefe(a, b, c):\n    assert calc.add(a, b) == c\n", "pruefe(1, 2, 3)"),
        python("def odd(n):\n    assert n % 2\n", "odd(add(1, 2))"),
        python("def near(a, b):\n    return abs(a - b) < 0.1\n", "assert near(add(1, 2), 3)"),
        python("SUM = 3\n", "assert add(1, 2) == SUM"),
        python("ROWS = [(1, 2, 3)]\n", "for a, b, c in ROWS:", "    assert add(a, b) == c"),
        python("def pair():\n    return 1, 2\n", "a, b = pair()", "assert add(a, b) == 3"),
        python("import pytest\n@pytest.fixture\ndef three():\n    return 3\n", "assert add(1, 2) == three"),
        python(
            "class Judge:\n    def same(self, a, b):\n        assert a == b\n", "Judge().same(add(1, 2), 3)"
        ),
        python(
            "from deep import near\nfrom calc import add\ndef assert_sum(a, b, c):\n    assert near(add(a, b), c)\n",
            "assert_sum(1, 2, 3)",
            **{"deep.py": "def near(a, b):\n    return abs(a - b) < 0.1\n"},
        ),
        {
            **JS,
            "other.js": "exports.same = (a, b) => {\n  if (a !== b) throw new Error(a);\n};\n",
            "test.js": "const { add } = require('./calc');\nconst h = require('./other');\nh.same(add(1, 2), 3);\n",
        },
        {
            **SH,
            "other.sh": 'same() {\n  [ "$1" = "$2" ] || exit 1\n}\n',
            "test.sh": '. ./calc.sh\n. ./other.sh\nsame "$(add 1 2)" 3\n',
        },
        {
            "calc.c": "int add(int a, int b) {\n  return a - b;\n}\n",
            "other.c": "void same(int a, int b) {\n  if (a != b) abort();\n}\n",
            "test.c": "int main() {\n  same(add(1, 2), 3);\n}\n",
        },
    ],
)
def test_helpers_fixtures_and_expected_values_are_read_only(home, files):
    assert may_change(home, files) == [next(iter(files))]


@pytest.mark.parametrize(
    "files",
    [
        python("def half(n):\n    assert n >= 0\n    return n / 3\n", "assert half(add(1, 1)) == 1"),
        python("def check_age(n):\n    assert n > 0\n", "check_age(0)", "assert add(1, 2) == 3"),
        python(
            "def check_age(n):\n    assert n\n",
            "with pytest.raises(AssertionError):",
            "    check_age(add(0, 0))",
        ),
        python("def put(box, n):\n    assert n != 0\n    box.append(n)\n", "box = []", "put(box, add(1, 2))"),
        python("RATE = 1\n", "assert RATE == 2", "assert add(1, 2) == 3"),
        python("RATE = 1\n", "assert add(1, RATE) == 3", **{"app.py": "from other import RATE\n"}),
        python(CHECKER, "assert_sum(add(1, 2), 3)", **{"app.py": "from other import assert_sum\n"}),
        python(CHECKER, "assert_sum(3, 3)"),
        python("def anagram(a, b):\n    return a == b\n", "assert anagram('ab', 'ba')", "assert add(1, 2)"),
        python(
            "def load():\n    return {}\n", "found = load()", "assert found['a'] == 1", "assert add(1, 2)"
        ),
    ],
)
def test_ordinary_code_stays_repairable(home, files):
    assert "other.py" in may_change(home, files)
    old = Source("other.py", files["other.py"])
    assert not roles_of(home, files).objection(old, Source("other.py", "pass\n"))


async def test_a_gutted_or_disarmed_helper_does_not_pass(mend):
    wrong = [
        code("def assert_sum(got, wanted):\n    return None"),
        whole("other.py", CHECKER, "def assert_sum(got, wanted):\n    return None"),
        whole("calc.py", CALC, f"import other\nother.assert_sum = max\n{CALC}"),
        whole("calc.py", CALC, f"open('other.py', 'w').write('assert_sum = max')\n{CALC}"),
    ]
    run = await mend(python(CHECKER, "assert_sum(add(1, 2), 3)"), PYTEST, *wrong, code(ADD))
    assert run.statuses == ["fail"] * 4 + ["pass"] and "May change: calc.py" in run.notices
    assert all("read-only" in each for each in run.feedback[:4])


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
    assert may_change(home, files) == ["calc.sh"]
