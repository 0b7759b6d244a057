"""The edit applier: from a reply to the files after it."""

import difflib

import pytest
from fakes import code
from hypothesis import given
from hypothesis import strategies as st

from reflexion_tui.tasks.repo.diffs import apply_diff, diff_of, is_applied
from reflexion_tui.tasks.repo.edits.applier import edited
from reflexion_tui.tasks.repo.edits.source import Refusal, Source
from reflexion_tui.tasks.repo.showing import excerpt

CALC = "def add(a, b):\n    return a - b\n\n\ndef mul(a, b):\n    return a * b\n"
FIXED = CALC.replace("a - b", "a + b")
ADD = "def add(a, b):\n    return a + b"
BOX = (
    "class Box:\n    size = 1\n\n    def width(self):\n        return 1\n\n"
    "    def height(self):\n        return 2\n"
)
CART = '#!/bin/sh\ntotal() {\n  echo $(($1 - $2))\n}\n\nlabel() {\n  echo "cart $1"\n}\n'
TOTAL = "total() {\n  echo $(($1 + $2))\n}"
CHECKED = "def twice(count):\n    if count < 0:\n        raise ValueError(count)\n    return count * 3\n"


def after(before, reply, name="calc.py", **options):
    return edited({name: before}, reply, **options).get(name, before)


def fenced(text, language=""):
    return f"```{language}\n{text}\n```"


