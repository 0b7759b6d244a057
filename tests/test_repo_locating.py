"""Choosing the code to show by what the failing tests run, and running those tests first."""

import pytest
from fakes import ScriptedModel, code
from repositories import PYTEST, UNITTEST, task, write

from reflexion_tui.tasks.repo import examination
from reflexion_tui.tasks.repo.testing.running import Suite

pytestmark = pytest.mark.slow

PADDING = "".join(f"def add_{n}(a, b):\n    return a + b + {n}\n\n\n" for n in range(100))
PRICES = f"""{PADDING}def cents(amount):
    return round(amount * 100)


class Basket:
    def empty(self):
        return True

    def total(self, amounts):
        return sum(map(cents, amounts[1:]))
"""
TESTS = """import unittest
from shop.prices import Basket, cents

class Checks(unittest.TestCase):
    def test_a(self):
        self.assertEqual(cents(1), 100)

    def test_b(self):
        self.assertEqual(cents(2), 200)

    def test_c(self):
        self.assertEqual(cents(3), 300)

    def test_d(self):
        two = [1, 2]
        self.assertEqual(Basket().total(two), 300)
"""
SHOP = {"shop/prices.py": PRICES, "shop/add.py": PADDING, "test_shop.py": TESTS}
RIGHT = code("def total(self, amounts):\n    return sum(map(cents, amounts))")
RUNNERS = pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


@RUNNERS
async def test_the_prompt_has_the_test_and_its_function_whatever_the_goal_says(play, home, test):
    write(home / "r", SHOP)
    model = ScriptedModel(RIGHT)
    assert (await play(model, task(test), max_trials=1)).task_finished[0].solved
    [prompt] = model.prompts
    assert "class Basket:\n    def total(self, amounts):" in prompt
    assert "def test_d(self):\n    two = [1, 2]\n" in prompt
    assert "def add_" not in prompt and "def empty(" not in prompt


async def test_a_function_that_refuses_its_arguments_is_shown(play, home):
    tests = TESTS.replace("Basket().total(two)", "cents(1) + Basket().total(two, tax=2)")
    write(home / "r", {**SHOP, "test_shop.py": tests})
    model = ScriptedModel(RIGHT)
    await play(model, task(UNITTEST), max_trials=1)
    assert "def total(" in model.prompts[0]


async def test_a_test_that_only_tracing_breaks_points_to_nothing(play, home):
    shy = "    def test_empty(self):\n        assert Basket().empty() and not __import__('sys').gettrace()\n"
    write(home / "r", {**SHOP, "test_shop.py": TESTS + shy})
    model = ScriptedModel(RIGHT)
    await play(model, task(UNITTEST), max_trials=1)
    assert "def total(" in model.prompts[0] and "def empty(" not in model.prompts[0]


@pytest.fixture
def runs(monkeypatch):
    """How many tests each run of an edit had, in a suite that counts as slow."""
    counts, run = [], Suite.run

    async def counted(suite, changed, *arguments, **keywords):
        outcome = await run(suite, changed, *arguments, **keywords)
        counts.extend([len(outcome.results)] if changed else [])
        return outcome

    monkeypatch.setattr(examination, "_SLOW_SUITE", 0)
    monkeypatch.setattr(Suite, "run", counted)
    return counts


@RUNNERS
async def test_only_an_edit_that_mends_a_test_meets_the_others(play, home, runs, test):
    write(home / "r", SHOP)
    breaks_others = code("def cents(amount):\n    return 300")
    model = ScriptedModel(RIGHT.replace("sum", "max"), breaks_others, RIGHT)
    run = await play(model, task(test), max_trials=3, strategy="retry")
    assert run.task_finished[0].solved and run.task_finished[0].trials == 3
    assert runs == [1, 1, 4, 1, 4]


async def test_a_test_that_needs_an_earlier_one_never_runs_alone(play, home, runs):
    tests = TESTS.replace("[1, 2]", "Checks.two")
    tests = tests.replace("def test_a(self):", "def test_a(self):\n        Checks.two = [1, 2]")
    write(home / "r", {**SHOP, "test_shop.py": tests})
    assert (await play(ScriptedModel(RIGHT), task(UNITTEST), max_trials=1)).task_finished[0].solved
    assert set(runs) == {4}
