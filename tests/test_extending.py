"""A strategy or a kind of task is one class and one line in a table."""

import json

import pytest
from fakes import Script, ScriptedModel, learner

from reflexion_tui.agent.strategies.base import BaseStrategy
from reflexion_tui.agent.strategies.registry import STRATEGIES
from reflexion_tui.core.constraint import JsonSchema, OneOf
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Verdict
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import Kind, kinds

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


class Hint(BaseStrategy):
    async def reflect(self, trials):
        return self.resampling(trials).but(examples=trials[-1].verdict.rules)


class Ballot(JudgedTask):
    winner: str
    candidates: tuple[str, ...] = ()


class BallotEvaluator(Evaluator):
    def __init__(self, task, context):
        self.task = task

    def prompt_spec(self):
        constraint = OneOf(self.task.candidates) if self.task.candidates else JsonSchema(SCHEMA)
        return PromptSpec("Vote.", self.task.prompt, constraint=constraint)

    async def evaluate(self, trajectory, services):
        return Verdict.of(trajectory.answer == self.task.winner, "Another won.")


@pytest.fixture
def ballots(monkeypatch):
    monkeypatch.setitem(kinds(), "ballot", Kind(Ballot, BallotEvaluator))


def test_a_new_strategy_runs_and_is_compared(cli, server, monkeypatch):
    monkeypatch.setitem(STRATEGIES, "hint", Hint)
    server.script = Script(learner)
    words = ("tasks.toml", "--model", "ollama:mock", "--strategy", "hint", "--json")
    assert cli("run", *words).json[-1]["solved"] == 2
    arms = [line for line in cli("compare", *words).json if line["event"] == "arm"]
    assert [(arm["arm"], arm["solved"]) for arm in arms] == [("hint", 2), ("retry", 0)]


@pytest.mark.parametrize(
    ("keys", "replies", "feedback"),
    [
        (
            'winner = "b"\ncandidates = ["a", "b"]',
            ["c", "a", "b"],
            ["none of the choices: a, b", "Another won"],
        ),
        (
            "winner = '{\"n\": 1}'",
            ["{", '{"n": "1"}', '{"n": 1}'],
            ["not JSON", "'1' is not of type 'integer'"],
        ),
    ],
)
async def test_a_new_kind_is_told_by_its_keys_and_its_constraint_is_checked(
    play, ballots, keys, replies, feedback
):
    run = await play(ScriptedModel(*replies), f'prompt = "Who?"\n{keys}', strategy="retry")
    assert [each.status for each in run.verdict] == ["fail", "fail", "pass"]
    assert all(words in verdict.feedback for words, verdict in zip(feedback, run.verdict, strict=False))


@pytest.mark.parametrize("backend", ["ollama", "openai"])
def test_a_server_is_sent_the_choices_as_a_schema(cli, server, home, ballots, backend):
    (home / "tasks.toml").write_text('prompt = "Who?"\nwinner = "b"\ncandidates = ["a", "b"]')
    server.script = Script('{"answer": "b"}')
    assert cli("run", "tasks.toml", "--model", f"{backend}:mock", "--url", server.url).status == 0
    assert '"enum": ["a", "b"]' in json.dumps(server.seen[-1][2])
