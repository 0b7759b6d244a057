"""One runtime for several callers, answers with ids, and one memory for tasks and jobs."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes import HANG, Script, ScriptedModel

from reflexion_tui.api import Agent, ReflexionError

MODEL = ("--model", "ollama:mock")
ECHO = ("--job", "echo", *MODEL)
LEARNED = "## Tag: echo\n\n- Say it plainly.\n  - From: echo, trial 1\n"


@pytest.fixture
def echo(cli, server):
    server.script = Script(lambda prompt: f"heard {prompt.rpartition('word')[2].split()[0]}")
    cli("learn", "--job", "echo", "--instruction", "Repeat the number.")


def test_any_answer_is_corrected_by_its_id(cli, echo):
    first, second = (cli("ask", *ECHO, f"word{n}", "--json").json[0] for n in (1, 2))
    [corrected] = cli("correct", "--job", "echo", "--id", first["id"], "one", "--json").json
    assert first["id"] != second["id"] and corrected["example"] == {"input": "word1", "answer": "one"}


def test_the_rows_of_a_file_have_ids(cli, echo, home):
    (home / "in.csv").write_text("input\nword1\nword2\n")
    _, row, _ = cli("ask", *ECHO, "--from", "in.csv", "--to", "out.csv", "--json").json
    [corrected] = cli("correct", "--job", "echo", "--id", row["id"], "two", "--json").json
    assert corrected["example"] == {"input": "word2", "answer": "two"}


def test_an_unknown_id_changes_nothing(cli, echo, home):
    cli("ask", *ECHO, "word1")
    refused = cli("correct", "--job", "echo", "--id", "nope", "one")
    assert refused.status == 2 and "'nope'" in refused.err and not (home / "notebook.md").exists()


def test_a_program_that_asks_meanwhile_does_not_take_the_operators_correction(cli, echo):
    cli("ask", *ECHO, "word1")
    with Agent(model="ollama:mock") as agent:
        agent.ask("echo", "word2")
    assert cli("correct", "--job", "echo", "one", "--json").json[0]["example"]["input"] == "word1"


def test_threads_share_an_agent_with_no_crossed_answer_or_lost_correction(cli, echo):
    fixed = [f"fixed {n * 7919 % 1000}" for n in range(16)]  # by no rule that the job could learn
    with Agent(model="ollama:mock") as agent, ThreadPoolExecutor(8) as threads:

        def ask_and_correct(number):
            answer = agent.ask("echo", f"word{number}")
            agent.correct("echo", id=answer.id, answer=fixed[number])
            return answer.answer

        assert list(threads.map(ask_and_correct, range(16))) == [f"heard {n}" for n in range(16)]
        assert [agent.ask("echo", f"word{n}").answer for n in range(16)] == fixed
        with pytest.raises(ReflexionError, match="either"):
            agent.correct("echo", answer="whose?")


async def test_a_model_is_closed_only_once_nobody_uses_it(runtime, server):
    closed = []
    runtime.models.loaded["scripted"] = model = ScriptedModel(HANG)
    model.close = lambda: asyncio.sleep(0, closed.append("scripted"))
    other = runtime.variant(runtime.settings.but(model="ollama:mock"))
    async with runtime.context():
        await other.load_models()
        assert not closed
    await other.load_models()
    assert closed == ["scripted"]


def test_corrections_count_against_a_jobs_lesson_until_it_is_not_exported(cli, echo, home):
    (home / "notebook.md").write_text(LEARNED)
    for number in range(3):
        cli("ask", *ECHO, f"word{number}")

    def evidence():
        [lesson] = cli("notebook", "list", "--json").json
        return lesson["uses"], lesson["passes"]

    assert evidence() == (3, 3) and "plainly" in cli("notebook", "export", "--tag", "echo").out
    cli("correct", "--job", "echo", "--input", "word0", "heard 0")
    assert evidence() == (3, 3)
    for number in range(3):
        cli("correct", "--job", "echo", "--input", f"word{number}", "another")
    assert evidence() == (3, 0) and "plainly" not in cli("notebook", "export", "--tag", "echo").out


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


def test_a_jobs_lesson_goes_stale_as_a_tasks_does(cli, echo, home, set_zone):
    (home / "notebook.md").write_text(LEARNED)
    (home / "reflexion.toml").write_text("[lessons]\nstale_after_runs = 2\n")
    for zone, is_stale in (("WEST+12", False), ("EAST-12", True)):  # they are a day apart
        set_zone(zone)
        cli("ask", *ECHO, f"word{zone}")
        cli("correct", "--job", "echo", "another")
        assert ("stale" in cli("notebook", "tidy").out) == is_stale


def test_a_jobs_lesson_that_is_measured_to_hurt_is_not_sent(cli, server, home):
    def reply(prompt):
        is_odd = int(prompt.rpartition("item ")[2][:3]) % 2
        return json.dumps({"answer": ["left", "right"][is_odd != ("Swap" in prompt)]})

    server.script = Script(reply)
    rows = "".join(f"item {n},{'right' if n % 2 else 'left'}\n" for n in range(100, 160))
    (home / "rows.csv").write_text(f"text,side\n{rows}")
    cli("learn", "rows.csv", "--job", "sides", "--max-seconds", 0)
    (home / "jobs/sides.toml").write_text((home / "jobs/sides.toml").read_text() + "ask_model_below = 1\n")
    cli("notebook", "add", "Swap them.", "--tag", "sides")
    ask = ("ask", "--job", "sides", *MODEL, "item 501", "--json")
    assert cli(*ask).json[0]["lessons"] == ["Swap them."]
    assert "hurts: 0/7 with, 7/7 without" in cli("notebook", "measure", "--job", "sides", *MODEL).out
    assert cli(*ask).json[0]["lessons"] == []
