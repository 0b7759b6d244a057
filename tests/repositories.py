"""Small repositories, and the task of mending one."""

import json
import shutil
import sys

import pytest
from fakes import ScriptedModel

PYTHON = sys.executable
UNITTEST = f"{PYTHON} -m unittest"
# Our own plugins would take most of each run's time.
PYTEST = f"{PYTHON} -m pytest -q -p no:hypothesispytest -p no:asyncio -p no:anyio -p no:syrupy"
CALC = "def add(a, b):\n    return a - b\n\n\ndef mul(a, b):\n    return a * b\n"
FIXED = CALC.replace("a - b", "a + b")
ADD = "def add(a, b):\n    return a + b"
TEST = """import unittest

from calc import add


class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)

    def test_zero(self):
        self.assertEqual(add(1, 0), 1)
"""
BASIC = {"calc.py": CALC, "test_calc.py": TEST}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def whole(name, old, new):
    """A reply that gives a file exactly this text."""
    return f"{name}\n<<<<<<< SEARCH\n{old.rstrip()}\n=======\n{new.rstrip()}\n>>>>>>> REPLACE"


def task(test, name="fix", **keys):
    keys = {"id": name, "prompt": "Fix add.", "repo": "r", "test": test, **keys}
    return "[[task]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


@pytest.fixture
def mend(play, home, runtime):
    """Plays one trial for each reply. `limits` are the sandbox's."""

    async def run(tree, test, *replies, limits=None, **keys):
        write(home / "r", tree)
        runtime._sandbox.limits = runtime._sandbox.limits.but(**limits or {})
        model = ScriptedModel(*replies)
        played = await play(model, task(test, **keys), max_trials=len(replies), strategy="retry")
        played.statuses = [verdict.status for verdict in played.verdict]
        played.feedback = [verdict.feedback for verdict in played.verdict]
        played.notices = "\n".join(notice.text for notice in played.notice)
        played.prompt = model.prompts[0] if model.prompts else ""
        played.answer = played.task_finished[0].answer
        return played

    return run
