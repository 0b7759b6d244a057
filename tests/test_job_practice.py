"""`learn` as the Reflexion loop over rows, and the report."""

import json
from dataclasses import replace

import pytest
from fakes import Script

from reflexion_tui.runtime.answering import Answerer

pytestmark = pytest.mark.slow


def parity(number):
    return sum(map(int, str(number))) % 2


RULE = "When the sum of the digits is even the answer is left."
# No words tell the sides apart, so the examples' guess is no better than chance.
ROWS = "text,side\n" + "".join(f"item {n},{['left', 'right'][parity(n)]}\n" for n in range(100, 160))
LEARN = ("learn", "rows.csv", "--job", "sides", "--model", "ollama:mock")


def model(heeds_the_rule):
    def reply(prompt):
        if prompt.startswith("You study"):
            return RULE
        number = int(prompt.rpartition("item ")[2][:3])
        knows = heeds_the_rule and RULE in prompt
        return json.dumps({"answer": "left" if knows and parity(number) == 0 else "right"})

    return reply


@pytest.fixture(autouse=True)
def rows(home):
    (home / "rows.csv").write_text(ROWS)


def test_a_rule_is_kept_if_other_rows_improve_and_no_row_sees_its_own_answer(cli, server, home):
    server.script = Script(model(heeds_the_rule=True))
    draft = next(line for line in cli(*LEARN, "--json").json if line["event"] == "draft")
    assert (draft["text"], draft["kept"], draft["lost"]) == (RULE, True, 0)
    assert (
        f"## Tag: sides\n\n- {RULE}\n  - Went wrong: left is confused with right"
        in (home / "notebook.md").read_text()
    )
    [lesson] = cli("notebook", "list", "--json").json
    assert lesson["pairs"] == draft["tested"] and draft["won"] >= 2
    asked = [prompt for prompt in server.script.prompts if not prompt.startswith("You study")]
    assert asked and all(prompt.count("item " + prompt.rpartition("item ")[2][:3]) == 1 for prompt in asked)


def test_a_rule_that_changes_nothing_is_dropped(cli, server, home):
    server.script = Script(model(heeds_the_rule=False))
    assert "Dropped a draft" in cli(*LEARN).out and RULE not in (home / "notebook.md").read_text()


@pytest.mark.parametrize(("skill", "asked"), [(parity, True), (lambda n: 1 - parity(n), False)])
def test_the_model_is_used_only_where_it_beats_the_guess(cli, server, home, skill, asked):
    def reply(prompt):
        return json.dumps({"answer": ["left", "right"][skill(int(prompt.rpartition("item ")[2][:3]))]})

    (home / "jobs").mkdir()
    (home / "jobs/sides.toml").write_text("# Mine.\n")
    server.script = Script(reply)
    assert (cli(*LEARN, "--json").json[-1]["ask_model_below"] > 0) == asked
    assert (cli("ask", *LEARN[2:], "item 501", "--json").json[0]["source"] == "model") == asked
    assert (home / "jobs/sides.toml").read_text().startswith("# Mine.\n")


@pytest.mark.parametrize(
    ("reply", "most"),
    [
        (lambda prompt: ["right", "left"][parity(prompt.rpartition("item ")[2][:3] or 0)], 6),
        (lambda prompt: "left", 30),
    ],
    ids=["always wrong", "as good as the guess"],
)
def test_practice_stops_once_the_model_plainly_gains_nothing(cli, server, reply, most):
    server.script = Script(reply)
    summary = cli(*LEARN, "--json").json[-1]
    assert 0 < summary["asked"] <= most < summary["rows"] and not summary["out_of_time"]
    assert len(server.script.prompts) <= summary["asked"] + 8


def test_practice_needs_no_model_where_the_guess_leaves_nothing_to_gain(cli, server, home):
    rows = "".join(f"a {side} turn at {n},{side}\n" for n in range(20) for side in ("left", "right"))
    (home / "rows.csv").write_text(f"text,side\n{rows}")
    server.script = Script("left")
    assert cli(*LEARN, "--json").json[-1]["ask_model_below"] == 0 and not server.script.prompts


def test_practice_resumes_without_asking_again(cli, server):
    working = model(heeds_the_rule=False)
    server.script = Script(*[working] * 5, 500, 500, 500, 500, working)
    assert cli(*LEARN).status == 3 and cli(*LEARN).status == 0
    assert not set(server.script.prompts[:5]) & set(server.script.prompts[9:])


def test_practice_ends_with_its_time(cli, server):
    server.script = Script(model(heeds_the_rule=True))
    summary = cli(*LEARN, "--max-seconds", "0.001", "--json").json[-1]
    assert (summary["out_of_time"], summary["asked"], summary["ask_model_below"]) == (True, 0, None)


def test_the_report_is_on_rows_that_learning_never_saw(cli, server, home):
    server.script = Script(model(heeds_the_rule=True))
    cli(*LEARN)
    seen, server.script = "".join(server.script.prompts), Script(model(heeds_the_rule=True))
    *methods, summary = cli("jobs", "report", *LEARN[3:], "--json", "--export", "report.html").json
    asked = {"item " + prompt.rpartition("item ")[2][:3] for prompt in server.script.prompts}
    assert len(asked) == summary["rows"] > 5 and not any(row in seen for row in asked)
    right = {each["method"]: each["right"] for each in methods}
    assert list(right) == ["empty", "copy", "guess", "examples", "lessons", "job"]
    assert right["lessons"] == summary["rows"] > right["examples"] == right["empty"]
    assert summary["recommendation"] in (home / "report.html").read_text()
    assert "Right as examples are added" in cli("jobs", "report", *LEARN[3:]).out


def test_a_report_takes_other_rows_and_keeps_their_text_as_text(cli, server, home):
    server.script = Script('{"answer": "right"}')
    cli(*LEARN, "--max-seconds", 0)
    (home / "other.csv").write_text("text,side\n<script>[/INST],left\nitem 100,left\n")
    done = cli("jobs", "report", *LEARN[3:], "--from", "other.csv", "--export", "report.html")
    assert "Passed over 1 row" in done.err and "<script>[/INST]" in done.out
    assert "&lt;script&gt;" in (home / "report.html").read_text()


def test_a_row_that_the_server_failed_on_is_no_point_of_the_learning_curve(cli, server, home, monkeypatch):
    notes = "".join(f"note {number},A reply to note number {number}\n" for number in range(20))
    (home / "notes.csv").write_text(f"text,reply\n{notes}")
    (home / "other.csv").write_text("text,reply\nnote one,Fine\nnote two,Fine\n")
    cli("learn", "notes.csv", "--job", "notes", "--shape", "text", "--max-seconds", 0)
    by_model = Answerer.by_model

    async def failing_on_one(self, shape, inputs, advice):
        answer = await by_model(self, shape, inputs, advice)
        return replace(answer, problem="no reply", is_error=True) if inputs == ("note two",) else answer

    monkeypatch.setattr(Answerer, "by_model", failing_on_one)
    monkeypatch.setattr("reflexion_tui.runtime.grading._TOO_MANY_ERRORS", 99)
    server.script = Script("Fine")
    report = cli("jobs", "report", "notes", "--from", "other.csv", "--model", "ollama:mock", "--json")
    assert {(point["right"], point["rows"]) for point in report.json[-1]["curve"]} == {(1, 1)}
