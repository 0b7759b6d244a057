import csv
import io
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib import metadata

import pytest
from fakes import EXAMPLES, HANG, RULE, Script, code, learner

from reflexion_tui import api
from reflexion_tui.cli.main import main

RUN = ("run", "tasks.toml", "--model", "ollama:mock")
HOSTILE = "=1+1 <script>[/INST] xs[i] == ['a=b'] \x1b[2J|"


def test_json_events_and_exit_status(cli, server):
    assert cli(*RUN, "--max-trials", 1).status == 1
    done = cli(*RUN, "--json")
    by_kind = {line["event"]: line for line in done.json}
    assert by_kind["verdict"].keys() >= {"task", "trial", "status", "score", "feedback"}
    assert by_kind["task_finished"].keys() >= {"task", "solved", "trials", "tokens", "seconds", "signal"}
    assert done.json[-1].items() >= {"event": "summary", "tasks": 2, "solved": 2, "tokens": 240}.items()
    assert done.status == 0


def test_the_first_run_uses_what_is_there_and_saves_the_choice(cli, server, home):
    server.models.append({"model": "huge:latest", "size": 2 * 10**9, "remote_host": "elsewhere"})
    (home / "reflexion.toml").write_text("# mine\n[lessons]\nmax_count = 2\n")
    assert cli().status == 0
    assert (
        home / "reflexion.toml"
    ).read_text() == 'model = "ollama:mock:latest"\n# mine\n[lessons]\nmax_count = 2\n'


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (("run", "absent.toml"), 2, "absent.toml does not exist"),
        (("run",), 2, "name the tasks"),
        (("rnu",), 2, "did you mean 'run'"),
        (("run", "tasks.toml"), 2, "no model is ready"),
        ((*RUN, "--max-trials", "0"), 2, "above 0"),
        ((*RUN, "--max-seconds", "nan"), 2, "max_seconds"),
        ((*RUN, "--strategy", "retyr"), 2, "did you mean 'retry'"),
        ((*RUN, "--notebook", "."), 2, "cannot read"),
        (RUN, 3, "ollama serve"),
        (("run", "tasks.toml", "--model", "absent.gguf"), 2, "does not exist"),
        (("run", "tasks.toml", "--model", "smollm2-360m"), 2, "reflexion models pull smollm2-360m"),
        (("run", "tasks.toml", "--model", "tasks.toml"), 2, "not a GGUF"),
        (("run", "tasks.toml", "--model", "openai:x"), 2, "--url"),
        (("runs", "show", "9" * 30), 2, "no run"),
        (("notebook", "remove", "abcdef"), 2, "no lessons match"),
    ],
)
def test_bad_input_is_one_line(cli, words, status, said):
    done = cli(*words)
    assert (done.status, done.out, done.err.count("\n")) == (status, "", 1)
    assert said in done.err


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("max_trails = 2", "reflexion.toml: unknown key 'max_trails'; did you mean 'max_trials'"),
        ("format = 2", "newer reflexion"),
        ('[sandbox]\npython = "bin/python"', "--trust"),
        ('url = "http://localhost:1@example.invalid"', "--trust"),
        ('notebook = "../profile.sh"', "--trust"),
    ],
)
def test_settings_are_checked_and_do_nothing_unasked(cli, home, settings, said):
    (home / "reflexion.toml").write_text(settings)
    done = cli("notebook", "list")
    assert done.status == 2 and said in done.err


def test_curating_from_a_script(cli, home):
    assert cli("init").status == 0
    starter = (home / "notebook.md").read_bytes()
    first = cli("notebook", "add", "One.", "--tag", "t", "--json").json[0]["id"]
    steps = [
        ("add", "Two. (pinned)"),
        ("mute", first[:5]),
        ("move", "one", "--task", "x"),
        ("edit", first, "Uno."),
        ("add", "Three."),
        ("merge", "Three.", "Two."),
    ]
    assert [cli("notebook", *step).status for step in steps] == [0] * len(steps)
    listed = [
        [each[key] for key in ("text", "scope", "pinned", "muted")]
        for each in cli("notebook", "list", "--json").json
    ]
    assert listed == [["Three.", "Everywhere", True, False], ["Uno.", "Task: x", False, True]]
    assert len(cli("notebook", "list", "--search", "UNO", "--json").json) == 1
    for _ in range(len(steps) + 1):
        cli("notebook", "undo")
    assert (home / "notebook.md").read_bytes() == starter