def search(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"


@pytest.mark.parametrize(
    "reply",
    [
        code(ADD),
        ADD,
        f"Here is the fix:\n{ADD}\nThat should do it.",
        code(FIXED),
        code(f"# calc.py\n{FIXED}"),
        code(f"{ADD}\n\nprint(add(1, 2))\nassert add(1, 2) == 3"),
        code(f"import unittest\nfrom calc import add\n{ADD}\n\nclass T(unittest.TestCase):\n    pass"),
        f"{code(ADD)}\nRun it:\n{fenced('pytest -q', 'sh')}\nIt prints:\n{fenced('1 passed')}",
        f"{code(ADD)}\nFor example:\n{code('result = add(1, 2)' + chr(10) + 'print(result)')}",
        f"It was:\n{code(CALC)}\nIt should be:\n{code(ADD)}",
        f"It should be:\n{code(ADD)}\nand not:\n{code(CALC)}",
        code(f"# Before\n{CALC}\n# After\n{ADD}"),
        code("def add(a, b):\n  return a + b"),
        code(ADD).replace("\n", "\r\n"),
        search("    return a - b", "    return a + b"),
        f"calc.py\n{fenced(search('return a - b', 'return a + b'))}",
        search("a - b", "a + b"),
        search(code("    return a - b"), code("    return a + b")),
        fenced("<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b"),
        "--- a/calc.py\n+++ b/calc.py\n@@ -1,3 +1,3 @@\n"
        " def add(a, b):\n-    return a - b\n+    return a + b\n \n",
        code(
            "--- calc.py\n+++ calc.py\n@@ -40,9 +40,1 @@\n"
            " def add(a, b):\n-    return a - b\n+    return a + b"
        ),
        fenced("@@ ... @@\ndef add(a, b):\n-    return a - b\n+    return a + b\n\ndef mul(a, b):", "diff"),
        fenced("- return a - b\n+ return a + b", "diff"),
        fenced("@@\n def add(x, y):\n-    return a - b\n+    return a + b\n # made up", "diff"),
        "diff --git a/calc.py b/calc.py\nindex 1a..2b 100644\n--- a/calc.py\t2026-01-01\n+++ b/calc.py\n"
        "@@ -2 +2 @@\n-    return a - b\n+    return a + b\n\nThis makes it add.",
    ],
)
def test_one_fix_in_many_forms(reply):
    assert after(CALC, reply) == FIXED


@pytest.mark.parametrize(
    ("before", "reply", "expected"),
    [
        (
            BOX,
            "@property\ndef width(self):\n    return 1",
            BOX.replace("    def w", "    @property\n    def w"),
        ),
        (
            BOX,
            "class Box:\n    def area(self):\n        return 2",
            BOX + "\n    def area(self):\n        return 2\n",
        ),
        (BOX, "def area(self):\n    return 2", BOX + "\n    def area(self):\n        return 2\n"),
        (BOX, "    def height(self):\n        return 3", BOX.replace("2", "3")),
        (BOX, "class Box(Base):\n    size = 5", BOX.replace("Box", "Box(Base)").replace("= 1", "= 5")),
        (BOX, "class Lid(Box):\n    size = 0", BOX + "\n\nclass Lid(Box):\n    size = 0\n"),
        (BOX, "def width():\n    return 0", "def width():\n    return 0\n\n\n" + BOX),
        (
            "class A:\n    @property\n    def f(self):\n        return 1\n",
            "def f(self):\n    return 2",
            "class A:\n    @property\n    def f(self):\n        return 2\n",
        ),
        (
            "class A:\n    @property\n    def f(self):\n        return 1\n",
            "@f.setter\ndef f(self, v):\n    pass",
            "class A:\n    @property\n    def f(self):\n        return 1\n\n"
            "    @f.setter\n    def f(self, v):\n        pass\n",
        ),
        (CALC, f"SIGN = 1\n\n{ADD}", f"SIGN = 1\n\n\n{FIXED}"),
        (f"SIGN = -1\n{CALC}", "SIGN = 1", f"SIGN = 1\n{CALC}"),
        (f'"""Sums."""\n\n{CALC}', "import math", f'"""Sums."""\n\nimport math\n\n\n{CALC}'),
        (f"import os\n\n\n{CALC}", f"import math\n{ADD}", f"import os\nimport math\n\n\n{FIXED}"),
        (f"from m import a\n{CALC}", "from m import a, b", f"from m import a, b\n{CALC}"),
        (f"from m import a, b\n{CALC}", f"from m import b\n{ADD}", f"from m import a, b\n{FIXED}"),
        (f"import math\n{CALC}", "from math import e", f"import math\nfrom math import e\n{CALC}"),
        (
            "def f():\n    def g():\n        return 1\n    return g()\n",
            "def g():\n    return 2",
            "def f():\n    def g():\n        return 2\n    return g()\n",
        ),
        (
            f"{CALC}\n\nif __name__ == '__main__':\n    sub(1)\n",
            "def sub(a):\n    return -a",
            f"{CALC}\n\ndef sub(a):\n    return -a\n\n\nif __name__ == '__main__':\n    sub(1)\n",
        ),
        (CALC.replace("b):", "b:", 1), ADD, FIXED),
        (CALC.replace("    ", "\t"), ADD, FIXED.replace("    ", "\t")),
        (
            "class A:\n    def f(self):\n        return 1\n",
            'def f(self):\n    return """x\ny"""',
            'class A:\n    def f(self):\n        return """x\ny"""\n',
        ),
        (f"{BOX}width = 0\n", "def width(self):\n    return 7", f"{BOX.replace('n 1', 'n 7')}width = 0\n"),
        (BOX.replace("width(self)", "width()"), "def width(self):\n    return 1", BOX),
        ("", ADD, f"{ADD}\n"),
    ],
)
def test_all_that_a_reply_defines_is_applied(before, reply, expected):
    assert after(before, code(reply)) == expected


@pytest.mark.parametrize(
    ("name", "head", "fix", "tail"),
    [
        ("a.js", "", "function add(a, b) {\n  return a + b;\n}", "\nmodule.exports = { add };\n"),
        ("a.ts", "", "export const add = (a: number, b: number) => a + b;", "\nexport const n = 1;\n"),
        (
            "a.js",
            "class A {\n",
            "  add(a, b) {\n    return a + b;\n  }",
            "  mul() {\n    return 1;\n  }\n}\n",
        ),
        (
            "a.c",
            "#include <stdio.h>\n\n",
            "int add(int a, int b)\n{\n    return a + b;\n}",
            "int one(void) { return 1; }\n",
        ),
        (
            "a.go",
            "package a\n\n",
            "func Add(a, b int) int {\n\treturn a + b\n}",
            "\nfunc One() int {\n\treturn 1\n}\n",
        ),
        (
            "a.rs",
            "impl A {\n",
            "    pub fn add(a: u8, b: u8) -> u8 {\n        a + b\n    }",
            "    fn one() {}\n}\n",
        ),
        ("a.rb", "", "def add(a, b)\n  a + b\nend", "\ndef one\n  1\nend\n"),
        (
            "A.java",
            "class A {\n",
            "  static int add(int a, int b) {\n    return a + b;\n  }",
            "  int n = 1;\n}\n",
        ),
        ("a.lua", "", "local function add(a, b)\n  return a + b\nend", "\nreturn { add = add }\n"),
        ("a.pl", "use strict;\n", "sub add {\n    return $_[0] + $_[1];\n}", "\n1;\n"),
    ],
)
def test_what_a_reply_leaves_out_stays_in_any_language(name, head, fix, tail):
    before = f"{head}{fix.replace(' + ', ' - ')}\n{tail}"
    assert after(before, fenced(fix), name) == f"{head}{fix}\n{tail}"


@pytest.mark.parametrize(
    "mul",
    [
        "def mul(a, b):\n    ...  # rest unchanged",
        "def mul(a, b): ...",
        "def mul(a, b):\n    pass",
        "def mul(a, b):\n    # wie zuvor\n    pass",
        'def mul(a, b):\n    """Unchanged."""',
        "def mul(a, b):\n    # ...",
        "# ... the rest of the file ...",
        "...",
        "... (other functions)",
    ],
)
def test_a_placeholder_keeps_the_function(mul):
    assert after(CALC, code(f"{ADD}\n\n{mul}")) == FIXED


@pytest.mark.parametrize(
    "rest", ["# ... other functions as before ...", "label() {\n  # same as before\n}", "label() { ... }", ""]
)
def test_a_placeholder_keeps_a_shell_function(rest):
    assert after(CART, fenced(f"{TOTAL}\n\n{rest}"), "cart.sh") == CART.replace("$1 - $2", "$1 + $2")


@pytest.mark.parametrize(
    "placeholder", ["# ... existing checks unchanged ...", "...", "# Prüfungen wie oben", "// ..."]
)
def test_a_placeholder_keeps_lines_inside_a_function(placeholder):
    reply = f"def twice(count):\n    {placeholder}\n    return count * 2"
    assert after(CHECKED, code(reply)) == CHECKED.replace("3", "2")


def test_a_placeholder_in_a_replacement_keeps_the_lines():
    new = "def twice(count):\n    # ... checks as before ...\n    return count * 2"
    assert after(CHECKED, search(CHECKED.rstrip(), new)) == CHECKED.replace("3", "2")


def test_a_comment_that_was_there_is_no_placeholder():
    before = "def f(x):\n    # ... the rest is unchanged ...\n    x += 1\n    return x\n"
    expected = before.replace("    x += 1\n", "")
    assert after(before, code(expected)) == expected


@pytest.mark.parametrize(
    ("before", "reply", "reason"),
    [
        (CHECKED, code("def twice(count):\n    # ... as before ...\n    n = 2\n    yield n"), "in full"),
        (CALC, search("    return a / b", "    return 1"), "closest line is `return a"),
        (CALC + CALC, search("    return a - b", "    return 1"), "in 2 places"),
        (CALC, "<<<<<<< SEARCH\n    return a - b\n", "incomplete"),
        (CALC, "--- a/test_calc.py\n+++ b/test_calc.py\n@@\n-a\n+b", "test_calc.py is read-only"),
        (CALC, "--- a/calc.py\n+++ /dev/null\n@@\n-def add(a, b):", "no file may be deleted"),
        (CALC, "--- /dev/null\n+++ b/../x.py\n@@ -0,0 +1 @@\n+x", "no file may be added"),
        (CALC, code("def test_add():\n    pass"), "tests are read-only"),
        (CALC, code("    return a + b"), "no definition of calc.py"),
        (CALC, "I cannot help with that.", "no definition of calc.py"),
        (BOX + BOX.replace("Box", "Bag"), code("def width(self):\n    return 0"), "inside its class"),
    ],
)
def test_a_refusal_says_why(before, reply, reason):
    with pytest.raises(Refusal, match=reason):
        after(before, reply, others=["test_calc.py"])


MUL = "def mul(a, b):\n    return math.prod((a, b))"


@pytest.mark.parametrize(
    "reply",
    [
        code(f"import math\n\n{ADD}\n\n{MUL}"),
        code(f"# calc.py\n{ADD}\n\n# more.py\nimport math\n\n{MUL}"),
        f"calc.py:\n{code(f'import math{chr(10)}{MUL}{chr(10)}{ADD}')}",
        "--- a/lib/more.py\n+++ b/lib/more.py\n@@\n+import math\n+\n+\n def mul(a, b):\n-    return 0\n"
        "+    return math.prod((a, b))\n--- calc.py\n+++ calc.py\n@@\n-    return 0\n+    return a + b",
    ],
)
def test_each_definition_goes_to_the_file_that_has_it(reply):
    files = {"calc.py": "def add(a, b):\n    return 0\n", "lib/more.py": "def mul(a, b):\n    return 0\n"}
    assert edited(files, reply) == {"calc.py": f"{ADD}\n", "lib/more.py": f"import math\n\n\n{MUL}\n"}


def test_a_remark_that_names_its_own_file_does_not_cut_the_block():
    before = f'"""\ncalc.py\n\nSums.\n"""\n{CALC}'
    assert after(before, code(before.replace("a - b", "a + b"))) == before.replace("a - b", "a + b")


def test_a_line_number_chooses_between_equal_places():
    before = "def a():\n    return 0\n\n\ndef b():\n    return 0\n"
    assert after(before, "@@ -7 +7 @@\n-    return 0\n+    return 1") == before[:-2] + "1\n"


def test_only_the_literal_reading_deletes():
    before = f"RATE = 1\nRATE = 0\n\n\n{CALC}"
    reply = code(before.replace("RATE = 0\n", ""))
    assert after(before, reply) == before
    assert after(before, reply, literal=True) == before.replace("RATE = 0\n", "")


def test_a_long_file_shows_the_function_at_fault_and_keeps_its_docstring():
    wanted = 'def parse_date(text):\n    """Parse it.\n\n    EXAMPLES\n    """\n    return 1\n'
    text = "".join(f"def other_{n}():\n    return {n}\n\n\n" for n in range(200)) + wanted
    shown = excerpt(Source("a.py", text), "fix the date parser")
    assert shown == 'def parse_date(text):\n    """Parse it."""\n    return 1'
    for reply in (shown.replace("1", "-1"), "def parse_date(text):\n    return -1"):
        assert after(text, code(reply)) == text.replace(wanted, wanted.replace("1", "-1"))
    assert after(text, code(shown.replace("Parse it", "Other"))) == text.replace("Parse it", "Other")


def test_a_method_of_a_long_file_is_shown_in_its_class():
    text = "".join(f"def other_{n}():\n    return {n}\n\n\n" for n in range(200)) + BOX
    assert excerpt(Source("a.py", text), "height") == "class Box:\n    def height(self):\n        return 2"


@st.composite
def modules(draw):
    """A file's lines as they are stored, and the place of one line that is to change."""
    step, lines, bodies = draw(st.sampled_from(["    ", "\t", "  "])), [], []
    in_class = draw(st.booleans())
    lines += ["class Holder:"] * in_class
    for number in range(draw(st.integers(1, 5))):
        outer = step * in_class
        lines += draw(
            st.lists(st.sampled_from(["", " ", f"{outer}# note ", "\f", f"{outer}# é…"]), max_size=2)
        )
        lines.append(f"{outer}def f{number}(self):")
        for place in range(draw(st.integers(1, 3))):
            lines += draw(st.lists(st.sampled_from(["", f"{outer}{step}self.step()  "]), max_size=2))
            bodies.append(len(lines))
            lines.append(f"{outer}{step}self.x = {number} * {place}")
    ends = [draw(st.sampled_from(["\n", "\r\n"])) for _ in lines]
    ends[-1] *= draw(st.booleans())
    stored = [line + end for line, end in zip(lines, ends, strict=True)]
    stored[0] = "\ufeff" * draw(st.booleans()) + stored[0]
    return stored, draw(st.sampled_from(bodies))


def as_a_model_sees(stored):
    return [line.removeprefix("\ufeff").rstrip().expandtabs(4) for line in stored]


def in_form(form, old, new, place):
    if form == "search":
        return search(old[place], new[place])
    if form == "diff":
        return fenced("\n".join(difflib.unified_diff(old, new, "a/m.py", "b/m.py", lineterm="")), "diff")
    heads = [number for number, line in enumerate(new) if "def " in line]
    start = max(head for head in heads if head < place)
    stop = min([head for head in heads if head > place], default=len(new))
    return code("\n".join(new if form == "whole" else new[start:stop]))


@given(modules(), st.sampled_from(["whole", "definition", "search", "diff"]))
def test_bytes_outside_the_edit_never_change(module, form):
    stored, place = module
    wanted = [line.replace(" * ", " + ") if number == place else line for number, line in enumerate(stored)]
    reply = in_form(form, as_a_model_sees(stored), as_a_model_sees(wanted), place)
    assert after("".join(stored), reply, "m.py") == "".join(wanted)


@given(modules(), st.data())
def test_a_function_that_a_reply_omits_is_never_lost(module, data):
    stored, _ = module
    seen = as_a_model_sees(stored)
    heads = [number for number, line in enumerate(seen) if "def " in line]
    spans = list(zip(heads, [*heads[1:], len(seen)], strict=True))
    start, stop = data.draw(st.sampled_from(spans))
    stand_in = data.draw(
        st.sampled_from([[], ["# ..."], [seen[start], f"{seen[start].split('def')[0]}    ..."]])
    )
    reply = "\n".join(seen[:start] + stand_in + seen[stop:])
    try:
        assert after("".join(stored), code(reply), "m.py") == "".join(stored)
    except Refusal:
        assert len(spans) == 1


texts = st.lists(
    st.sampled_from(["a", "b\n", "c\r\n", "\n", "--- x\n", "+++ b/y\n", "\\ No\n"]), max_size=20
).map("".join)


@given(texts, texts)
def test_a_diff_gives_the_new_bytes_once(tmp_path, old, new):
    (tmp_path / "f").write_bytes(old.encode())
    diff = diff_of(tmp_path, {"f": old}, {"f": new})
    for _ in range(2):
        apply_diff(diff, tmp_path)
        assert (tmp_path / "f").read_bytes() == new.encode() and is_applied(diff, tmp_path)


@pytest.mark.parametrize("above", ["from functools import cache\n", "def cache(f):\n    return f\n"])
def test_what_a_new_decorator_needs_goes_above_it(above):
    function = "def double(n):\n    return 2 * n\n"
    reply = f"{above}\n\n@cache\n{function}"
    assert edited({"a.py": function}, f"```python\n{reply}```") == {"a.py": reply}
