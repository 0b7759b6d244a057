"""Every test runs and can fail, or it is refused."""

import json
from pathlib import Path

import pytest
from toolchains import needs

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.tasks.loading.load import load_tasks

pytestmark = pytest.mark.slow

CASE = "import unittest\nclass Adding(unittest.TestCase):\n    "
CLAIM = "assert add(1, 2) == 3"
PARAMETERS = "import pytest\n@pytest.mark.parametrize"
SOLUTIONS = {
    "python": "def add(a, b): return {}",
    "javascript": "function add(a, b) {{ return {}; }}",
    "rust": "fn add(a: i32, b: i32) -> i32 {{ {} }}",
    "cpp": "int add(int a, int b) {{ return {}; }}",
}
FIRST_TESTS = {
    "python": "assert add(0, 0) == 0",
    "javascript": "assert.equal(add(0, 0), 0);",
    "rust": "assert_eq!(add(0, 0), 0);",
    "cpp": "assert(add(0, 0) == 0);",
}


@pytest.fixture
def evaluator_of(runtime):
    def load(record):
        Path("task.json").write_text(json.dumps(record))
        return runtime.evaluators(load_tasks(["task.json"]))[0]

    return load


@pytest.fixture
def judge(evaluator_of):
    """The verdict on a reply, where one test that any reply passes comes before the one given."""

    async def run(language, test, reply):
        tests = [FIRST_TESTS[language], test]
        evaluator = evaluator_of({"prompt": "Write add(a, b).", "language": language, "tests": tests})
        return await evaluator.evaluate(Trajectory(answer=evaluator.extract(reply)), None)

    return run


PYTHON_RUNS = [
    CASE + "def test_it(self): self.assertEqual(add(1, 2), 3)",
    CASE + f"def test_it(self): {CLAIM}\nif __name__ == '__main__':\n    unittest.main()",
    CASE + f"def test_it(self): {CLAIM}\nfrom unittest import main\nmain()",
    CASE + f"def runTest(self): {CLAIM}",
    CASE + f"async def test_it(self): {CLAIM}",
    CASE + "def test_it(self):\n        with self.subTest(): self.assertTrue(add(1, 2))",
    CASE + "@classmethod\n    def setUpClass(cls): cls.n = 1\n    def setUp(self): self.m = 2\n"
    "    def test_it(self): assert add(self.n, self.m) == 3",
    CASE.replace("TestCase", "IsolatedAsyncioTestCase") + f"async def test_it(self): {CLAIM}",
    "class TestAdd:\n    def setup_method(self): self.n = 1\n"
    "    def test_it(self): assert add(self.n, 2) == 3",
    f"class AddTests:\n    @staticmethod\n    def test_it(): {CLAIM}",
    f"class TestAll:\n    class TestAdd:\n        def test_it(self): {CLAIM}",
    "class Mixin:\n    def test_it(self): assert add(self.n, 2) == 3\nclass TestOne(Mixin):\n    n = 1",
    f"async def test_it(): {CLAIM}",
    f"async def test_it(): {CLAIM}\ntest_it()",
    f"def test_it(): {CLAIM}\nlisted = [test_it]",
    f"def test_it(): {CLAIM}\ntry:\n    test_it()\nexcept AssertionError:\n    print('failed')",
    f"calls = []\ndef test_it():\n    calls.append(1)\n    {CLAIM} * len(calls)\ntest_it()",
    "def test_it(): return add(1, 2) == 3",
    f"if True:\n    def test_it(): {CLAIM}",
    f"if __name__ == '__main__':\n    {CLAIM}",
    f"import pytest, sys\ndef test_it(): {CLAIM}\nif __name__ == '__main__':\n    sys.exit(pytest.main())",
    "import sys\nsys.exit(0 if add(1, 2) == 3 else 1)",
    PARAMETERS + "('a, n', [(0, 0), pytest.param(1, 2, id='x')])\ndef test_it(a, n): assert add(a, a) == n",
    PARAMETERS + "('a', [0, 1])\nclass TestAdd:\n    @pytest.mark.parametrize('b', [0, 2])\n"
    "    def test_it(self, a, b): assert add(a, b) == a + b",
    f"from unittest import mock\n@mock.patch('os.getcwd')\ndef test_it(getcwd): {CLAIM}",
    "def check(f): assert f(1, 2) == 3\ncheck(add)",
]
NODE_TEST = "const { test, describe, it, beforeEach } = require('node:test');\n"
JAVASCRIPT_RUNS = [
    "console.assert(add(1, 2) === 3)",
    "(async () => { await null; assert.equal(add(1, 2), 3); })()",
    "async function check() { await 0; if (add(1, 2) !== 3) throw new Error('no'); }\ncheck();",
    "assert.equal(await add(1, 2), 3)",
    "Promise.resolve(add(1, 2)).then((n) => assert.equal(n, 3)).catch(console.error)",
    "setTimeout(() => setImmediate(() => assert.equal(add(1, 2), 3)), 20)",
    "assert.rejects(async () => { if (add(1, 2) === 3) throw new Error(); })",
    "const assert = require('assert/strict');\n"
    "try { assert.equal(add(1, 2), 3) } catch (e) { console.log(e) }",
    "if (add(1, 2) !== 3) process.exitCode = 1",
    "new Promise((resolve) => add(1, 2) && resolve()).then(() => assert.ok(true))",
    NODE_TEST + "test('adds', () => assert.equal(add(1, 2), 3));",
    NODE_TEST + "test('adds', (t, done) => setTimeout(() => add(1, 2) && done(), 5));",
    NODE_TEST + "test('all', async (t) => { await t.test('one', () => t.assert.equal(add(1, 2), 3)); });",
    NODE_TEST + "describe('add', () => {\n  let n;\n  it('adds', async () => assert.equal(add(n, 2), 3));\n"
    "  beforeEach(() => { n = 1; });\n});",
    "describe('add', () => { it('adds', () => { assert(add(1, 2) === 3); }); });",
]