def test_a_lesson_leads_to_its_failure_and_survives_the_store(cli, server, home):
    cli(*RUN)
    assert "after oldest failed trial 1" in cli("notebook", "show", RULE).out
    shutil.rmtree(home / ".reflexion")
    assert [each["text"] for each in cli("notebook", "list", "--json").json] == [RULE]


def test_a_repository_needs_no_task_file(cli, server, home):
    repo = shutil.copytree(EXAMPLES / "almanac", home / "almanac")
    server.script = Script(code("def is_leap(year):\n    return year in (2000, 2024)"))
    done = cli("run", "--repo", repo, "--test", f"{sys.executable} -m pytest -q", "fix is_leap")
    assert done.status == 0 and "+    return year in" in done.out
    assert "2024" not in (repo / "almanac.py").read_text()
    assert cli("runs", "apply").status == 0 and "2024" in (repo / "almanac.py").read_text()


@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_an_interrupted_run_resumes_without_redoing_work(cli, server, ending, status):
    server.script = Script(learner, learner, learner, HANG, learner)
    with subprocess.Popen(
        [sys.executable, "-m", "reflexion_tui", *RUN], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while len(server.script.prompts) < 4 and process.poll() is None:
            time.sleep(0.02)
        time.sleep(0.1)
        process.send_signal(ending)
        assert (process.wait(), b"Traceback" in process.stderr.read()) == (status, False)
    assert "unfinished" in cli("runs", "list").out
    assert cli("runs", "resume", "--json").json[-1]["solved"] == 2
    assert len(server.script.prompts) == 5


def test_a_comparison_is_paired_at_equal_tokens_and_leaves_the_notebook_alone(cli, server, home):
    (home / "others.toml").write_text((home / "tasks.toml").read_text().replace('id = "', 'id = "other-'))
    done = cli(
        "compare",
        *RUN[1:],
        "--strategy",
        "auto,feedback",
        "--max-trials",
        2,
        "--seeds",
        2,
        "--transfer",
        "others.toml",
        "--json",
    )
    arms = {(each["arm"], each["transfer"]): each for each in done.json if each["event"] == "arm"}
    assert [each["solved"] for each in arms.values()] == [2, 0, 0, 2, 0, 0]
    assert arms["auto", False]["won"] == ["oldest", "youngest"]
    assert "no clear difference" in arms["auto", False]["sentence"], "two tasks prove nothing"
    decisions = [each for each in done.json if each["event"] == "decision"]
    assert [(each["arm"], each["outcome"], each["transfer"]) for each in decisions] == [
        ("auto", "unclear", False),
        ("auto", "unclear", True),
    ]
    assert all(f"without one ({each['rival']})" in each["sentence"] for each in decisions)
    retries = [
        each
        for each in done.json
        if each["event"] == "task_finished" and each["arm"] == "retry" and not each["transfer"]
    ]
    assert {(each["trials"], each["tokens"]) for each in retries} == {(3, arms["auto", False]["budget"])}
    assert done.json[-1]["event"] == "summary" and not (home / "notebook.md").exists()


def test_a_comparisons_tables_fit_80_columns_with_no_number_cut(cli, server, home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    (home / (name := f"{'a-long-name-' * 5}.md")).touch()
    said = cli("compare", *RUN[1:], "--notebooks", name, "--max-trials", 8).out
    assert max(map(len, said.split("\n"))) <= 80 and "…" not in said
    assert re.search(r"2/2 +34%–100% +\d+ +[\d.]+ +[·▁-█]{11}", said)
    assert re.search(r"trial 1 +2 +3 +4 +5 +6 +7 +8 *\n.* 1( +2){7}", said)


def test_a_comparison_resumes_after_its_server_is_lost(cli, server):
    server.script = Script(learner, learner, learner, learner, 500, 500, 500, 500, learner)
    stopped = cli("compare", *RUN[1:], "--strategy", "auto")
    assert stopped.status == 3 and "runs resume 1" in stopped.err
    resumed = cli("runs", "resume", "--json")
    assert {each["arm"] for each in resumed.json if each["event"] == "task_finished"} == {"retry"}
    assert "2/2" in cli("runs", "show").out


def test_arms_can_be_notebooks_and_memory_sizes(cli, server, home):
    (home / "good.md").write_text(f"## Tag: census\n- {RULE}\n")
    (home / "empty.md").touch()
    lines = cli(
        "compare", *RUN[1:], "--notebooks", "good.md,empty.md", "--memory", "1", "--max-trials", 1, "--json"
    ).json
    solved = {each["arm"]: each["solved"] for each in lines if each["event"] == "arm"}
    assert solved == {"auto, good.md, memory 1": 2, "auto, empty.md, memory 1": 0, "retry": 0}


def test_an_arm_is_paired_with_the_best_retry(cli, server):
    right = code("def oldest(ages): return max(ages, default=-1)")
    server.script = Script(lambda prompt: right if temperatures()[-1] == 1.1 else learner(prompt))

    def temperatures():
        return [body["options"]["temperature"] for path, _, body in server.seen if path == "/api/chat"]

    words = ("--strategy", "feedback", "--limit", 1, "--max-trials", 2, "--max-tokens", 200, "--json")
    done = cli("compare", *RUN[1:], "--retry-temperatures", "0.5, .8 1.10,1.1,1.4", *words)
    arms = {each["arm"]: each for each in done.json if each["event"] == "arm"}
    assert list(arms) == ["feedback", "retry at 0.5", "retry at 0.8", "retry at 1.1", "retry at 1.4"]
    assert (arms["feedback"]["baseline"], arms["feedback"]["lost"]) == ("retry at 1.1", ["oldest"])
    assert set(temperatures()) == {0, 0.5, 0.8, 1.1, 1.4}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--retry-temperatures", "0,8"), "above 0 and at most 2"),
        (("--retry-temperatures", "nan"), "not 'nan'"),
        (("--memory", "11"), "from 1 to 10"),
        (("--models", "ollama:mock,absent.gguf"), "absent.gguf"),
        (("--models", "a/m.gguf,b/m.gguf"), "one name"),
    ],
)
def test_a_bad_arm_is_refused_before_anything_runs(cli, server, words, said):
    done = cli("compare", *RUN[1:], *words)
    assert (done.status, server.script.prompts) == (2, []) and said in done.err


