"""Code is found in a reply whatever surrounds it, and the reply is not cut before its function is whole."""

import ast

import pytest
from fakes import ScriptedModel, code
from hypothesis import given
from hypothesis import strategies as st
from toolchains import needs

from reflexion_tui.tasks.code import other_reply
from reflexion_tui.tasks.code.extraction import Sought
from reflexion_tui.tasks.code.python_reply import extract
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.syntax import CPP, JAVASCRIPT, PYTHON, RUST, top_level

pytestmark = pytest.mark.slow

ADD = "def add(a, b):\n    return a + b"
IN_PROSE = 'prompt = "Write add(a, b)."\ntests = ["assert add(1, 2) == 3"]'
AS_SIGNATURE = 'prompt = "def add(a, b):\\n    \'Sum.\'"\ntests = ["assert add(1, 2) == 3"]'
DOCUMENTED = (
    'def add(a, b):\n    """Use it so:\n{0}```python\n{0}add(1, 2)\n{0}```\n\n    """\n    return a + b'
)
REPLIES = {
    "example first": f"{code('print(add(1, 2))')}\n\n{code(ADD)}",
    "comment first": code(f"# Example\n{ADD}"),
    "tests first": code(f"assert add(1, 2) == 3\nprint(add(2, 2))\n# Test it\n{ADD}"),
    "untagged": f"```\nadd(1, 2)\n```\n\nand so:\n\n```\n{ADD}\n```\n",
    "output first": f"It prints:\n```text\nit's \"3\n```\n\n{code(ADD)}",
    "fence in a docstring": code(DOCUMENTED.format("    ")),
    "fence at the margin of a docstring": code(DOCUMENTED.format("")),
    "unfenced with a fence inside": DOCUMENTED.format(""),
    "fence in a string": code("def add(a, b):\n    fence = '```'  # or ```\n    return a + b"),
    "only the example is fenced": f"{ADD}\n\nUse it (it's easy:\n{code('print(add(1, 2))')}",
    "unfenced import": "import operator as o\ndef add(a, b): return o.add(a, b)",
    "correction": f"{code(ADD.replace('+', '-'))}\n\nSorry:\n\n{code(ADD)}",
    "then a skeleton": f"{code(ADD)}\n\n" + code("def add(a, b):\n    pass  # yours\nprint(add(1, 2))"),
    "then one that is cut off": f"{code(ADD)}\n\nOr:\n```python\ndef add(a, b):\n    total = a",
    "then tests that import it": f"{code(ADD)}\n\n" + code("from calc import add\nassert add(1, 1) == 2"),
    "a cut-off example": f"```python\n{ADD}\n\ndef test_add():\n    assert add(1,",
    "helpers in other blocks": "\n\n".join(
        map(
            code,
            [
                "import operator as o\nSIGN = 1",
                "def add(a, b): return go(a, b)",
                "def go(a, b): return o.add(a, SIGN * b)",
            ],
        )
    ),
    "examples that would crash": code(
        f"import plotting\n{ADD}\ndata = open('numbers').read()\nresult = add(data, 1)\nplotting.show(result)"
    ),
    "an example that hides a built-in": code("def add(a, b): return sum([a, b])\nsum = add(1, 2)"),
    "a main that asks": code(f"{ADD}\ndef main():\n    print(add(int(input()), 1))\nmain()"),
    "a table that is filled": code("T = {}\ndef fill(): T[1] = 1\nfill()\ndef add(a, b): return T[a] + b"),
}


class Prefilled(ScriptedModel):
    """Is sent an opening, which its replies may ignore."""

    def __init__(self, *replies):
        super().__init__(*replies)
        self.info.prefills = True


@pytest.mark.parametrize(
    ("model", "task"),
    [(ScriptedModel, IN_PROSE), (ScriptedModel, AS_SIGNATURE), (Prefilled, IN_PROSE)],
    ids=["prose", "signature", "prose, opening ignored"],
)
async def test_python_is_found_in_a_reply_that_starts_afresh(play, model, task):
    runs = {
        name: await play(model(reply), task, max_trials=1, learn=False) for name, reply in REPLIES.items()
    }
    assert {name: run.verdict[0].status for name, run in runs.items()} == dict.fromkeys(REPLIES, "pass")


