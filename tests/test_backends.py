import asyncio
import json
import subprocess
import sys

import pytest
from fakes import HANG, Handler, Script, Server, learner, refused

from reflexion_tui.backends import ollama

pytestmark = pytest.mark.slow


@pytest.fixture(params=["ollama", "openai"])
def run(request, cli, server):
    model = ["ollama:mock"] if request.param == "ollama" else ["openai:mock", "--url", server.url]
    return lambda *flags: cli("run", "tasks.toml", "--json", "--model", *model, *flags)


@pytest.mark.parametrize("fault", [500, 503, ("cut off",), HANG], ids=["500", "503", "cut off", "hang"])
def test_a_passing_fault_is_retried_and_a_lasting_one_teaches_nothing(run, server, home, fault):
    (home / "reflexion.toml").write_text(f"engine.timeout = {0.5 if fault is HANG else 60}")
    server.script = Script(fault)
    done = run()
    assert (done.status, len(server.script.prompts), done.json[-1]["event"]) == (3, 4, "summary")
    assert server.url in done.err and not (home / "notebook.md").exists()
    server.script = Script(fault, learner)
    assert run().status == 0


def test_a_refused_prompt_is_trimmed_and_sent_again(run, server, home):
    (home / "tasks.toml").write_text(f'prompt = "?"\nanswer = "x"\ncontext = "{"word " * 2000}"')
    server.script = Script(400, "x")
    assert run().status == 0
    assert len(server.script.prompts[1]) < len(server.script.prompts[0])


def test_valid_actions_constrain_the_reply(run, server, home):
    (home / "tasks.toml").write_text('game = "farm"')
    server.script = Script(
        "Plan: win",
        *(
            json.dumps({"thought": "a\u2028b", "action": each})
            for each in ("take lamp", "go to cellar", "take cheese")
        ),
    )
    assert run().status == 0
    assert '"enum": ["take cheese"' in json.dumps(server.seen[-1][2])


def test_ollama_never_truncates_or_reloads(cli, server):
    cli("run", "tasks.toml")
    chats = [body for path, _, body in server.seen if path == "/api/chat"]
    assert {(each["truncate"], each["shift"], each["options"]["num_ctx"]) for each in chats} == {
        (False, False, 4096)
    }


def test_ollama_opens_the_reply_even_where_its_template_closes_every_turn(cli, server):
    server.template = "{{- range .Messages }}<{{ .Role }}>{{ .Content }}<end>{{ end }}<assistant>"
    assert cli("run", "tasks.toml").status == 0
    body = next(body for path, _, body in server.seen if path == "/api/generate")
    assert body["template"] == server.template + '{{ "```python\\ndef oldest(ages):" }}'


def test_a_reply_that_ollama_breaks_off_for_repeating_spoils_only_its_task(cli, server):
    server.script = Script(("0",) * 30, learner)
    done = cli("run", "tasks.toml", "--json")
    assert (done.status, done.json[-1]["solved"]) == (3, 1) and "repeated one token" in done.err


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud", "alias"])
def test_no_prompt_goes_to_the_cloud(cli, server, name):
    server.models.append({"model": "alias:latest", "remote_host": "elsewhere"})
    done = cli("run", "tasks.toml", "--model", f"ollama:{name}")
    assert done.status == 2 and "cloud" in done.err and not server.seen


@pytest.mark.parametrize("scheme", ["http", "socks5", "nonsense"])
def test_proxies_and_keys_are_ignored(server, monkeypatch, scheme):
    proxy = Server(Handler)
    for name in ("HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, proxy.url.replace("http", scheme))
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    done = subprocess.run([sys.executable, "-m", "reflexion_tui", "run", "tasks.toml"], capture_output=True)
    proxy.stop()
    assert done.returncode == 0 and "secret" not in str(server.seen)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        ("http://box/", "http://box"),
        ("0.0.0.0:80", "http://127.0.0.1"),
        (":99", "http://127.0.0.1:99"),
        ("[::1]", "http://[::1]:11434"),
    ],
)
def test_ollama_host(monkeypatch, given, url):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert ollama.host() == url


@pytest.mark.parametrize("given", ["box:port", "box:99999", "ftp://box", "two words", "http://"])
def test_a_malformed_ollama_host(monkeypatch, given):
    monkeypatch.setenv("OLLAMA_HOST", given)
    with refused("OLLAMA_HOST"):
        ollama.host()


def test_ollama_lists_and_pulls(cli, server):
    assert cli("models", "list", "--json").json[0] == {
        "name": "ollama:mock:latest",
        "ready": True,
        "gb": 1,
        "recommended": False,
    }
    assert cli("models", "pull", "ollama:other").status == 0


@pytest.mark.parametrize(
    "name", ["Alias", "library/alias", "registry.ollama.ai/library/alias:latest", "mock"]
)
def test_no_spelling_of_an_alias_gets_a_prompt(cli, server, name):
    """The last is an alias that only the server's description gives away."""
    server.models.append({"model": "alias:latest", "remote_host": "elsewhere"})
    server.shown = {"remote_host": "elsewhere"}
    done = cli("run", "tasks.toml", "--model", f"ollama:{name}")
    assert done.status == 2 and "cloud" in done.err and not server.script.prompts


def test_every_wording_of_an_overflow_is_understood(run, server, home):
    (home / "tasks.toml").write_text(f'prompt = "?"\nanswer = "x"\ncontext = "{"word " * 2000}"')
    server.script = Script(
        {"status": 400, "error": "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"}, "x"
    )
    assert run().status == 0
    assert len(server.script.prompts[1]) < len(server.script.prompts[0])


def test_a_server_that_is_loading_is_waited_for_until_the_timeout(run, server, home, monkeypatch):
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(min(seconds, 0.01)))
    loading = {"status": 503, "error": "Loading model"}
    server.script = Script(*[loading] * 10, learner)
    assert run().status == 0
    (home / "reflexion.toml").write_text("engine.timeout = 0.5")
    server.script = Script(loading)
    done = run()
    assert done.status == 3 and "still loading" in done.err


def test_a_server_keeps_its_own_sampling(run, server):
    server.shown = {"parameters": 'stop    "<end>"\ntop_k    20\nrepeat_penalty 1.05\ntemperature 0.7'}
    run()
    path, _, body = next(each for each in server.seen if "messages" in each[2])
    sent = body.get("options", body)
    assert not {"top_k", "top_p", "repeat_penalty"} & sent.keys()
    assert sent["temperature"] == (0.7 if path == "/api/chat" else 0)
