"""Jobs with several labels a row, or none; and files that are piped or already have answers."""

import io
import json
import sys

import pytest
from fakes import Script, unpack

TOPICS = {"parking": "is there parking for my car", "wifi": "the wifi is down", "spa": "book the spa"}
SEVERAL = [
    *((f"{text} {end}", label) for label, text in TOPICS.items() for end in ("today", "again", "please")),
    (f"{TOPICS['parking']} and {TOPICS['wifi']}", "parking; wifi"),
    ("two nights from Monday", ""),
    ("three nights from Friday", ""),
    (f"{TOPICS['spa']} and {TOPICS['parking']}", "spa;Parking"),
]
SINGLE = SEVERAL[:9]


@pytest.fixture
def learn(cli, home):
    (home / "reflexion.toml").write_text('model = "ollama:mock"')

    def run(rows):
        (home / "rows.csv").write_text(as_csv(rows))
        return cli("learn", "rows.csv", "--job", "j", "--max-seconds", 0, "--json").json[0]

    return run


@pytest.fixture
def ask(cli):
    return lambda *words: cli("ask", "--job", "j", "--json", *words).json[-1]


def as_csv(rows):
    return "text,topics\n" + "".join(f"{text},{answer}\n" for text, answer in rows)


def test_a_request_gets_every_label_that_applies_or_none(learn, ask, home):
    assert learn(SEVERAL).items() >= {"shape": "labels", "examples": len(SEVERAL)}.items()
    assert "| spa; parking |" in (home / "notebook.md").read_text()
    assert set(ask("the wifi is down, so book the spa")["answer"].split("; ")) == {"spa", "wifi"}
    assert ask("four nights from Sunday")["answer"] == ""


@pytest.mark.parametrize(
    ("answers", "shape"),
    [
        (["yes; urgent", "no"] * 3, "label"),
        (["a; b", "b; c", "c; a", "a; b; c"], "labels"),
        (["I came; I saw", "We left; it rained", "So long", "Hello there"], "text"),
    ],
)
def test_a_semicolon_parts_labels_only_if_they_combine_freely(learn, answers, shape):
    assert learn([(f"request {n}", answer) for n, answer in enumerate(answers)])["shape"] == shape


def test_the_model_may_give_only_known_labels(learn, ask, server, home):
    learn(SEVERAL)
    (home / "jobs/j.toml").write_text((home / "jobs/j.toml").read_text() + "ask_model_below = 1\n")
    for reply, read in [("Spa, wifi.", "spa; wifi"), ("(none)", ""), ("spa; gym", None)]:
        server.script = Script(reply)
        answer = ask("something else", "--max-trials", 1)
        assert (answer["answer"] if answer["source"] == "model" else None) == read


def test_a_correction_can_give_several_labels(learn, ask, cli):
    learn(SEVERAL)
    assert "'gym' is a new label" in cli("correct", "--job", "j", "--input", "gym and spa", "gym;SPA").err
    assert ask("gym and spa")["answer"] == "gym; spa"


@pytest.mark.parametrize("none", ["", "(none)"])
def test_none_of_these_can_be_taught(learn, ask, cli, none):
    learn(SINGLE)
    assert cli("correct", "--job", "j", "--input", "who won the football match", none).status == 0
    assert ask("who won the football match today")["answer"] == ""


def test_an_empty_pipe_is_no_correction(learn, cli, monkeypatch):
    learn(SINGLE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n")))
    assert "nothing was piped" in cli("correct", "--job", "j", "--input", "hello").err


def test_a_language_without_spaces_needs_no_embedding_model(learn, ask):
    learn([("今天天气怎么样", "w"), ("明天会下雨吗", "w"), ("设置一个闹钟", "a"), ("取消我的闹钟", "a")])
    assert ask("取消一个闹钟")["answer"] == "a"


def test_a_large_job_answers_from_each_requests_neighbours(learn, ask, monkeypatch):
    monkeypatch.setattr("reflexion_tui.jobs.shapes.classifier._MOST_IN_A_HEAD", 4)
    learn(SINGLE)
    assert [ask(text)["answer"] for text in TOPICS.values()] == list(TOPICS)


def test_a_file_that_has_answers_gets_its_score(learn, ask, home):
    learn(SEVERAL)
    rows = [
        (TOPICS["spa"], "spa"),
        (TOPICS["wifi"], "wifi; spa"),
        ("four nights from Sunday", ""),
        SEVERAL[0],
    ]
    (home / "test.csv").write_text(as_csv(rows))
    score = ask("--from", "test.csv")["score"]
    assert score.items() >= {"rows": 3, "right": 2, "f1": 0.8, "known": 1}.items()
    (home / "test.csv").write_text(as_csv([(TOPICS["spa"], "")]))
    assert ask("--from", "test.csv")["score"] is None


@pytest.mark.parametrize(
    ("piped", "start"),
    [
        (b"text\nbook the spa\n", "text,topics,confidence,doubtful\nbook the spa,spa,"),
        ("id\ttext\n1\tbook the spa\n".encode("utf-16"), "id\ttext\ttopics\t"),
        (b'{"text": "book the spa"}\n', '{"text": "book the spa", "topics": "spa"'),
        (b'[{"text": "book the spa"}]', '{"text": "book the spa", "topics": "spa"'),
    ],
)
def test_rows_go_from_a_pipe_to_a_pipe(learn, cli, monkeypatch, piped, start):
    learn(SINGLE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    assert cli("ask", "--job", "j", "--from", "-").out.startswith(start)


def test_a_bad_pipe_is_named_as_such(learn, cli, monkeypatch):
    learn(SINGLE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"other\nhello\n")))
    done = cli("ask", "--job", "j", "--from", "-", "--to", "out.csv")
    assert done.status == 2 and "standard input" in done.err and "piped.csv" not in done.err


def test_long_texts_stay_out_of_the_notebook_and_the_report_compares_words(cli, server, home):
    diff = "".join(f"+ line {n} of the change\n" for n in range(150))
    rows = [{"diff": f"file{n}.py\n{diff}", "message": f"Extend the module called mod{n}"} for n in range(40)]
    (home / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "long rows" in cli("learn", "rows.jsonl", "--job", "j", "--input", "diff").out
    assert 6 <= (home / "notebook.md").read_text().count("Extend the") < 12
    server.script = Script(lambda prompt: "Extend the module" if "Extend" in prompt else "Some change")
    *methods, summary = cli("jobs", "report", "j", "--model", "ollama:mock", "--limit", 2, "--json").json
    f1 = {each["method"]: each["f1"] for each in methods}
    assert f1["empty"] == 0 < f1["job"] < 1 and "your own" in summary["conclusions"][0]


def test_stored_jobs_of_several_labels_and_of_values_open_whole(cli, home):
    unpack("jobs-3", home)
    for job, request, answer in [
        ("topics", "the spa has no wifi", "spa; wifi"),
        ("topics", "thank you and goodbye", ""),
        ("days", "21 June 1984", "1984-06-21"),
    ]:
        assert cli("ask", "--job", job, request, "--json").json[-1]["answer"] == answer
    shapes = {job["name"]: (job["shape"], job["examples"]) for job in cli("jobs", "list", "--json").json}
    assert shapes == {"topics": ("labels", 11), "days": ("value", 4)}