def test_text_stays_text_in_every_output(cli, server, home):
    (home / "tasks.toml").write_text(f"id = {json.dumps(HOSTILE)}\nprompt = '?'\nanswer = 'x'")
    server.script = Script("x", HOSTILE)
    outputs = [cli("compare", *RUN[1:], "--strategy", "auto").out, cli(*RUN).out, cli("runs", "show").out]
    exports = {
        name: cli("runs", "export", 1, "--format", name).out for name in ("csv", "html", "md", "jsonl")
    }
    assert all("xs[i]" in each for each in outputs) and "\x1b" not in "".join([*outputs, *exports.values()])
    assert "<script>" not in exports["html"] + exports["md"] and "&lt;script&gt;" in exports["html"]
    assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(exports["csv"])) for cell in row)


def test_doctor_names_the_fix(cli, server):
    server.script = Script("Hello.")
    assert cli("doctor", "--model", "ollama:mock").status == 0
    assert "reflexion models pull ollama:absent" in cli("doctor", "--model", "ollama:absent").out


def test_completion(cli):
    script = cli("completion", "bash").out
    assert "--max-trials" in script and "COMPGEN=_shtab_compgen_files" in script.replace("'", "")


@pytest.mark.parametrize("command", ["jobs", "notebook", "runs"])
def test_a_command_with_no_action_lists(cli, command):
    bare, listing = cli(command), cli(command, "list")
    assert (bare.status, bare.out, bare.err) == (0, listing.out, listing.err)


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"reflexion {metadata.version('reflexion-tui')}\n"


def test_the_app_starts_without_numpy():
    probe = "import sys, reflexion_tui.cli.app, reflexion_tui.tui.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_headless_commands_never_load_textual(server):
    probe = (
        "import sys; from reflexion_tui.cli.main import main; "
        f"sys.exit(main({list(RUN)}) or 'textual' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def test_the_python_api(server):
    server.script = Script("hi", "The answer must be in capitals.", "HI")
    result = api.solve("Greet.", lambda answer: (answer.isupper(), "Use capitals."), model="ollama:mock")
    lessons = ("The answer must be in capitals.",)
    assert result == api.Result(True, "HI", 2, 180, lessons, lessons, (), lessons)
    with pytest.raises(api.ReflexionError, match="ZeroDivisionError"):
        api.solve("Greet.", lambda answer: 1 / 0, model="ollama:mock")
