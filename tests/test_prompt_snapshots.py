"""The exact requests that each strategy sends, for each kind of task."""

import shutil
import textwrap

import pytest
from fakes import EXAMPLES, ScriptedModel, code

pytestmark = pytest.mark.slow

STRATEGIES = ("auto", "reflexion", "paper", "retry", "feedback", "reflect-only", "self-refine")
NOTEBOOK = "- Keep it short. (pinned)\n"
REFLECTIONS = ("Try the lamp first.", "Count in dozens.", "Mind the century.", "Use a heap.")

# For each kind: a task, and the actor's replies, none of which passes.
KINDS = {
    "code": (
        """
        tags = ["census"]
        prompt = "def oldest(ages):\\n    'Return the highest age.'"
        tests = ["assert oldest([3, 7]) == 7", "assert oldest([]) == -1"]
        """,
        [code("def oldest(ages):\n    return max(ages, default=0)"), code("def oldest(ages):\n    return 0")],
    ),
    "code-undiagnosed": (
        """
        prompt = "Write f(x), the house formula."
        tests = ["assert f(2) == 17", "assert f(3) == 4", "assert f(4) == 90"]
        """,
        [code("def f(x):\n    return x")],
    ),
    "code-self-tested": (
        "prompt = \"def triple(n):\\n    'Return three times n.'\"\nkind = 'code'",
        [code("def triple(n):\n    return 1")],
    ),
    "question": (
        'prompt = "Where is the ferry?"\ncontext = "The ferry is at Pier 4."\nanswer = "Pier 4"',
        ["Reasoning: It sails.\nAnswer: at sea", "Reasoning: It waits.\nAnswer: the quay"],
    ),
    "question-in-steps": (
        'prompt = "What colour is the lighthouse?"\nanswer = "green"\npages = { Skarn = "It is green." }',
        ["Thought: I look it up.\nAction: Search[Skarn]", "Thought: I know.\nAction: Finish[red]"],
    ),
    "game": (
        'game = "farm"\ntags = ["farm"]',
        ["Thought: Boots help.\nAction: take boots", "Thought: Down.\nAction: go to cellar"],
    ),
    "repository": (
        """
        prompt = "Fix is_leap."
        repo = "almanac"
        test = "python3 -m unittest discover -s tests -t ."
        """,
        [code("def is_leap(year):\n    return False")],
    ),
    "open": (
        """
        prompt = "Write a subject line."
        command = "echo 'It must begin with [Team].'; exit 1"
        """,
        ["Meeting moved", "New day"],
    ),
    "open-with-rubric": ('prompt = "Say that a parcel is late."\nrubric = "It apologises."', ["It is late."]),
}


class Player(ScriptedModel):
    """Answers each role in its own way."""

    def __init__(self, attempts):
        super().__init__(self._reply)
        self.info.prefills, self._attempts, self._turns = True, attempts, {"actor": 0, "reflector": 0}

    def _reply(self, prompt):
        prefill = self.requests[-1].prefill
        if prompt.startswith("You judge"):
            return "Verdict: FAIL. There is no apology."
        if prompt.startswith("You write unit tests"):
            return code("assert triple(2) == 6\nassert triple(0) == 0")
        if prompt.startswith("You study") or "Without writing" in prompt[-100:]:
            return f"{prefill} {self._next('reflector', REFLECTIONS)}".strip()
        return self._next("actor", self._attempts)

    def _next(self, role, replies):
        self._turns[role] += 1
        return replies[(self._turns[role] - 1) % len(replies)]


def described(request):
    options = {
        "prefill": request.prefill,
        "stop": request.stop,
        "actions": request.constraint and request.constraint.actions,
        "likely": request.likely,
    }
    lines = [f"=== {request.max_tokens} tokens, temperature {request.temperature:g}, seed {request.seed}"]
    lines += [f"{name}: {value!r}" for name, value in options.items() if value]
    lines += [f"--- {turn.role}\n{turn.content}" for turn in request.messages]
    return "\n".join(lines) + "\n\n"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_requests(play, home, text_snapshot, strategy, kind):
    task, attempts = KINDS[kind]
    shutil.copytree(EXAMPLES / "almanac", home / "almanac")
    (home / "notebook.md").write_text(NOTEBOOK)
    model = Player(attempts)
    trials = 4 if strategy == "auto" else 3
    run = await play(model, f'id = "one"\n{textwrap.dedent(task)}', strategy=strategy, max_trials=trials)
    assert [each.status for each in run.verdict] == ["fail"] * trials
    notebook = (home / "notebook.md").read_text()
    assert "".join(map(described, model.requests)) + f"=== the notebook\n{notebook}" == text_snapshot