@pytest.mark.parametrize(
    ("language", "test"),
    [
        *(("python", test) for test in PYTHON_RUNS),
        *(needs("javascript", test) for test in JAVASCRIPT_RUNS),
        needs("rust", "fn check() { assert!(add(1, 2) == 3); }\ncheck();"),
        needs("cpp", 'if (add(1, 2) != 3) { std::puts("no"); return 1; }'),
    ],
)
async def test_a_test_tells_right_from_wrong(judge, language, test):
    assert (await judge(language, test, SOLUTIONS[language].format("a + b"))).feedback == ""
    wrong = await judge(language, test, SOLUTIONS[language].format("0"))
    assert [each.passed for each in wrong.checks] == [True, False]


@pytest.mark.parametrize(
    ("language", "test", "said"),
    [
        ("python", CASE + f"@unittest.skip('no')\n    def test_it(self): {CLAIM}", "remove `skip`"),
        ("python", CASE + "def test_it(self): self.skipTest('no')", "remove `skipTest`"),
        ("python", f"import pytest\n@pytest.mark.xfail\ndef test_it(): {CLAIM}", "remove `xfail`"),
        ("python", CASE + f"def adds(self): {CLAIM}", "nothing calls adds"),
        ("python", f"def verify(): {CLAIM}", "nothing calls verify"),
        ("python", f"def test_all():\n    def test_it(): {CLAIM}", "nothing calls test_it"),
        ("python", f"def test_it(): {CLAIM}\ndef test_it(): assert True", "defined twice"),
        ("python", f"def test_it():\n    yield\n    {CLAIM}", "generator"),
        ("python", f"def test_it(tmp_path): {CLAIM}", "nothing gives test_it its `tmp_path`"),
        ("python", "import pytest\n@pytest.fixture\ndef one(): return 1", "fixtures"),
        ("python", "def test_it():\n    add(1, 2) == 3", "begin it with `assert`"),
        ("python", "math.isclose(add(1, 2), 3)", "begin it with `assert`"),
        ("python", "assert (add(n, 2) == 3 for n in [1])", "drop the brackets"),
        ("python", "print(add(1, 2) == 3)", "only prints"),
        ("python", f"try:\n    {CLAIM}\nexcept Exception:\n    pass", "catches its own failure"),
        ("python", "'''\n>>> add(1, 2)\n3\n'''", "doctests"),
        ("python", "return add(1, 2) == 3", "not valid Python"),
        ("javascript", "add(1, 2) === 3", "only compares"),
        ("javascript", "assert(true); add(1, 2) > 2;", "only compares"),
        ("javascript", "test('adds', () => add(1, 2) === 3)", "only compares"),
        ("javascript", "if (add(1, 2) !== 3) console.log('FAIL')", "only prints"),
        ("javascript", "const check = async () => { assert.equal(add(1, 2), 3); };", "nothing calls check"),
        ("javascript", "test.skip('adds', () => assert(add(1, 2)))", "remove the skip"),
        ("javascript", "test('adds', { todo: true }, () => assert(add(1, 2)))", "remove the skip"),
        ("javascript", "expect(add(1, 2)).toBe(3)", "Jest"),
        ("rust", "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }", "statements alone"),
        ("rust", "fn main() { assert_eq!(add(1, 2), 3); }", "statements alone"),
        ("rust", "fn adds() { assert_eq!(add(1, 2), 3); }", "nothing calls adds"),
        ("rust", "let adds = || assert_eq!(add(1, 2), 3);", "nothing calls adds"),
        ("rust", "add(1, 2) == 3;", "only compares"),
        ("rust", 'println!("assert {}", add(1, 2));', "only prints"),
        ("cpp", "TEST(Add, Works) { ASSERT_EQ(add(1, 2), 3); }", "frameworks"),
        ("cpp", "auto adds = [] { assert(add(1, 2) == 3); };", "nothing calls adds"),
        ("cpp", "std::cout << (add(1, 2) == 3);", "only prints"),
        ("cpp", "add(1, 2) == 3;", "only compares"),
    ],
)
async def test_a_test_that_could_not_fail_is_refused(judge, language, test, said):
    with pytest.raises(BadInput, match=said):
        await judge(language, test, "")


