"""A resumed run credits the right tasks, runs each once, finds its files, and pays for all that it used."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from fakes import EXAMPLES, HANG, RULE, ModelServer, Script, code, learner

from reflexion_tui.store.moving import relocated

pytestmark = pytest.mark.slow

MODEL = ("--model", "ollama:mock")
LOST = (500,) * 4  # a request that fails so often stops the run
ONE_TRIAL = (*MODEL, "--max-trials", 1)
FIX = code("def is_leap(year):\n    return year in (2000, 2024)")
UNITTEST = f"{sys.executable} -m unittest"


def write_rows(names, file="rows.csv"):
    Path(file).write_text("question,answer\n" + "".join(f"Say {name}?,{name}\n" for name in names.split()))


def echo(prompt):
    return "Answer: " + prompt.rpartition("Say ")[2].partition("?")[0]


def asked(server):
    return " ".join(echo(prompt).removeprefix("Answer: ") for prompt in server.script.prompts)


def finished(done, *keys):
    return [tuple(line[key] for key in keys) for line in done.json if line["event"] == "task_finished"]


def stop_after_one_row(cli, server, *command):
    write_rows("ant bee")
    server.script = Script(echo, *LOST)
    assert cli(*command, "rows.csv", *ONE_TRIAL).status == 3
    server.script = Script(echo)


def as_the_last_release_stored_it():
    with sqlite3.connect(".reflexion/store.db") as store:
        paths = "'$.workspace', '$.sources.known', '$.design.sources.known'"
        store.execute(f"UPDATE runs SET plan = json_remove(plan, {paths})")
    store.close()


@pytest.fixture
def move(home, monkeypatch):
    def to_another_folder():
        monkeypatch.chdir(moved := home.rename(home.with_name("moved")))
        return moved

    return to_another_folder


@pytest.mark.parametrize(
    ("rows", "to_ask"),
    [("cat ant bee", "cat bee"), ("bee ant", "bee"), ("ant ant bee", "ant bee"), ("ant cat", "cat")],
)
def test_resume_knows_rows_by_their_content(cli, server, rows, to_ask):
    stop_after_one_row(cli, server, "run")
    write_rows(rows)
    summary = cli("runs", "resume", "--json").json[-1]
    assert asked(server) == to_ask and summary["tasks"] == summary["solved"] == len(rows.split())
    assert cli("runs", "resume").status == 0 and asked(server) == to_ask, "nothing is left to do"


@pytest.mark.parametrize("rows", ["bee", "cat bee"])
def test_resume_refuses_when_a_finished_task_has_changed(cli, server, rows):
    stop_after_one_row(cli, server, "run")
    write_rows(rows)
    done = cli("runs", "resume")
    assert (done.status, asked(server)) == (2, "") and "'rows/1' has changed" in done.err


def test_an_unfinished_task_can_be_mended_under_its_id(cli, server, home):
    server.script = Script(learner, learner, learner, *LOST, learner)
    cli("run", "tasks.toml", *MODEL)
    (home / "tasks.toml").write_text((home / "tasks.toml").read_text().replace("lowest", "least"))
    assert finished(cli("runs", "resume", "--json"), "task", "solved") == [("youngest", True)]


def test_a_comparison_goes_on_only_with_the_same_tasks(cli, server):
    stop_after_one_row(cli, server, "compare", "--strategy", "auto")
    write_rows("ant bee cat")
    done = cli("runs", "resume")
    assert done.status == 2 and "rows.csv has changed" in done.err
    write_rows("bee ant")
    assert cli("runs", "resume").status == 0 and asked(server) == "bee ant bee"


def test_a_diff_goes_to_the_repository_that_it_was_made_for(cli, server, home):
    def write_tasks(*repos):
        records = [{"prompt": "fix is_leap", "repo": repo, "test": UNITTEST} for repo in repos]
        (home / "fix.json").write_text(json.dumps(records))

    first, second = (shutil.copytree(EXAMPLES / "almanac", home / name) for name in "ab")
    server.script = Script(FIX)
    write_tasks("a")
    cli("run", "fix.json", *MODEL, "--json")
    write_tasks("b")
    assert "Left out fix/1" in cli("runs", "apply").err
    write_tasks("b", "a")
    assert cli("runs", "apply").status == 0
    assert ["2024" in (repo / "almanac.py").read_text() for repo in (first, second)] == [True, False]


@pytest.mark.parametrize("command", [("run",), ("compare", "--strategy", "auto")])
def test_a_live_run_is_locked_until_it_is_killed(cli, server, command):
    server.script = Script(HANG, learner)
    words = [sys.executable, "-m", "reflexion_tui", *command, "tasks.toml", *MODEL]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while not server.script.prompts and process.poll() is None:
            time.sleep(0.02)
        done = cli("runs", "resume")
        process.kill()
    assert (done.status, len(server.script.prompts)) == (2, 1) and "still running" in done.err
    assert cli("runs", "resume").status == 0


async def test_the_app_locks_its_run_until_it_is_cancelled(launch, runtime):
    command = [sys.executable, "-m", "reflexion_tui", "runs", "resume"]
    async with launch(HANG) as ui:
        await ui.press("r", then=lambda: runtime.models.loaded["scripted"].prompts)
        runtime.notebook.database.rows(
            "UPDATE runs SET plan = json_set(plan, '$.settings.model', 'ollama:x')"
        )
        assert "still running" in subprocess.run(command, capture_output=True, text=True).stderr
        await ui.press("escape", then="stopped")
        with runtime.runs.claim(1):
            pass


@pytest.mark.parametrize("stored_by_the_last_release", [False, True])
@pytest.mark.parametrize("command", [("run",), ("compare", "--strategy", "auto", "--transfer", "tasks.toml")])
def test_a_moved_workspace_resumes(cli, server, home, move, command, stored_by_the_last_release):
    (home / "books").mkdir()
    (home / "books/mine.md").touch()
    server.script = Script(*LOST, learner)
    assert cli(*command, "tasks.toml", *MODEL, "--notebook", "books/mine.md").status == 3
    if stored_by_the_last_release:
        as_the_last_release_stored_it()
    moved = move()
    assert cli("runs", "resume").status == 0 and not home.exists()
    assert (RULE in (moved / "books/mine.md").read_text()) == (command == ("run",))


def test_a_copied_workspace_applies_to_its_own_repository(cli, server, home, monkeypatch):
    shutil.copytree(EXAMPLES / "almanac", home / "almanac")
    server.script = Script(FIX)
    cli("run", "--repo", "almanac", "--test", UNITTEST, "fix is_leap", *MODEL, "--json")
    monkeypatch.chdir(copy := shutil.copytree(home, home.with_name("copy")))
    assert cli("runs", "apply").status == 0
    assert ["2024" in (root / "almanac/almanac.py").read_text() for root in (home, copy)] == [False, True]


def test_only_paths_inside_the_workspace_move():
    def plan(root):
        task = {"id": "/old/x", "repo": root, "test": f"{root}/venv/bin/pytest /older '{root}'"}
        return {
            "workspace": ["/old"],
            "sources": {"files": [f"{root}/a.csv", "/old two/b.csv", "/x/old/c.csv"], "typed": [task]},
            "settings": {"model": f"{root}/m.gguf", "sandbox": {"python": f"{root}/venv/bin/python"}},
            "design": {"arms": [{"label": "/old/n.md", "model": f"{root}/n.gguf"}]},
        }

    assert relocated(plan("/old"), Path("/old/new")) == plan("/old/new")


def test_a_run_stored_by_the_last_release_resumes(cli, server):
    stop_after_one_row(cli, server, "run")
    as_the_last_release_stored_it()
    assert cli("runs", "resume", "--json").json[-1]["solved"] == 2 and asked(server) == "bee"


def test_a_run_knows_the_tasks_that_it_played_and_not_the_file(cli, server):
    class EditedWhileTheModelLoads(ModelServer):
        def do_GET(self):
            write_rows("bee ant")
            super().do_GET()

    write_rows("ant")
    server.script, server.RequestHandlerClass = Script(echo), EditedWhileTheModelLoads
    assert finished(cli("run", "rows.csv", *ONE_TRIAL, "--json"), "task", "solved") == [("rows/1", True)]
    assert finished(cli("runs", "resume", "--json"), "task") == [("rows/1 (new)",)]
    assert asked(server) == "ant bee"


@pytest.mark.parametrize("command", [("run",), ("compare", "--strategy", "auto")])
def test_a_resumed_task_pays_for_its_lesson(cli, server, command):
    server.script = Script(learner, learner, *LOST, learner)
    assert cli(*command, "tasks.toml", *MODEL, "--limit", 1).status == 3
    done = cli("runs", "resume", "--json")
    assert finished(done, "solved", "trials", "tokens")[0] == (True, 2, 180), "as if it had never stopped"
    assert done.json[-1]["tokens"] == sum(tokens for (tokens,) in finished(done, "tokens"))


def test_a_resumed_arm_keeps_the_lessons_that_it_was_given(cli, server, home):
    (home / "notebook.md").write_text(f"## Task: oldest\n- {RULE}\n  - From: oldest, trial 1\n")
    server.script = Script(*LOST, learner)
    cli("compare", "tasks.toml", *MODEL, "--limit", 1, "--strategy", "auto")
    assert finished(cli("runs", "resume", "--json"), "solved", "trials")[0] == (True, 1)


def test_every_arm_pays_alike_for_self_written_tests(cli, server):
    def model(prompt):
        if "You write unit tests" in prompt:
            return code("assert oldest([1, 2]) == 2")
        return code("def oldest(ages): return max(ages, default=-1)")

    server.script = Script(model)
    words = ("tasks.toml", *MODEL, "--limit", 1, "--signal", "self", "--json")
    assert finished(cli("compare", *words, "--seeds", 2), "tokens") == [(120,)] * 6
    cli("run", *words)
    assert finished(cli("compare", *words), "tokens") == [(60,)] * 3, "saved tests are free to all"


def test_measure_uses_the_scopes_that_a_run_uses(cli, server, home):
    shutil.copytree(EXAMPLES / "almanac", home / "r")
    (home / "fix.json").write_text(json.dumps({"prompt": "fix is_leap", "repo": "r", "test": UNITTEST}))
    (home / "notebook.md").write_text("## Tag: r\n- Mind the almanac.\n- Be brief. (pinned)\n")
    server.script = Script(lambda prompt: FIX if "Mind the" in prompt else "No.")
    words = ("fix.json", *MODEL, "--pairs", 1, "--lesson", "Mind the almanac.", "--json")
    [line] = cli("notebook", "measure", *words).json
    assert (line["passes_with"], line["passes_without"]) == (1, 0)
    assert all("Be brief." in prompt for prompt in server.script.prompts)
