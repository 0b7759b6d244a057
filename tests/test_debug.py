import re

import httpx
import pytest

RUN = ("run", "tasks.toml", "--model", "ollama:mock")


def broken(*_, **__):
    raise RuntimeError("a bug")


def test_each_request_is_timed_only_when_asked(cli, server, home):
    cli(*RUN, "--no-learn")
    log = home / ".reflexion/debug.log"
    assert not log.exists()
    assert str(log) in cli(*RUN, "--debug").err
    timed = re.findall(
        r"request: (\w+), trial (\d), (\w+): 50 prompt tokens.* all after [\d.]+ s", log.read_text()
    )
    assert timed[:3] == [("oldest", "1", "actor"), ("oldest", "1", "reflector"), ("oldest", "2", "actor")]


@pytest.mark.parametrize("place", [0, 1, 2])
def test_an_internal_error_is_one_line_that_names_the_flag(cli, home, monkeypatch, place):
    monkeypatch.setattr("sqlite3.connect", broken)
    done = cli(*(words := ["runs", "list"]))
    assert (
        (done.status, done.err.count("\n")) == (3, 1) and "RuntimeError" in done.err and "--debug" in done.err
    )
    cli(*words[:place], "--debug", *words[place:])
    assert "in broken" in (home / ".reflexion/debug.log").read_text()


def test_an_internal_error_in_a_task_is_logged_too(cli, server, home, monkeypatch):
    def broken_for_prompts(client, request, **options):
        return (broken if request.url.path == "/api/chat" else send)(client, request, **options)

    send = httpx.AsyncClient.send
    monkeypatch.setattr(httpx.AsyncClient, "send", broken_for_prompts)
    done = cli(*RUN, "--debug")
    assert done.status == 3 and "--debug logs its traceback" in done.err
    assert "in broken\n" in (home / ".reflexion/debug.log").read_text()


async def test_the_app_hands_a_crash_to_the_command(launch, monkeypatch, capsys):
    with pytest.raises(RuntimeError):
        async with launch() as ui:
            monkeypatch.setattr(ui.app.main, "action_pause", lambda: broken())
            await ui.pilot.press("space")
    assert isinstance(ui.app.crash, RuntimeError) and "Traceback" not in "".join(capsys.readouterr())
