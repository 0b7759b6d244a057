"""What users stored survives kills, full disks, company and upgrades."""

import contextlib
import re
import sqlite3
import subprocess
import sys

import pytest
from fakes import FORMATS, RULE, Script, ScriptedModel, halted, learner, unpack

# Forked from one warm process, so that the kills land in the run and not in the imports.
KILLER = """
import os, random, sqlite3, sys, time
from pathlib import Path
import bm25s, ollama, snowballstemmer
from reflexion_tui.cli import run, runs
from reflexion_tui.cli.main import main
from reflexion_tui.memory.notebook.document import Document

def start(*words):
    if not (pid := os.fork()):
        os._exit(main(list(words)))
    return pid

command = ("run", "tasks.toml", "--model", "ollama:mock")
began = time.monotonic()
os.waitpid(start(*command), 0)
length, moments = time.monotonic() - began, random.Random(0)
for turn in range(200):
    Path("notebook.md").unlink(missing_ok=True)
    pid = start(*command)
    time.sleep(moments.random() * length)
    os.kill(pid, 9)
    os.waitpid(pid, 0)
    text = Path("notebook.md").read_text() if Path("notebook.md").exists() else ""
    assert all(len(each.notes) == 2 for each in Document(text.encode()).lessons), text
    store = sqlite3.connect(".reflexion/store.db")
    assert store.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    store.close()
    if turn % 20 == 0:
        assert os.waitpid(start("runs", "resume"), 0)[1] == 0
"""


@pytest.mark.real
def test_kills_at_200_random_moments(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", KILLER], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_two_instances_share_a_workspace(server, cli):
    command = [sys.executable, "-m", "reflexion_tui", "run", "tasks.toml", "--model", "ollama:mock"]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    assert cli("runs", "list").out.count("2/2 solved") == 2
    assert [each["text"] for each in cli("notebook", "list", "--json").json] == [RULE]


async def test_a_full_disk_stops_the_run_and_loses_nothing(play, runtime):
    first = await play(ScriptedModel(learner))
    runtime.notebook.database.rows("PRAGMA max_page_count = 1")
    with halted("disk is full"):
        for _ in range(9):
            await play(ScriptedModel(learner))
    assert runtime.runs.summary(first.id).solved == 2 and len(runtime.notebook.read().lessons) == 1


def test_format_1_opens_whole(cli, home):
    unpack("1", home)
    assert [
        (each["text"], each["uses"], each["pairs"]) for each in cli("notebook", "list", "--json").json
    ] == [(RULE, 2, 2)]
    assert cli("runs", "show", "--json").json[-1]["solved"] == 2
    assert cli("notebook", "undo").status == 0 and "## Task: oldest" in (home / "notebook.md").read_text()


def test_a_store_in_format_2_opens_whole(cli, home):
    unpack("store-2", home)
    assert cli("notebook", "undo").status == 0 and "Shorten this." in (home / "jobs/notes.toml").read_text()
    assert cli("notebook", "restore").status == 0
    assert (home / "notebook.md").read_text().endswith("|---|\n| The tap drips (corrected) | building |\n")


def test_a_job_and_its_examples_in_format_1_open_whole(cli, home):
    unpack("jobs-1", home)
    promised = {
        "instruction": "Say which team handles this message.",
        "inputs": ["message"],
        "outputs": ["team"],
        "shape": "label",
        "labels": ["travel"],
        "ask_model_below": 0.25,
        "max_examples": 50,
        "examples": 11,
        "lessons": 1,
    }
    [job] = cli("jobs", "show", "desk", "--json").json
    assert {key: job[key] for key in promised} == promised
    assert [
        (*each["example"].values(), mark)
        for each in cli("notebook", "list", "--examples", "--json").json
        for mark in ("muted", "pinned", "corrected")
        if each[mark]
    ] == [
        ("My account is locked", "access", "muted"),
        ("The lift is stuck", "building", "pinned"),
        ("The sign says in | out", "building", "corrected"),
        ("Two things:\n- the window rattles\n- the blind is torn", "building", "corrected"),
    ]
    assert (home / "notebook.md").read_bytes() == (FORMATS / "jobs-1/notebook.md").read_bytes()


def test_a_jobs_unfinished_work_in_format_1_goes_on(cli, server, home):
    unpack("jobs-1", home)
    server.script, notebook = Script('{"answer": "access"}'), home / "notebook.md"
    [corrected] = cli("correct", "--job", "desk", "travel", "--json").json
    assert corrected["example"] == {"message": "My laptop is very hot", "team": "travel"}

    # Only the database knows that this example came from a row, and so may give way to a newer one.
    (home / "rows.csv").write_text("message,team\nThe kitchen tap drips,devices\n")
    assert cli("learn", "rows.csv", "--job", "desk", "--max-seconds", 0).status == 0
    assert "| The kitchen tap drips | devices |" in notebook.read_text()

    report = ("jobs", "report", "desk", "--model", "ollama:mock", "--json")
    assert cli(*report).json[-1]["rows"] == 1 and "I forgot my password" in server.script.prompts[0]
    notebook.write_text(notebook.read_text().replace("| I forgot my password | access |\n", ""))
    assert "too few examples" in cli(*report).err, "its one held-out row was deleted"


@pytest.fixture
def stored_job(home):
    unpack("jobs-1", home)
    return "desk"


async def test_a_jobs_review_in_format_1_goes_on(stored_job, launch):
    async with launch(job=stored_job) as ui:
        await ui.press("ctrl+r", then="The roof leaks")
        assert re.search(r"0\.20 .*The roof leaks.*access", ui.text)


def test_a_newer_job_or_job_database_is_left_alone(cli, home):
    unpack("jobs-1", home)
    (job := home / "jobs/desk.toml").write_text("format = 2\n")
    assert (
        "desk.toml is from a newer reflexion" in cli("learn", "--job", "desk", "--instruction", "Sort.").err
    )
    assert job.read_text() == "format = 2\n"
    job.write_text("format = 1\n")
    (home / "notebook.md").unlink()
    with contextlib.closing(sqlite3.connect(home / ".reflexion/jobs.db")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "jobs.db is from a newer reflexion" in cli("jobs", "list").err


def test_a_newer_or_damaged_store_is_left_alone(cli, home):
    (home / ".reflexion").mkdir()
    store = sqlite3.connect(path := home / ".reflexion/store.db")
    store.execute("PRAGMA user_version = 99")
    store.close()
    assert "newer reflexion" in cli("runs", "list").err
    path.write_text("not a database" * 99)
    assert "is damaged" in cli("runs", "list").err and path.read_text() == "not a database" * 99
