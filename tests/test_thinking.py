"""Thinking as a setting, and reasoning kept apart from answers."""

import json
import re

import pytest
import tomli_w
from fakes import RULE, Script, ScriptedModel, code, learner
from hypothesis import given
from hypothesis import strategies as st

from reflexion_tui.agent.reply import Reply
from reflexion_tui.backends.embedded.template import ChatTemplate
from reflexion_tui.core.model import Chunk, Markers

RIGHT = code("def oldest(ages):\n    return max(ages, default=-1)")
# Those of real models. The last three mark a thought only at the very start of a reply.
MARKERS = [
    ("<think>\n", "\n</think>\n\n"),
    ("<|channel>thought\n", "\n<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("◁think▷", "◁/think▷"),
    *((f"<{name}>", f"</{name}>") for name in ("thinking", "thought", "reasoning")),
]
MUSING = "Hmm, the function must MUSE about the empty list, "


class Thinker(ScriptedModel):
    """Reasons without end when it is asked to think."""

    def __init__(self, *replies):
        super().__init__(*replies)
        self.info.can_think = self.info.prefills = True

    async def stream(self, request):
        if request.thinking:
            self.requests.append(request)
            for _ in range(request.max_tokens):
                yield Chunk("MUSE ", thinking=True)
        else:
            async for item in super().stream(request):
                yield item


@pytest.mark.parametrize(
    ("given", "actor", "reflector"),
    [
        ("Off", 0, 0),
        ("on", 3072, 3072),
        (True, 3072, 3072),
        ("200", 200, 200),
        (0, 0, 0),
        ({"Actor": 64}, 64, 0),
    ],
)
async def test_thinking_is_off_on_or_a_budget_for_each_role(runtime, given, actor, reflector):
    settings = runtime.settings.overridden({"thinking": given}, "the test").overridden({}, "the test")
    assert (settings.thinking_tokens("actor"), settings.thinking_tokens("reflector")) == (actor, reflector)


@pytest.mark.parametrize("given", ["hard", -5, 1.5, {"acter": "on"}, {"actor": "much"}])
def test_any_other_setting_is_refused(cli, home, given):
    (home / "reflexion.toml").write_text(tomli_w.dumps({"thinking": given}))
    done = cli("run", "tasks.toml")
    assert done.status == 2 and re.search(
        "thinking: .*(not off, on or a number|did you mean 'actor')", done.err
    )


async def test_by_default_the_reply_is_opened_and_nothing_is_thought(play):
    await play(model := Thinker(learner), limit=1)
    assert all(each.prefill and not each.thinking and each.temperature == 0 for each in model.requests[:2])


async def test_a_thought_is_closed_at_its_budget_and_the_answer_asked_for(play, runtime):
    model = Thinker(learner)
    run = await play(model, limit=1, thinking={"actor": 20}, strategy="reflexion")
    thought, answer, rule = model.requests[:3]
    assert (thought.prefill, thought.stop, thought.temperature) == ("", (), 0.6)
    assert answer.thought.split() == ["MUSE"] * 20 and answer.prefill and answer.stop and not answer.thinking
    assert not rule.thinking and rule.thought is None
    assert [each.status for each in run.verdict] == ["fail", "pass"]
    assert run.summary.tokens == sum(each.prompt_tokens + each.reply_tokens for each in run.reply)
    assert "MUSE" in run.reply[0].thinking and "MUSE" not in runtime.notebook.path.read_text()


async def test_reasoning_is_neither_tested_nor_saved_however_it_is_marked(play, home):
    def musing(opening, closing):
        return ScriptedModel(lambda prompt: f"{opening}{MUSING}{RIGHT}{closing}{learner(prompt)}")

    notebook = home / "notebook.md"
    for markers in MARKERS:
        run = await play(model := musing(*markers), limit=1, strategy="reflexion")
        assert [each.status for each in run.verdict] == ["fail", "pass"], markers
        assert RULE in notebook.read_text() and "MUSE" not in notebook.read_text() + "".join(model.prompts), (
            markers
        )
        notebook.write_text("")  # a fresh start


async def test_one_stray_thought_does_not_cost_every_later_reply_its_opening(play):
    model = Thinker(lambda prompt: f"<think>Hmm.</think>{learner(prompt)}", learner)
    await play(model, limit=1, strategy="reflexion")
    assert [bool(each.prefill) for each in model.requests[:3]] == [True, False, True]


@pytest.fixture(params=["ollama", "openai"])
def run(request, cli, server):
    server.capabilities = ["completion", "thinking"]
    model = ["ollama:mock"] if request.param == "ollama" else ["openai:mock", "--url", server.url]
    return lambda *flags: cli("run", "tasks.toml", "--json", "--limit", 1, "--model", *model, *flags)


def switches(server):
    bodies = [body for _, _, body in server.seen if "messages" in body]
    return [
        body["think"] if "think" in body else body["chat_template_kwargs"]["enable_thinking"]
        for body in bodies
    ]


def test_a_server_is_told_whether_to_think(run, server):
    server.script = Script({"thinking": MUSING, "text": RIGHT}, RIGHT)
    assert run("--thinking", "on").status == run().status == 0
    assert switches(server) == [True, False]


def test_gpt_oss_is_given_a_level_and_room_since_it_cannot_stop_thinking(cli, server):
    server.capabilities, server.shown = ["thinking"], {"model_info": {"general.architecture": "gptoss"}}
    server.script = Script({"thinking": MUSING, "text": RIGHT})
    for how in ("off", "on"):
        assert cli("run", "tasks.toml", "--limit", 1, "--thinking", how).status == 0
    assert switches(server) == ["low", "medium"] and server.seen[1][2]["options"]["num_predict"] > 1000


@pytest.mark.parametrize(
    "error", ["Unknown argument: chat_template_kwargs", "chat_template is not supported for this tokenizer"]
)
def test_a_server_that_refuses_the_switch_is_asked_without_it(cli, server, error):
    server.script = Script({"status": 400, "error": error}, learner)
    assert cli("run", "tasks.toml", "--model", "openai:mock", "--url", server.url).status == 0
    assert sum("chat_template_kwargs" in body for _, _, body in server.seen) == 1


def test_a_server_whose_thought_is_cut_off_is_asked_for_the_answer(run, server):
    server.script = Script({"thinking": MUSING, "cut_short": True}, RIGHT)
    done = run("--thinking", "50")
    assert [line["status"] for line in done.json if line["event"] == "verdict"] == ["pass"]
    assert switches(server) == [True, False] and MUSING.strip() in server.script.prompts[1]


def test_a_thought_that_never_ends_is_an_error_and_teaches_nothing(run, server, home):
    server.script = Script({"thinking": MUSING, "cut_short": True})
    done = run()
    assert done.status == 3 and "gave no answer" in done.err and not (home / "notebook.md").exists()
    assert "fail" not in [line.get("status") for line in done.json]


def test_a_rule_that_is_cut_short_is_discarded(run, server, home):
    def muses_when_it_reflects(prompt):
        reply = learner(prompt)
        return (
            {"text": "The function must MUSE on 3 empty lists. Or", "cut_short": True}
            if reply == RULE
            else reply
        )

    server.script = Script(muses_when_it_reflects)
    assert "MUSE" not in json.dumps(
        [line for line in run("--strategy", "reflexion").json if line["event"] == "lesson"]
    )
    assert len(server.script.prompts) > 2 and not any("MUSE" in prompt for prompt in server.script.prompts)


def test_a_thought_that_the_template_opened_is_given_room_to_close(cli, server):
    server.script = Script({"text": MUSING, "cut_short": True}, f"{MUSING}</think>{RIGHT}")
    done = cli("run", "tasks.toml", "--json", "--limit", 1, "--model", "openai:mock", "--url", server.url)
    assert [line["status"] for line in done.json if line["event"] == "verdict"] == ["pass"]
    assert [body["max_tokens"] > 1000 for _, _, body in server.seen] == [False, True]


@given(st.sampled_from(MARKERS), st.integers(1, 9), st.integers(0, 300))
def test_what_streams_is_what_the_reply_ends_as(markers, size, repeats):
    raw = f"{markers[0]}{'a STOP <b> ' * repeats}.{markers[1]}The answer. STOP more"
    reply, shown = Reply("", ["STOP"]), []
    for start in range(0, len(raw), size):
        shown += reply.add(Chunk(raw[start : start + size]))
    shown += reply.end()
    assert (reply.thinking.strip(), reply.text) == ("a STOP <b> " * repeats + ".", "The answer. ")
    assert "".join(each.text for each in shown if each.thinking) == reply.thinking
    assert "".join(each.text for each in shown if not each.thinking).startswith(reply.text)


@pytest.mark.parametrize("text", ["<", "[", "[T", 'split("</think>")', "<a><reasoning>x</reasoning></a>"])
async def test_an_answer_that_only_resembles_a_thought_is_whole(play, text):
    [reply] = (await play(ScriptedModel(text), 'prompt = "?"\nanswer = "x"', max_trials=1)).reply
    assert (reply.thinking, reply.text) == ("", text)


@pytest.mark.parametrize(
    ("prefill", "stop", "written", "text"),
    [
        ("def f():\n    return", "\n", " 1\nprint(f())", "def f():\n    return 1"),
        ("```python\n", "\n```", "```\nmore", "```python"),
    ],
)
def test_a_stop_within_the_prefill_ends_nothing(prefill, stop, written, text):
    reply = Reply(prefill, [stop])
    reply.add(Chunk(written))
    reply.end()
    assert reply.text == text


@pytest.mark.parametrize(
    ("prefill", "written", "is_kept"),
    [
        ("```python\ndef", " f():\n    return 1\n```\nOr:\n```python\ndef g(): ...", True),
        ("It must.\n\nAdd these lines:\n```python\n", "def f(): ...", True),
        ("```python\ndef", "```python\ndef f(): ...", False),
        ("```python\ndef", "Here it is:\n```python\ndef f(): ...", False),
    ],
)
def test_a_prefill_is_dropped_only_where_the_reply_ignores_it(prefill, written, is_kept):
    reply = Reply(prefill, [])
    reply.add(Chunk(written))
    reply.end()
    assert reply.text == prefill * is_kept + written


def test_the_text_that_is_scanned_grows_in_proportion_to_the_reply(monkeypatch):
    scanned, split = [], Reply._split
    monkeypatch.setattr(Reply, "_split", lambda self: scanned.append(len(self._raw)) or split(self))

    def work(length):
        scanned.clear()
        reply = Reply("", ["\n```"])
        for _ in range(length // 5):
            reply.add(Chunk("word "))
        return sum(scanned)

    assert work(200_000) < 2.2 * work(100_000)


def template(answer="{{ turn.content }}", prompt=""):
    """A template that writes an answer in this way, and ends its prompt in that."""
    return ChatTemplate(
        "{% for turn in messages %}<{{ turn.role }}>"
        f"{{% if turn.role == 'assistant' %}}{answer}{{% else %}}{{{{ turn.content }}}}{{% endif %}}<end>"
        f"{{% endfor %}}{{% if add_generation_prompt %}}<assistant>{prompt}{{% endif %}}"
    )


SHOWN = "{% if turn.thinking %}<a>{{ turn.thinking }}</a>{% endif %}{{ turn.content }}"
TURNS, ASKED = [{"role": "user", "content": "?"}], "<user>?<end><assistant>"


@pytest.mark.parametrize(
    ("chat", "for_answer", "after_thought"),
    [
        (template(SHOWN, "{% if not enable_thinking %}<a></a>{% endif %}"), "<a></a>", "<a>T</a>"),
        (template(SHOWN, "<a>"), "<a></a>", "<a>T</a>"),
        (template(prompt="<think>"), "<think>\n</think>\n\n", "<think>T\n</think>\n\n"),
        (
            template(prompt="{% if not enable_thinking %}<|channel>thought\n<channel|>{% endif %}"),
            "<|channel>thought\n<channel|>",
            "<|channel>thought\nT\n<channel|>",
        ),
        (
            template(
                "{% if turn.thinking %}<notes>{{ turn.thinking }}<end>{% endif %}<final>{{ turn.content }}"
            ),
            "<final>",
            "<notes>T<end><final>",
        ),
    ],
    ids=["a switch", "always opened", "opened, and never shown", "Gemma 4's way", "channels"],
)
def test_the_template_shows_how_to_think_and_how_not_to(chat, for_answer, after_thought):
    assert chat.can_think
    assert (chat.for_answer(TURNS), chat.after_thought(TURNS, "T")) == (
        ASKED + for_answer,
        ASKED + after_thought,
    )


def test_a_place_for_reasoning_is_opened_only_for_a_thought():
    chat = template(SHOWN)
    assert (chat.can_think, chat.markers) == (True, Markers("<a>", "</a>"))
    assert (chat.for_answer(TURNS), chat.for_thought(TURNS)) == (ASKED, ASKED + "<a>")
    assert not template().can_think


@pytest.mark.parametrize(
    ("chat", "for_answer", "for_thought"),
    [
        (template(SHOWN, "{% if thinking_budget == 0 %}<a>none</a>{% endif %}"), "<a>none</a>", "<a>"),
        (template(SHOWN, "{% if not thinking %}<a></a>{% endif %}"), "<a></a>", "<a>"),
        (template(SHOWN, "{% if effort != 'high' %}<a></a>{% endif %}"), "<a></a>", "<a>"),
        (template("{{ turn.content.split('</think>')[-1] }}"), "", "<think>\n"),
        (template("{{ turn.thinking }}[FINAL]{{ turn.content }}", "Steps:"), "Steps:[FINAL]", "Steps:"),
    ],
    ids=["a budget", "another switch", "an unknown switch", "only stripped", "opened in words"],
)
def test_other_ways_of_thinking_are_understood(chat, for_answer, for_thought):
    assert chat.can_think
    assert (chat.for_answer(TURNS), chat.for_thought(TURNS)) == (ASKED + for_answer, ASKED + for_thought)


def test_a_default_system_prompt_that_asks_for_reasoning_joins_ours_for_a_thought():
    chat = ChatTemplate(
        "{% if messages[0].role != 'system' %}(Muse between [THINK] and [/THINK].){% endif %}"
        "{% for turn in messages %}({{ turn.content }}){% endfor %}"
        "{% if add_generation_prompt %}({% endif %}"
    )
    turns = [{"role": "system", "content": "Be brief."}, *TURNS]
    assert chat.for_answer(turns) == "(Be brief.)(?)("
    assert chat.for_thought(turns) == "(Muse between [THINK] and [/THINK].\n\nBe brief.)(?)([THINK]"


def test_a_template_with_a_switch_gets_only_our_system_prompt():
    chat = ChatTemplate(
        "{{ 'on' if enable_thinking else 'off' }}"
        "{% if messages[0].role != 'system' %}(Muse after [THINK].){% endif %}"
        "{% for turn in messages %}({{ turn.content }}){% endfor %}"
    )
    assert chat.for_thought([{"role": "system", "content": "Be brief."}, *TURNS]) == "on(Be brief.)(?)[THINK]"


def test_a_thought_and_an_answer_may_open_with_the_same_last_tag():
    shown = "<o>think<s>{{ turn.thinking }}<c><o>reply<s>{{ turn.content }}"
    chat = template(shown, "<o>{{ 'think' if thinking else 'reply' }}<s>")
    assert (chat.for_answer(TURNS), chat.for_thought(TURNS)) == (ASKED + "<o>reply<s>", ASKED + "<o>think<s>")


def test_a_header_is_left_out_where_the_template_allows():
    chat = ChatTemplate(
        "{% if '/system_override' not in messages[0].content %}HEADER{% endif %}"
        "{% for turn in messages %}[{{ turn.content | replace('/system_override', '') }}]{% endfor %}"
    )
    assert chat.for_answer([{"role": "system", "content": "Be brief."}, *TURNS]) == "[Be brief.][?]"
