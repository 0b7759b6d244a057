"""`compare --replay`."""

import asyncio
import contextlib
import dataclasses

import pytest
from fakes import HANG, ScriptedModel, fault, halted

from reflexion_tui.core.errors import PassingFault
from reflexion_tui.core.model import Chunk, Message, Request
from reflexion_tui.runtime.replay import ReplayingModel, shared_replies

COMPARE = ("compare", "tasks.toml", "--model", "ollama:mock", "--strategy", "auto", "--max-tokens", 300)
REQUEST = Request((Message("user", "?"),), max_tokens=50)


def arms(result):
    return [line for line in result.json if line["event"] == "arm"]


def test_a_second_comparison_sends_nothing_and_finds_the_same(cli, server, tmp_path, monkeypatch):
    plain, first = cli(*COMPARE, "--json"), cli(*COMPARE, "--json", "--replay")
    sent = len(server.script.prompts)
    (other := tmp_path / "other").mkdir()
    monkeypatch.setenv("REFLEXION_WORKSPACE", str(other))
    second = cli(*COMPARE, "--json", "--replay")
    assert len(server.script.prompts) == sent
    assert arms(first) == arms(second)
    assert arms(second) == [arm | {"seconds_per_solved": None, "replayed": True} for arm in arms(plain)]
    assert {line.get("seconds") for line in second.json} == {None}


def test_reports_say_so_and_give_no_seconds(cli, server, home):
    assert "stored replies were reused" in cli(*COMPARE, "--replay", "--export", "report.html").out
    assert "stored replies were reused" in (home / "report.html").read_text()
    assert {row["seconds"] for row in cli("runs", "export", "--json").json} == {None}


def test_another_digest_or_no_flag_asks_the_model(cli, server):
    cli(*COMPARE, "--replay")
    once = len(server.script.prompts)
    server.models[0]["digest"] = "def456"
    cli(*COMPARE, "--replay")
    assert len(server.script.prompts) == 2 * once
    cli(*COMPARE)
    assert len(server.script.prompts) > 3 * once  # the arms' first trials are each sent


@pytest.mark.parametrize(
    ("flags", "cause"), [(("--max-seconds", 9), "takes no time"), (("--model", "openai:mock"), "no digest")]
)
def test_what_cannot_be_replayed_is_refused(cli, server, flags, cause):
    result = cli(*COMPARE, "--replay", "--url", server.url, *flags)
    assert result.status == 2 and cause in result.err and not server.script.prompts


@pytest.fixture
def replaying():
    with shared_replies() as replies:
        yield lambda *script: ReplayingModel(ScriptedModel(*script), replies)


async def reply(model, request=REQUEST, chunks=None):
    text = ""
    async with contextlib.aclosing(model.stream(request)) as stream:
        async for item in stream:
            text += item.text if isinstance(item, Chunk) else ""
            if chunks and len(text) >= 4 * chunks:
                break
    return text


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"seed": 7}, True),
        ({"likely": "a guess"}, True),
        ({"max_tokens": 20}, True),
        ({"max_tokens": 2}, False),
        ({"temperature": 0.5}, False),
        ({"prefill": "So"}, False),
        ({"stop": ("\n",)}, False),
        ({"messages": (Message("user", "!"),)}, False),
    ],
)
async def test_only_what_could_change_a_reply_makes_a_request_new(replaying, change, is_same):
    model = replaying("the first", "the second")
    await reply(model)
    assert (await reply(model, dataclasses.replace(REQUEST, **change)) == "the first") == is_same


async def test_a_changed_profile_makes_a_request_new(replaying):
    model = replaying("the first", "the second")
    await reply(model)
    model.info.sampling = (("top_k", 5),)
    assert await reply(model) == "the second"


async def test_sampled_replies_differ_by_seed(replaying):
    model = replaying("one", "two", "three")
    requests = [dataclasses.replace(REQUEST, temperature=1, seed=seed) for seed in (1, 2, 1)]
    assert [await reply(model, request) for request in requests] == ["one", "two", "one"]


async def test_the_start_of_a_reply_serves_only_a_reader_that_stops_there(replaying):
    model = replaying("abcdefghijkl", "the second")
    assert await reply(model, chunks=2) == await reply(model, chunks=2) == "abcdefgh"
    with pytest.raises(PassingFault, match="only the start"):
        await reply(model)
    assert await reply(model) == "the second"


async def test_a_failed_or_cancelled_reply_is_not_kept(replaying):
    model = replaying(fault("lost", passing=True), HANG, "whole")
    with halted("lost"):
        await reply(model)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(reply(model), 0.01)
    assert await reply(model) == "whole"