@pytest.mark.parametrize("name", ["example first", "comment first", "fence at the margin of a docstring"])
async def test_a_model_that_goes_on_from_the_fence_is_not_cut(play, name):
    model = Prefilled(REPLIES[name].removeprefix("```python"))
    assert (await play(model, IN_PROSE, max_trials=1)).summary.solved


@pytest.mark.parametrize(
    "body",
    [
        "\n    return a + b",
        DOCUMENTED.format("    ").partition(":")[2],
        DOCUMENTED.format("").partition(":")[2].replace("\n\n", "\n"),
        "\n    return helper(a, b)\n\n# Example\nprint(add(1, 2))\n\ndef helper(a, b):\n    return a + b",
    ],
)
async def test_a_model_that_goes_on_from_the_signature_is_stopped_after_its_block(play, body):
    run = await play(Prefilled(f"{body}\n```\n\nThis function adds."), AS_SIGNATURE, max_trials=1)
    assert run.summary.solved and "This function" not in run.reply[0].text


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("comment first", ["pass"]),
        ("tests first", ["pass"]),
        ("unfenced import", ["pass"]),
        ("example first", ["fail", "pass"]),
        ("untagged", ["fail", "pass"]),
    ],
)
async def test_a_model_that_ignores_the_signature_is_not_stopped_again(play, name, verdicts):
    run = await play(Prefilled(REPLIES[name]), AS_SIGNATURE, strategy="retry")
    assert [each.status for each in run.verdict] == verdicts


OTHERS = {
    "rust": (
        "fn add(a: i32, b: i32) -> i32 {",
        "assert_eq!(add(1, 2), 3);",
        "/// ```\n/// add(1, 2)\n/// ```\nfn add(a: i32, b: i32) -> i32 {\n"
        "    let _ = ('}', \"\n```\n\");\n    plus(a, b)\n}",
        "fn plus<'a>(a: i32, b: i32) -> i32 { a + b }",
        'let b = 2;\nlet a = add(1, b);\nfn main() { println!("{}", add(1, 2)); }',
    ),
    "javascript": (
        "function add(a, b) {",
        "assert.equal(add(1, 2), 3);",
        "/*\n```js\nadd(1, 2)\n```\n*/\nexport const add = (a, b) => {\n"
        "  'x'.replace(/['{]/, `}`)\n  return plus(a, b)\n}",
        "function plus(a, b) { return a + b; }",
        "const a = add(first, 2)\nconsole.log(a)",
    ),
    "cpp": (
        "int add(int a, int b) {",
        "assert(add(1, 2) == 3);",
        'int add(int a, int b)\n{\n    std::string s = R"(\n```\n)";\n    return plus(a, b);\n}',
        "#include <string>\ntemplate <typename T>\nT plus(T a, T b) { return a + b; }",
        "int add(int, int);\nint main() { return add(1, 2); }",
    ),
}


@pytest.mark.parametrize("language", [needs(name) for name in OTHERS])
@pytest.mark.parametrize("layout", ["blocks", "one block", "no fence"])
async def test_other_languages_are_found_too(play, language, layout):
    signature, test, function, helper, example = OTHERS[language]
    parts = [example, helper, function, example]
    reply = {
        "blocks": "Like so:\n\n".join(f"```{language}\n{part}\n```\n\n" for part in parts),
        "one block": f"```{language}\n" + "\n".join(parts[1:]) + "\n```",
        "no fence": f"Here is add(a, b), as you asked:\n{helper}\n{function}\nThat is all.",
    }[layout]
    prompt = signature if layout == "blocks" else "Write add(a, b)."
    task = f"language = '{language}'\nprompt = '{prompt}'\ntests = ['{test}']"
    assert (await play(ScriptedModel(reply), task, max_trials=1)).verdict[0].feedback == ""


