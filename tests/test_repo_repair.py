"""Repair with evidence: suspects by the lines that tests run, and small edits that the tests choose among."""

import pytest
from fakes import ScriptedModel, code
from repositories import PYTEST, UNITTEST, task, write

from reflexion_tui.tasks.repo.diffs import apply_diff
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.repair.requests import Alternatives, Rewrite
from reflexion_tui.tasks.repo.repair.suspects import Suspect

pytestmark = pytest.mark.slow

SHIPPING = '''"""Postage in cents."""


def postage(grams, express):
    price = 100 + grams // 10
    if express:
        price = price + 2  # twice the price
    if grams > 1000:
        price -= 50
    return price


def unused(text):
    return text.strip().lower().replace(" ", "-").replace("_", "-")
'''
TESTS = """import unittest
from shipping import postage

class Postage(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(postage(100, False), 110)
    def test_express(self):
        self.assertEqual(postage(200, True), 240)
"""
HEAVY = "    def test_heavy(self):\n        self.assertEqual(postage(2000, False), 350)\n"
PADDING = "".join(f"\n\ndef rate_{number}():\n    return {number}\n" for number in range(90))
USELESS = code("def postage(grams, express):\n    return 0")


def answering(alternatives):
    """A model that fails at the whole task, and lists these lines when it is asked about a statement."""

    def reply(prompt):
        if "could replace it" not in prompt:
            return "The code must mind the weight." if "A failed attempt" in prompt else USELESS
        lines = next((lines for old, lines in alternatives.items() if f"The line `{old}" in prompt), ["?"])
        return "\n".join(f"{number}. `{line}`" for number, line in enumerate(lines, 1))

    return ScriptedModel(reply)


def asked(model):
    return [prompt.partition("The line `")[2] for prompt in model.prompts if "could replace it" in prompt]


@pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
async def test_the_line_that_only_failing_tests_run_is_asked_about_first(play, home, test):
    source = SHIPPING.replace("\n", "\r\n")
    write(home / "r", {"shipping.py": source, "test_shipping.py": TESTS})
    model = answering({"price = price + 2": ["while True: pass", "price = price * 2"]})
    run = await play(model, task(test), max_trials=3)
    assert run.task_finished[0].solved
    [request] = asked(model)
    assert request.startswith("price = price + 2") and "It ran with price = 120." in request
    apply_diff(run.task_finished[0].answer, home / "r")
    mended = source.replace("price + 2  # twice the price", "price * 2")
    assert (home / "r" / "shipping.py").read_bytes().decode() == mended


async def test_progress_is_kept_only_if_no_test_is_lost(play, home):
    write(home / "r", {"shipping.py": SHIPPING, "test_shipping.py": TESTS + HEAVY})
    model = answering({"price = 100": ["price = 400 if grams > 1000 else 238"]})
    run = await play(model, task(PYTEST), max_trials=3)
    assert any("Tried 1 small edit" in each.text and "breaks another" in each.text for each in run.notice)
    assert not any("unused" in request or "text.strip" in request for request in asked(model))


async def test_two_edits_that_each_help_are_joined(play, home):
    write(home / "r", {"shipping.py": SHIPPING, "test_shipping.py": TESTS + HEAVY})
    model = answering({"price = price + 2": ["price *= 2"], "price -= 50": ["price += 50"]})
    run = await play(model, task(PYTEST), max_trials=4)
    assert "+        price *= 2" in run.task_finished[0].answer
    assert "+        price += 50" in run.task_finished[0].answer


async def test_the_next_batch_builds_on_the_progress_of_the_last(play, home):
    write(home / "r", {"shipping.py": SHIPPING, "test_shipping.py": TESTS + HEAVY})
    model = answering(
        {"price = price + 2": ["price *= 2"], "return price": ["return price + 100 * (grams > 1000)"]}
    )
    run = await play(model, task(PYTEST), max_trials=4)
    assert any("mends 1 test and breaks none" in each.text for each in run.notice)
    assert run.task_finished[0].solved
    assert "+        price *= 2" in run.task_finished[0].answer


async def test_every_request_of_a_batch_is_paid_for(play, home):
    write(home / "r", {"shipping.py": SHIPPING, "test_shipping.py": TESTS})
    run = await play(answering({}), task(PYTEST), max_trials=20, max_tokens=900)
    finished = run.task_finished[0]
    assert finished.ended_by == "tokens"
    assert finished.tokens == sum(each.prompt_tokens + each.reply_tokens for each in run.reply)
    assert any("small edit" in each.text for each in run.notice)


@pytest.mark.parametrize("keeps_the_rest", [True, False])
async def test_a_rewrite_may_not_drop_code_that_no_test_runs(play, home, keeps_the_rest):
    rest = "    if grams > 1000:\n        price -= 50\n" * keeps_the_rest
    rewrite = f"\n        doubled = price * 2\n        price = doubled\n{rest}    return price"
    write(home / "r", {"shipping.py": SHIPPING, "test_shipping.py": TESTS})
    model = ScriptedModel(lambda _: rewrite if model.requests[-1].prefill.endswith("if express:") else "\n")
    model.info.prefills = True
    run = await play(model, task(PYTEST), max_trials=2)
    assert run.task_finished[0].solved == keeps_the_rest
    assert "-        price -= 50" not in run.task_finished[0].answer


