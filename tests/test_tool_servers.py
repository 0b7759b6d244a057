"""Tools of MCP servers: reads run at once, and any other call is held."""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time

import pytest
from fakes import Script, code
from toolboxes import board, task

RUN = ("run", "tasks.toml", "--model", "ollama:mock", "--trust")
pytestmark = pytest.mark.slow


@pytest.fixture
def posts(home):
    (home / "tasks.toml").write_text(task(["mcp:board"]))
    return board(home)


def test_starting_a_server_needs_consent(cli, server, posts):
    done = cli(*RUN[:-1])
    assert done.status == 2 and "board.py" in done.err and "--trust" in done.err


def test_a_call_is_held_and_sent_once(cli, server, home, posts):
    with (home / "reflexion.toml").open("a") as file:
        file.write('env = { TOKEN = "secret-word" }\n')
    server.script = Script(code('post(txt="x")'), code('post(f" {len(list_posts())} é\\n")'))
    shown = cli(*RUN)
    assert "held until it is accepted" in shown.out and posts() == []
    assert "secret-word" not in cli("runs", "list", "--json").out
    for _ in range(2):
        assert cli("runs", "apply", "--trust").status == 0
        assert posts() == [" 0 é\n"]


def test_a_servers_tool_may_be_named_shell(cli, server, home, posts):
    source = (home / "board.py").read_text()
    (home / "board.py").write_text(source.replace("def post(text: str)", "def shell(text: str, folder: str)"))
    server.script = Script(code('shell("ls", "docs")'))
    assert cli(*RUN, "--apply").status == 0 and posts() == ["ls"]


def test_a_call_in_doubt_is_never_sent_again(cli, server, posts):
    server.script = Script(code('post("die")\npost("next")'))
    assert cli(*RUN, "--apply").status == 3
    assert "was not sent again" in cli("runs", "apply", "--trust").err
    assert posts() == ["die", "next"]


@pytest.mark.parametrize("agreed", [False, True])
def test_a_held_calls_result_needs_a_yes_and_then_nothing_is_retried(
    cli, server, home, posts, monkeypatch, agreed
):
    monkeypatch.setattr("reflexion_tui.cli.apply.confirm", lambda _: agreed)
    (home / "tasks.toml").write_text(task(["mcp:board"], "false"))
    server.script = Script(code("""post(f"see {post('first')}")"""))
    events = cli(*RUN, "--json", "--strategy", "retry", "--max-trials", "2").json
    assert [each["trials"] for each in events if each["event"] == "task_finished"] == [1 if agreed else 2]
    assert posts() == ["first"] * agreed
    assert ('post(text="see 1")' in [each["step"]["action"] for each in events if "step" in each]) == agreed


@pytest.mark.parametrize(
    ("how", "cause"), [("hang", "took more than"), ("flood", "more than 1024 KB"), ("die", "failed")]
)
def test_a_server_that_breaks_is_an_error(cli, server, home, posts, how, cause):
    with (home / "reflexion.toml").open("a") as file:
        file.write(f"[sandbox]\ntool_seconds = {2 if how == 'hang' else 30}\n")
    server.script = Script(code(f"misbehave({how!r})"))
    done = cli(*RUN)
    assert done.status == 3 and "the tool misbehave" in done.err and cause in done.err
    assert not (home / "notebook.md").exists()


def test_over_http(cli, server, home, posts):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (home / "reflexion.toml").write_text(f'[mcp.board]\nurl = "http://127.0.0.1:{port}/mcp"\n')
    assert "cannot use the MCP server board" in cli(*RUN).err
    with subprocess.Popen([sys.executable, "board.py", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            server.script = Script(code('post("hello")'))
            assert cli(*RUN, "--apply").status == 0
        finally:
            process.kill()
    assert posts() == ["hello"]


def real(home, name, *words, reads=()):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    (home / "reflexion.toml").write_text(
        f"[mcp.it]\ncommand = {json.dumps([name, *words])}\nreads = {json.dumps(reads)}\n"
    )
    (home / "tasks.toml").write_text(task(["mcp:it"]))


@pytest.mark.real
def test_the_real_git_server(cli, server, home):
    def git(*words):
        return subprocess.run(
            ["git", "-C", "repo", *words], check=True, capture_output=True, text=True
        ).stdout

    real(home, "mcp-server-git")
    (home / "repo").mkdir()
    git("init")
    git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "Start")
    (home / "repo/new.txt").write_text("new")
    server.script = Script(
        code(
            'if "new.txt" in git_status("repo"):\n'
            '    git_add("repo", ["new.txt"])\n    git_commit("repo", "Add it")'
        )
    )
    assert cli(*RUN).status == 0 and git("status", "--short") == "?? new.txt\n"
    assert cli("runs", "apply", "--trust").status == 0
    assert git("log", "--format=%s").splitlines() == ["Add it", "Start"]


@pytest.mark.real
def test_the_real_sqlite_server(cli, server, home):
    real(home, "mcp-server-sqlite", "--db-path", "shop.db", reads=["read_query", "list_tables"])
    database = sqlite3.connect(home / "shop.db", isolation_level=None)
    database.executescript("CREATE TABLE stock (item); INSERT INTO stock VALUES ('tea')")
    server.script = Script(
        code(
            """if "tea" in read_query("SELECT * FROM stock"):\n"""
            """    write_query("INSERT INTO stock VALUES ('milk')")"""
        )
    )
    assert cli(*RUN).status == 0 and len(database.execute("SELECT * FROM stock").fetchall()) == 1
    assert cli("runs", "apply", "--trust").status == 0
    assert database.execute("SELECT * FROM stock").fetchall() == [("tea",), ("milk",)]
    database.close()