def test_a_helper_in_the_prompt_is_kept_unless_the_reply_has_its_own():
    prompt = "use std::fmt::{Debug};\nfn one() -> u8 { 1 }\nfn two() -> u8 { 2 }\nfn f() -> u8 {"
    reply = "use std::fmt::Debug;\nfn two() -> u8 { 1 + 1 }\nfn f() -> u8 { one() + two() }\n"
    assert other_reply.extract(reply, prompt, RUST, Sought("f")) == f"fn one() -> u8 {{ 1 }}\n{reply}"


async def test_an_example_comes_first_in_a_language_of_the_users(play):
    shell = {"file": "t.sh", "run": ["sh", "-e", "t.sh"], "mark": "echo {mark}"}
    task = """prompt = "Write two."\nlanguage = "shell"\ntests = ['test "$(two)" = 2']"""
    model = ScriptedModel("```sh\necho $(two)\n```\n\n```sh\ntwo() {\necho 2\n}\n```")
    assert (await play(model, task, languages={"shell": shell}, max_trials=1)).summary.solved


async def test_a_bodys_variable_may_share_the_functions_name(play):
    body = "    total = 1\n    return total\n"
    run = await play(ScriptedModel(body), 'prompt = "def total():"\ntests = "assert total() == 1"')
    assert run.task_finished[0].answer == f"def total():\n{body}"
    prompt, body = "fn total() -> u8 {", "    let total = 1;\n    total\n}\n"
    assert other_reply.extract(body, prompt, RUST, Sought("total")) == f"{prompt}\n{body}"


def test_a_syntax_error_in_the_function_stays_for_the_feedback():
    assert (
        extract("Here:\ndef add(a, b):\n    return a +\nDone now.", "add", None)
        == "def add(a, b):\n    return a +\n"
    )


@pytest.mark.parametrize(
    ("reply", "codes"),
    [
        ('```python\nx = """\n```\nText\n```python\ny = """\n```', ['x = """\n', 'y = """\n']),
        ("```python\nx = 1\n```python\ny = 2```\nText", ["x = 1\n", "y = 2"]),
        ("````\n```\nx\n```\n````", ["```\nx\n```\n"]),
        ("```md\n```sh\nls\n```\n```\nText", ["```sh\nls\n```\n"]),
        ("```diff\n-```\n+~~~\n```", ["-```\n+~~~\n"]),
        ("Use ``` to fence it.\n~~~sh\nls\n~~~", ["ls\n"]),
    ],
)
def test_where_blocks_end(reply, codes):
    assert [block.code for block in blocks(reply)] == codes


PROSE = st.lists(st.sampled_from(["It's", "add(1, 2)", '"3', "(see", "`add`", "**so**", "def", "\n"])).map(
    " ".join
)


@given(PROSE, PROSE, st.sampled_from(["", "print(add(1, 2))", ">>> add(1, 2)\n3", "x = add(1, 2)"]))
def test_no_prose_or_example_changes_the_code(before, after, example):
    around = f"{before}\n{code(example)}\n{after}"
    reply = f"{around}\n{code(DOCUMENTED.format(''))}\n{around}"
    assert extract(reply, "add", None) == DOCUMENTED.format("") + "\n"


@given(st.text("ab\"'`/*#\\(){}@= \n"), st.sampled_from([PYTHON, RUST, CPP, JAVASCRIPT]))
def test_statements_add_up_to_the_code(text, syntax):
    pieces = top_level(text, syntax)
    assert "".join(each.text for each in pieces) == text
    assert all(len(each.mask) == len(each.text) for each in pieces)


def test_statements_are_where_python_finds_them():
    with open(ast.__file__) as file:
        source = file.read()
    assert [len(ast.parse(each.text).body) for each in top_level(source, PYTHON)] == [1] * len(
        ast.parse(source).body
    )