def replacing(old, new):
    return f"{old}\n```\nwith:\n```python\n{new}\n```"


def planning(replacements=(), additions=()):
    """A model that writes these after its plan, by what the prompt holds."""

    def reply(prompt):
        opening = model.requests[-1].prefill
        if opening.endswith("must"):
            return " mind express parcels. That is all."
        offers = dict(
            replacements if "Replace this" in opening else additions if "Add these" in opening else ()
        )
        return next((lines for cue, lines in offers.items() if cue in prompt), "\n")

    model = ScriptedModel(reply)
    model.info.prefills = True
    return model


async def test_in_a_long_file_a_planned_edit_comes_first_and_may_misquote_its_line(play, home):
    write(home / "r", {"shipping.py": SHIPPING + PADDING, "test_shipping.py": TESTS})
    model = planning({"": replacing("price = price + 2  # twice the", "price *= 2")})
    [finished] = (await play(model, task(PYTEST), max_trials=1)).task_finished
    assert finished.solved and "+        price *= 2" in finished.answer
    assert "def test_express" in model.prompts[0] and "rate_" not in model.prompts[0]
    assert model.requests[1].prefill.startswith("To pass the test, `postage` must mind express parcels.\n\n")


async def test_the_tests_choose_where_added_lines_go(play, home):
    write(home / "r", {"shipping.py": SHIPPING + PADDING, "test_shipping.py": TESTS})
    model = planning(additions={"": "if express:\n    price = 2 * (price - 2)\n```"})
    [finished] = (await play(model, task(PYTEST), max_trials=1)).task_finished
    assert "+    if express:\n+        price = 2 * (price - 2)\n     return price" in finished.answer


@pytest.mark.parametrize("is_mended", [True, False])
async def test_the_next_plan_is_about_the_test_that_a_near_miss_broke(play, home, is_mended):
    write(home / "r", {"shipping.py": SHIPPING + PADDING, "test_shipping.py": TESTS})
    mending = replacing("return 240", "return 240 if express else price" if is_mended else "return 241")
    model = planning({"def test_plain": mending, "def test_express": replacing("return price", "return 240")})
    [finished] = (await play(model, task(PYTEST), max_trials=2)).task_finished
    assert any("def test_plain" in prompt and "240 != 110" in prompt for prompt in model.prompts)
    assert finished.solved == is_mended
    assert ("+    return 240" in finished.answer) == is_mended


async def test_a_plan_is_about_a_property_and_not_its_setter(play, home):
    parcel = """class Parcel:
    @property
    def weight(self):
        return 1000

    @weight.setter
    def weight(self, grams):
        self.grams = grams
"""
    test = "from shipping import Parcel\n\ndef test_light():\n    assert Parcel().weight == 0\n"
    write(home / "r", {"shipping.py": parcel + PADDING, "test_shipping.py": test})
    model = planning({"": replacing("return 1000", "return 0")})
    [finished] = (await play(model, task(PYTEST), max_trials=1)).task_finished
    assert finished.solved and "self.grams" not in model.prompts[0]


async def test_what_only_the_runners_report_calls_is_not_shown(play, home):
    parcel = """class Parcel:
    def __repr__(self):
        return "Parcel()"

    def weight(self):
        return [][0]
"""
    test = "from shipping import Parcel\n\ndef test_light():\n    assert Parcel().weight() == 0\n"
    write(home / "r", {"shipping.py": parcel + PADDING, "test_shipping.py": test})
    model = ScriptedModel(lambda _: "")
    await play(model, task(PYTEST), max_trials=1)
    assert "def weight" in model.prompts[0] and "__repr__" not in model.prompts[0]


def edited_lines(request, reply):
    source = request.suspect.source
    return [source.changed([change]).texts[4:10] for _, change in request.edits(reply)]


SUSPECT = Suspect(Source("shipping.py", SHIPPING), range(3, 10), range(6, 7), "price = 120")


def test_a_rewrite_hides_the_statement_and_offers_its_pieces_singly():
    spec = Rewrite(SUSPECT).prompt_spec("Mend the postage.", "test_express: 122 != 240")
    assert spec.prefill.endswith("    if express:") and spec.context == "Postage in cents."
    assert "price + 2" not in spec.prefill + spec.statement
    reply = f"{spec.prefill}\n        price *= 2\n    return int(price)\n\nprint(postage(1, True))\n```"
    first, *_, whole = edited_lines(Rewrite(SUSPECT), reply)
    assert first[2:] == [
        "        price *= 2",
        "    if grams > 1000:",
        "        price -= 50",
        "    return price",
    ]
    assert whole[2:] == ["        price *= 2", "    return int(price)", "", ""]
    assert edited_lines(Rewrite(SUSPECT), "I cannot say.") == []


def test_alternatives_are_read_from_spans_and_from_blocks():
    reply = "1. `price *= 2`\n2. Or:\n   ```python\n   price += price\n   ```"
    offered = [lines[2] for lines in edited_lines(Alternatives(SUSPECT), reply)]
    assert offered == ["        price *= 2", "        price += price"]