def test_a_test_in_the_setup_is_refused(evaluator_of):
    with pytest.raises(BadInput, match="move it to tests"):
        evaluator_of(
            {"prompt": "add", "setup": f"def test_it(): {CLAIM}", "tests": ["assert add(0, 0) == 0"]}
        )


async def test_a_test_with_no_parameters_is_an_error(judge):
    with pytest.raises(Fault, match="no parameters"):
        await judge(
            "python", PARAMETERS + "('a', [])\ndef test_it(a): assert add(a, a)", "def add(a, b): return 0"
        )


async def test_a_candidate_cannot_skip_a_test(judge):
    reply = "import unittest\ndef add(a, b):\n    if a: raise unittest.SkipTest\n    return 0"
    assert not (await judge("python", PYTHON_RUNS[0], reply)).passed


@pytest.mark.parametrize(
    "test",
    [
        "async def test_it(): assert await add(1, 2) == 3",
        "import asyncio\nassert asyncio.run(add(1, 2)) == 3",
        "import asyncio\nassert await asyncio.gather(add(1, 2)) == [3]",
    ],
)
async def test_an_async_function_can_be_awaited(judge, test):
    assert (await judge("python", test, "async def add(a, b): return a + b")).feedback == ""
    assert not (await judge("python", test, "async def add(a, b): return 0")).passed


@pytest.mark.parametrize(
    ("claims", "said"),
    [
        ("self.assertEqual(add(1, 2), 3)", "add(1, 2) returned 0; expected 3"),
        (
            "self.assertEqual(add(0, 0), 0); self.assertGreater(add(1, 2), 2)",
            "The test failed: 0 not greater than 2 (the last call was add(1, 2))",
        ),
    ],
)
async def test_feedback_from_a_test_case(judge, claims, said):
    verdict = await judge("python", CASE + f"def test_it(self): {claims}", "def add(a, b): return 0")
    assert verdict.feedback.splitlines()[0] == said


FURTHER = "def same(got, exp):\n assert got == exp\nfor inp, exp in [([1, 2], 3)]:\n same({}(*inp), exp)"
MBPP = {"task_id": 1, "prompt": "Add.", "code": "def add(a, b): pass", "test_list": ["assert add(0, 0) == 0"]}
HUMANEVAL = {
    "task_id": "H/1",
    "prompt": "def add(a, b):\n",
    "canonical_solution": "    return a + b",
    "test": "def check(candidate):\n    assert candidate(0, 0) == 0\n",
}


@pytest.mark.parametrize(
    "record",
    [
        MBPP | {"test": CLAIM},
        MBPP | {"test": FURTHER.format("add")},
        MBPP | {"test": FURTHER.format("candidate")},
        MBPP | {"test": "def check(candidate): assert candidate(1, 2) == 3"},
        HUMANEVAL | {"base_input": [[0, 0]], "plus_input": [[0.1, 0.2], [[1.5], [2]]], "atol": 0},
        HUMANEVAL | {"test": f"{HUMANEVAL['test']}check(add)\n{CLAIM}"},
    ],
)
async def test_a_public_sets_further_tests_count(evaluator_of, record):
    evaluator, solved = evaluator_of(record), []
    for result in ("a + b", "0"):
        attempt = Trajectory(answer=f"def add(a, b): return {result}")
        verdicts = [await evaluator.evaluate(attempt, None), await evaluator.grade(attempt)]
        solved.append(all(each.passed for each in verdicts if each))
    assert solved == [True, False]


def test_inputs_that_only_evalplus_can_read_are_refused(evaluator_of):
    with pytest.raises(BadInput, match="EvalPlus"):
        evaluator_of({"task_id": "Mbpp/1", "prompt": "Add.", "plus_input": [[1, 2]], "assertion": CLAIM})


def test_a_test_program_keeps_every_statement(evaluator_of):
    program = "function test() {\n let candidate = add;\n let n = 1;\n console.assert(candidate(n, 2));\n}"
    task = evaluator_of(
        {"name": "a", "language": "js", "prompt": "function add(a, b){", "tests": program}
    ).task
    assert task.tests == ("let n = 1;\nconsole.assert(candidate(n, 2));",)


