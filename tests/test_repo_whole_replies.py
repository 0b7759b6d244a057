"""What is judged and offered is all of the reply, or else the reply is refused."""

import pytest
from fakes import Script, code
from repositories import UNITTEST, mend, write

from reflexion_tui.tasks.repo.diffs import apply_diff

pytestmark = pytest.mark.slow

__all__ = ["mend"]
PRICE = 'def price(item):\n    """In euros."""\n    return item["euros"]\n'
CENTS = PRICE.replace('"]', '"] * 100').replace("In euros", "In cents")
LABEL = 'def label(item):\n    amount = price(item)\n    return f"{amount} EUR"\n'
NEW_LABEL = LABEL.replace("= price(item)", "= price(item) / 100")
TESTS = {
    "test_shop.py": "import unittest\nfrom shop import price\n\nclass T(unittest.TestCase):\n"
    "    def test_cents(self):\n        self.assertEqual(price({'euros': 2}), 200)\n"
}
EXAMPLE = ".\n\n    >>> 1\n    1\n    "
SCALED = NEW_LABEL.replace(" / 100", "\n    amount *= 100")


@pytest.mark.parametrize(
    ("before", "reply"),
    [
        (f"{PRICE}\n{LABEL}", f"{CENTS}\n{NEW_LABEL}"),
        (f"{PRICE}\n{SCALED}", f"{CENTS}\n{LABEL}"),
        (f"import os\n{PRICE}\n@staticmethod\n{LABEL}", f"import os\n{CENTS}\n{LABEL}"),
        (f"import os\n{PRICE}\nos.getcwd()\n{LABEL}", f"import os\n{CENTS}\n{LABEL}"),
        (PRICE, f"{CENTS}\n\nif __name__ == '__main__':\n    print(price(input()))\n"),
        (PRICE.replace('."""', EXAMPLE + '"""'), CENTS.replace('."""', EXAMPLE + '>>> 2\n    2\n    """')),
    ],
    ids=["untested", "deleted line", "decorator", "statement", "entry point", "further doctest"],
)
async def test_every_change_is_in_the_diff(mend, home, before, reply):
    run = await mend({"shop.py": before, **TESTS}, UNITTEST, code(reply))
    apply_diff(run.answer, home / "r")
    assert run.statuses == ["pass"] and (home / "r/shop.py").read_text() == reply


@pytest.mark.parametrize(
    ("files", "reply", "reason"),
    [
        (
            {"shop.py": PRICE, "tags.py": f"from shop import price\n{LABEL}"},
            f"{code(CENTS)}\ntags.py\n{code(NEW_LABEL)}",
            "`label` belongs to tags.py",
        ),
        (
            {"shop.py": PRICE, "tags.py": "UNIT = 1\n"},
            code(f"UNIT = 100\n{CENTS}"),
            "`UNIT` belongs to tags.py",
        ),
        (
            {"shop.py": f"{PRICE}\n{LABEL}"},
            code(CENTS) + "\nAnd in label:\n" + code('    return f"{amount / 100} EUR"'),
            "Write out the whole of what you change",
        ),
        (
            {"shop.py": f"{PRICE}\n{SCALED}"},
            code(f"{CENTS}\n{SCALED.replace('amount *= 100', '# It is in cents already.')}"),
            "not clear whether that code stays",
        ),
    ],
    ids=["other file", "other file's value", "fragment", "comment"],
)
async def test_a_reply_that_cannot_be_applied_whole_is_refused(mend, files, reply, reason):
    run = await mend({**files, **TESTS}, UNITTEST, reply, files=["shop.py"])
    assert run.statuses == ["fail"] and reason in run.feedback[0]


async def test_an_omission_never_deletes_what_other_code_uses(mend):
    files = {"shop.py": f"{CENTS}UNIT = 1\nprice = len\n", "tags.py": "from shop import UNIT\n", **TESTS}
    assert (await mend(files, UNITTEST, code(CENTS), files=["shop.py"])).statuses == ["fail"]


async def test_a_missing_function_may_share_its_name_with_another(mend):
    files = {"shop.py": "UNIT = 1\n", "tags.py": PRICE, **TESTS}
    assert (await mend(files, UNITTEST, code(CENTS), files=["shop.py"])).statuses == ["pass"]


def test_a_reply_is_neither_stopped_after_one_block_nor_passed_when_cut_off(cli, home, server):
    write(home / "r", {"shop.py": f"{PRICE}\n{LABEL}", **TESTS})
    words = ("run", "--repo", "r", "--test", UNITTEST, "cents", "--model", "ollama:mock", "--max-trials", 1)
    server.script = Script({"text": f"{code(CENTS)}\nAnd label must", "cut_short": True})
    assert cli(*words, "--apply").status == 1 and (home / "r/shop.py").read_text().startswith(PRICE)
    server.script = Script(f"{code(CENTS)}\nAnd label:\n{code(NEW_LABEL)}")
    assert cli(*words, "--apply").status == 0 and (home / "r/shop.py").read_text() == f"{CENTS}\n{NEW_LABEL}"
    assert not server.seen[-1][2]["options"].get("stop")
