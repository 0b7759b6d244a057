"""What users stored survives kills, full disks, company and upgrades."""

import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from fakes import RULE, ScriptedModel, learner

from reflexion_tui.core.errors import Fault

FORMAT_1 = Path(__file__).parent / "formats" / "1"
# Forked from one warm process, so that the kills land in the run and not in the imports.
KILLER = """
import os, random, sqlite3, sys, time
from pathlib import Path
import bm25s, bs4, ollama, snowballstemmer
from reflexion_tui.cli import run, runs
from reflexion_tui.cli.main import main
from reflexion_tui.notebook.document import Document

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


async def test_a_full_disk_stops_the_run_and_loses_nothing(play, runner):
    first = await play(ScriptedModel(learner))
    runner.notebook.database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(Fault, match="disk is full"):
        for _ in range(9):
            await play(ScriptedModel(learner))
    assert runner.runs.summary(first.id).solved == 2 and len(runner.notebook.read().lessons) == 1


def test_format_1_opens_whole(cli, home):
    shutil.copytree(FORMAT_1, home, dirs_exist_ok=True)
    (home / ".reflexion").mkdir()
    store = sqlite3.connect(home / ".reflexion/store.db")
    store.executescript((home / "store.sql").read_text())
    store.close()
    assert [
        (each["text"], each["uses"], each["pairs"]) for each in cli("notebook", "list", "--json").json
    ] == [(RULE, 2, 2)]
    assert cli("runs", "show", "--json").json[-1]["solved"] == 2
    assert cli("notebook", "undo").status == 0 and "## Task: oldest" in (home / "notebook.md").read_text()


def test_a_newer_or_damaged_store_is_left_alone(cli, home):
    (home / ".reflexion").mkdir()
    store = sqlite3.connect(path := home / ".reflexion/store.db")
    store.execute("PRAGMA user_version = 99")
    store.close()
    assert "newer reflexion" in cli("runs", "list").err
    path.write_text("not a database" * 99)
    assert "is damaged" in cli("runs", "list").err and path.read_text() == "not a database" * 99