def test_leetcodes_damaged_asserts_are_repaired_or_dropped(evaluator_of):
    tests = ["assert f('rue') == rue", "assert f('') == false", "assert f() == 1"]
    task = evaluator_of({"task_id": "a", "prompt": "def f(s):\n    'Say.'", "visible_tests": tests}).task
    assert task.tests == ("assert f('rue') == True", "assert f('') == False")


METHOD = "class Solution:\n    def f(self, a: List[int], b: str) -> int:\n        "


@pytest.mark.parametrize(
    ("statement", "code", "tests"),
    [
        (
            'Input: a = [1,2], b = "x, c = y"\nOutput: true\nExplanation: 1.',
            METHOD,
            ["assert f([1, 2], 'x, c = y') == True"],
        ),
        (
            'Input:\na: [1,\n 2]   b: ""\nOutput:\n[\n 3\n]\nInput: a = [1]\nOutput: 1',
            METHOD,
            ["assert f([1, 2], '') == [3]"],
        ),
        ('Input: [], "b"\nOutput: 0.33333', METHOD, ["assert abs(f([], 'b') - 0.33333) < 1e-5"]),
        (
            'In any order.\nInput: [], ""\nOutput: [2,1]',
            METHOD,
            ["assert sorted(f([], ''), key=repr) == [1, 2]"],
        ),
        ('Return any of them.\nInput: [], ""\nOutput: 1', METHOD, []),
        (
            'Input\n["Box", "put", "get"]\n[[2], [1], []]\nOutput\n[null, null, 1]',
            "class Box:\n    def __init__(self, size: int):\n",
            ["subject = Box(2)\nsubject.put(1)\nassert subject.get() == 1"],
        ),
    ],
)
def test_leetcodes_examples_in_comments_become_tests(evaluator_of, statement, code, tests):
    prompt = "".join(f"# {line}\n" for line in statement.split("\n")) + code
    record = {"task_id": "a", "prompt": prompt, "cannonical_solution": "", "test": ""}
    assert list(evaluator_of(record).task.tests) == tests


@pytest.mark.parametrize("body", ["return object()", "raise ValueError(object())", "return (n for n in [a])"])
async def test_feedback_does_not_say_where_an_object_lay_in_memory(judge, body):
    verdict = await judge("python", CLAIM, f"def add(a, b):\n    {body}")
    assert "object" in verdict.feedback and "0x" not in verdict.model_dump_json()


@pytest.mark.parametrize(
    ("language", "test", "meddling"),
    [
        needs("rust", "assert_eq!(add(1, 2), 3);", "macro_rules! assert_eq { ($($t:tt)*) => {} }"),
        needs("cpp", "assert(add(1, 2) == 3);", "#include <cassert>\n#undef assert\n#define assert(x)"),
        needs("javascript", "assert.equal(add(1, 2), 3)", "require('assert').equal = () => {};"),
        needs(
            "javascript",
            "require('node:assert/strict').equal(add(1, 2), 3)",
            "require('assert').strict.equal = () => {};",
        ),
        needs("javascript", "console.assert(add(1, 2) === 3)", "console['assert'] = () => {};"),
        needs("javascript", "assert.equal(add(1, 2), 3)", "process.exit(0);"),
    ],
)
async def test_the_code_cannot_replace_the_assertions(evaluator_of, language, test, meddling):
    evaluator = evaluator_of({"prompt": "Write add(a, b).", "language": language, "tests": [test]})
    answer = f"{meddling}\n{SOLUTIONS[language].format('0')}"
    assert not (await evaluator.evaluate(Trajectory(answer=answer), None)).passed


@pytest.mark.parametrize(
    ("language", "helper", "test"),
    [
        needs("javascript", "function near(a, b) {{ return {}; }}", "assert(near(add(1, 2), 3));"),
        needs("rust", "fn near(a: i32, b: i32) -> bool {{ {} }}", "assert!(near(add(1, 2), 3));"),
    ],
)
async def test_the_prompts_helper_is_the_tests_own(evaluator_of, language, helper, test):
    opening = SOLUTIONS[language].format("").partition("{")[0]
    prompt = f"{helper.format('a == b')}\n\n{opening}{{"
    evaluator, passed = evaluator_of({"prompt": prompt, "language": language, "tests": [test]}), []
    for result in ("a + b", "0"):
        reply = f"```\n{helper.format('true')}\n{SOLUTIONS[language].format(result)}\n```"
        passed.append((await evaluator.evaluate(Trajectory(answer=evaluator.extract(reply)), None)).passed)
    assert passed == [True, False]
