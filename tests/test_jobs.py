"""Jobs from the command line and from Python. With no embedding model here, examples match by their words."""

import csv
import io
import itertools
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from fakes import Script, ScriptedModel

from reflexion_tui import api
from reflexion_tui.backends import embedding

TICKETS = """text,category
My card has not arrived,arrival
When will my new card arrive,arrival
Still waiting for the card to arrive,arrival
I was charged a fee twice,fees
Why is there a fee on my payment,fees
What is this extra fee,fees
I forgot my pin number,pin
How do I change my pin,pin
"""
MODEL = ("--model", "ollama:mock")
STORE_ONLY = ("--max-seconds", 0)


@pytest.fixture
def tickets(cli, server, home):
    (home / "reflexion.toml").write_text('model = "ollama:mock"')
    (home / "tickets.csv").write_text(TICKETS)
    assert cli("learn", "tickets.csv", "--job", "tickets", *STORE_ONLY).status == 0
    server.script = Script('{"answer": "pin"}')
    return lambda *words: cli("ask", "--job", "tickets", *words)


def read_csv(path):
    return list(csv.DictReader(Path(path).open(newline="")))


def last_request(server):
    return server.seen[-1][2]


def test_rows_become_a_job_and_a_table_in_the_notebook(tickets, home):
    assert (
        home / "jobs/tickets.toml"
    ).read_text() == 'format = 1\ninputs = ["text"]\noutputs = ["category"]\n'
    assert (
        (home / "notebook.md")
        .read_text()
        .startswith(
            "## Tag: tickets\n\n<!-- examples -->\n| text | category |\n"
            "|---|---|\n| My card has not arrived | arrival |\n"
        )
    )


def test_a_clear_request_needs_no_model(tickets, server):
    done = tickets("Has my card arrived yet?")
    assert (done.status, done.out, server.script.prompts) == (
        0,
        "arrival\n",
        [],
    ) and "words alone" in done.err


def test_a_doubtful_request_goes_to_the_model_with_examples_as_earlier_turns(tickets, server):
    answer = tickets("Something else entirely", "--json").json[0]
    assert (answer["answer"], answer["source"], answer["doubtful"]) == ("pin", "model", True)
    *_, nearest, its_answer, request = (turn["content"] for turn in last_request(server)["messages"])
    assert (
        answer["examples"][0] == {"text": nearest, "category": its_answer}
        and request == "Something else entirely"
    )
    assert last_request(server)["format"]["properties"]["answer"]["enum"] == ["arrival", "fees", "pin"]


def test_only_a_known_label_comes_out(tickets, server):
    server.script = Script("weather")
    assert tickets("Something else entirely").out.strip() in ("arrival", "fees", "pin")
    assert len(server.script.prompts) == 4


def test_a_request_can_be_piped(tickets, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO("What is this extra FEE\r\n".encode("utf-16")))
    )
    assert tickets().out == "fees\n"


def test_a_correction_outranks_older_examples_and_can_be_undone(tickets, cli, home):
    before = (home / "notebook.md").read_text()
    assert tickets("Has my replacement card arrived?").out == "arrival\n"
    assert "new label" in cli("correct", "--job", "tickets", "replacement").err
    assert tickets("My replacement card has not arrived").out == "replacement\n"
    assert (
        "new label" not in cli("correct", "--job", "tickets", "--input", "What is this extra fee", "PIN").err
    )
    assert (home / "notebook.md").read_text().count("extra fee") == 1 and tickets(
        "What is this extra fee"
    ).out == "pin\n"
    assert [cli("notebook", "undo").status for _ in range(2)] == [0, 0]
    assert (home / "notebook.md").read_text() == before


def test_the_operators_lesson_brings_in_the_model(tickets, cli, server):
    cli("notebook", "add", "A card that arrived by drone is pin.", "--tag", "tickets")
    assert tickets("My card arrived by drone").out == "pin\n"
    assert "Important: A card that arrived by drone is pin." in server.script.prompts[0]


def test_examples_are_curated_as_lessons_are(tickets, cli, server, home):
    ids = [each["id"] for each in cli("notebook", "list", "--examples", "--json").json]
    steps = [("mute", ids[0]), ("pin", ids[1]), ("remove", ids[2]), ("edit", ids[3], "pin")]
    assert [cli("notebook", *step).status for step in steps] == [0] * 4
    assert (
        "| ~~My card has not arrived~~ | arrival |\n| When will my new card arrive (pinned) | arrival |\n"
        "| I was charged a fee twice (corrected) | pin |\n"
    ) in (home / "notebook.md").read_text()
    shown = [each["text"] for each in tickets("Something else", "--json").json[0]["examples"]]
    assert "When will my new card arrive" in shown and "My card has not arrived" not in shown


def test_learning_again_adds_and_leaves_the_operators_answers(tickets, cli, home):
    cli("correct", "--job", "tickets", "--input", "I forgot my pin number", "fees")
    (home / "more.tsv").write_text(
        "Week 2\n\nLabel\tMessage\nPIN\tI forgot my pin number\nFees\tA "
        "new fee\n\tLater\narrival\tA new fee\nfees\tA new fee\n"
    )
    done = cli(
        "learn", "more.tsv", "--job", "tickets", "--input", "message", "--output", "label", *STORE_ONLY
    )
    assert (
        "9 examples in the notebook, 1 of them new" in done.out
        and "1 row with no request or no answer" in done.out
    )
    assert "line 7 says arrival" in done.out and "the notebook has another answer" in done.out
    assert "| A new fee | fees |" in (home / "notebook.md").read_text()
    assert tickets("I forgot my pin number").out == "fees\n"


@pytest.mark.parametrize(
    ("typed", "label"), [("FEES", "fees"), ("Fees.", "fees"), ("ｆｅｅｓ", "fees"), ("fees-", "fees-")]
)
def test_a_label_keeps_one_spelling(tickets, cli, home, typed, label):
    (home / "more.csv").write_text(f"text,category\nAn odd charge,{typed}\n")
    assert cli("learn", "more.csv", "--job", "tickets", *STORE_ONLY).status == 0
    assert f"| An odd charge | {label} |" in (home / "notebook.md").read_text()


def test_past_the_cap_a_rare_label_is_still_kept(cli, home):
    rows = "".join(f"message number {n},{'rare' if n == 777 else 'abc'[n % 3]}\n" for n in range(3000))
    (home / "many.csv").write_text(f"text,label\n{rows}")
    assert cli("learn", "many.csv", "--job", "many", *STORE_ONLY, "--json").json[0]["left_out"] == 2600
    text = (home / "notebook.md").read_text()
    assert text.count("| message") == 400 and "777 | rare" in text


def test_a_file_comes_back_whole_with_its_answers(tickets, home):
    (home / "new.csv").write_text('id,Text,note\n007,Has my card arrived?,=1+1\n2,,\n3,"Hm,\nwhat?",x\n')
    assert tickets("--from", "new.csv", "--to", "out.csv").status == 0
    rows = read_csv("out.csv")
    assert list(rows[0]) == ["id", "Text", "note", "category", "confidence", "doubtful"]
    assert [(row["id"], row["note"], row["category"], row["doubtful"]) for row in rows] == [
        ("007", "=1+1", "arrival", ""),
        ("2", "", "", ""),
        ("3", "x", "pin", "yes"),
    ]


@pytest.mark.parametrize(("cell", "column"), [("", "Category"), ("mine", "Category (2)")])
def test_an_empty_answer_column_is_filled_and_a_used_one_is_kept(tickets, home, cell, column):
    (home / "new.csv").write_text(f"Category,text\n{cell},Has my card arrived?\n")
    tickets("--from", "new.csv", "--to", "out.csv")
    assert read_csv("out.csv")[0].items() >= {"Category": cell, column: "arrival"}.items()


def test_the_input_is_never_overwritten_unasked(tickets, home):
    (home / "link.csv").symlink_to("tickets.csv")
    refused = tickets("--from", "tickets.csv", "--to", "link.csv")
    assert refused.status == 2 and (home / "tickets.csv").read_text() == TICKETS
    assert tickets("--from", "tickets.csv", "--to", "tickets.csv", "--overwrite").status == 0


def test_a_file_resumes_without_asking_again(tickets, server, home):
    (home / "new.csv").write_text("text\nalpha\nbeta\ngamma\n")
    server.script = Script('{"answer": "fees"}', 500, 500, 500, 500, '{"answer": "pin"}')
    assert tickets("--from", "new.csv", "--to", "out.csv").status == 3 and not (home / "out.csv").exists()
    assert tickets("--from", "new.csv", "--to", "out.csv").status == 0
    assert [row["category"] for row in read_csv("out.csv")] == ["fees", "pin", "pin"] and len(
        server.script.prompts
    ) == 7


def test_free_text_follows_a_correction_and_is_never_a_formula(cli, server, home):
    server.script = Script("Added a header.", "=cmd()")
    words = ("--job", "commits", *MODEL)
    assert cli("ask", *words, "--instruction", "Describe the diff.", "+a\n-b").out == "Added a header.\n"
    cli("correct", *words, "export: add a header row")
    (home / "diffs.jsonl").write_text('{"input": "+c"}\n')
    cli("ask", *words, "--from", "diffs.jsonl", "--to", "out.csv")
    assert server.script.prompts[1].endswith("+a\n-b\nexport: add a header row\n+c")
    assert read_csv("out.csv")[0]["answer"] == "'=cmd()"


def test_a_jobs_command_fails_an_answer_and_the_retry_hears_why(cli, server, home):
    (home / "jobs").mkdir()
    (home / "jobs/loud.toml").write_text(
        "command = \"grep -q '!' answer.txt || { echo 'It must shout.'; exit 1; }\""
    )
    server.script = Script("hello", "hello!", "hello")
    assert cli("ask", "--job", "loud", "Greet.", *MODEL).out == "hello!\n"
    assert "It must shout." in server.script.prompts[1]
    assert cli("ask", "--job", "loud", "Greet.", *MODEL).status == 1


def test_fields_are_copied_from_the_request(cli, server, home):
    names = ["Ada Lee", "Bo Kim", "Cy Oh", "Di Wu", "Ed Ng"]
    rows = "".join(
        f"Table for {n} under {name},{name},{n}\n{name} called,{name},\n"
        for name in names
        for n in range(2, 12)
    )
    (home / "rows.csv").write_text(f"text,name,people\n{rows}")
    cli("learn", "rows.csv", "--job", "b", "--input", "text", "--output", "name, people", *STORE_ONLY)
    assert json.loads(cli("ask", "--job", "b", "Table for 14 under Flo Ray").out) == {
        "name": "Flo Ray",
        "people": "14",
    }
    (home / "jobs/b.toml").write_text((home / "jobs/b.toml").read_text() + "ask_model_below = 1\n")
    server.script = Script('{"name": "Invented", "people": ""}', '{"name": "Gus", "people": ""}')
    assert json.loads(cli("ask", "--job", "b", "Gus, two", *MODEL).out) == {"name": "Gus", "people": ""}
    assert last_request(server)["format"]["properties"]["name"]["enum"] == [
        "",
        "Gus",
        "Gus,",
        "Gus, two",
        ",",
        ", two",
        "two",
    ]
    cli("correct", "--job", "b", "people: two")
    assert "| Gus, two (corrected) | Gus | two |" in (home / "notebook.md").read_text()


@pytest.fixture
def shop(cli, server, home):
    with sqlite3.connect(home / "shop.sqlite") as database:
        database.executescript(
            "CREATE TABLE sales (city, total); INSERT INTO sales VALUES "
            "('Oslo', 5), ('St. John''s', 7), ('Rome', 9);"
        )
    database.close()
    (home / "q.csv").write_text(
        "question,sql\ntotal sales in oslo,SELECT total FROM sales WHERE city = 'Oslo'\n"
        "cities above 6,SELECT city FROM sales WHERE total > 6\nbroken,SELECT x FROM nowhere\n"
    )
    assert (
        "no such table"
        in cli("learn", "q.csv", "--job", "shop", "--database", "shop.sqlite", *STORE_ONLY).out
    )
    return lambda question: cli("ask", "--job", "shop", question, *MODEL)


def test_a_query_takes_the_values_of_a_like_question(shop, server):
    assert shop("Total sales in St. John's").out == "SELECT total FROM sales WHERE city = 'St. John''s'\n"
    assert (
        shop("cities above 8").out == "SELECT city FROM sales WHERE total > 8\n" and not server.script.prompts
    )


def test_a_query_that_fails_or_finds_nothing_is_retried(shop, server):
    server.script = Script(
        "SELECT x FROM sales", "SELECT 1 WHERE 0", "Here:\n```sql\nSELECT count(*) FROM sales\n```"
    )
    assert shop("how many in Rome or Oslo").out == "SELECT count(*) FROM sales\n"
    assert "no such column: x" in server.script.prompts[1] and "found nothing" in server.script.prompts[2]


def test_a_retried_query_is_opened_for_the_model_and_ends_with_its_block(shop, monkeypatch):
    model = ScriptedModel("SELECT x FROM sales", "select count(*) from sales\n```\nOr use `SELECT 1`.")
    model.info.prefills = True

    async def open_model(*_):
        return model

    monkeypatch.setattr("reflexion_tui.runtime.models.open_model", open_model)
    assert shop("how many in Rome or Oslo").out == "select count(*) from sales\n"
    assert [(each.prefill, each.stop) for each in model.requests] == [("", ()), ("```sql\n", ("\n```",))]


def test_a_retry_does_not_wait_behind_the_rest_of_a_file(shop, cli, server, home):
    (home / "new.csv").write_text("question\n" + "".join(f"riddle {letter}\n" for letter in "abcdefgh"))
    server.script = Script(lambda prompt: "SELECT 1" if "It failed" in prompt else "SELECT x FROM sales")
    assert cli("ask", "--job", "shop", "--from", "new.csv", "--parallel", 2, *MODEL).status == 0
    awaiting_a_retry = itertools.accumulate(
        -1 if "It failed" in each else 1 for each in server.script.prompts
    )
    assert len(server.script.prompts) == 16 and max(awaiting_a_retry) <= 2


def test_a_damaged_embedding_model_is_named(tickets, monkeypatch, home):
    for name in (embedding._WEIGHTS, embedding._TOKENIZER):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("cut short")
    monkeypatch.setattr(embedding, "download_folder", lambda _: home)
    done = tickets("When will my card arrive")
    assert done.status == 3 and "cannot load minilm" in done.err


def test_an_answer_with_no_model_loads_nothing_for_other_work(tickets):
    others = ["textual", "rich", "shtab", "reflexion_tui.runtime.tool_job", "reflexion_tui.jobs.shapes.sql"]
    probe = (
        "import sys; from reflexion_tui.cli.main import main; "
        f"main(['ask', '--job', 'tickets', 'I forgot my pin number']); print(sys.modules.keys() & {others})"
    )
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True).stdout == b"pin\nset()\n"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales",
        "SELECT 1; DROP TABLE sales",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA user_version = 3",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n",
        "SELECT zeroblob(1000000000)",
    ],
)
def test_a_query_can_only_read_and_only_so_much(shop, server, home, monkeypatch, query):
    monkeypatch.setattr("reflexion_tui.jobs.shapes.database.QUERY_SECONDS", 0.2)
    before, server.script = (home / "shop.sqlite").read_bytes(), Script(query)
    done = shop("Rome or Oslo")
    assert done.status == 1 and "The query failed" in done.err
    assert (home / "shop.sqlite").read_bytes() == before and not (home / "other.db").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (
            ("learn", "tickets.csv", "--job", "new", "--input", "txt", "--output", "category"),
            "text, category",
        ),
        (("learn", "tickets.csv", "--job", "../up"), "cannot name a job"),
        (("learn", "tickets.csv", "--job", "new", "--database", "tickets.csv"), "SQLite"),
        (("learn", "--job", "new"), "--instruction"),
        (("ask", "--job", "tikets", "x"), "did you mean 'tickets'"),
        (("ask", "--job", "tickets", " "), "empty"),
        (("ask", "--job", "tickets", "--to", "out.csv"), "--from"),
        (("ask", "--job", "tickets", "--from", "tickets.csv", "--to", "out.pdf"), ".csv"),
        (("correct", "--job", "tickets", "x"), "--input"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tickets, cli, home, words, said):
    before = (home / "notebook.md").read_text()
    done = cli(*words)
    assert done.status == 2 and said in done.err
    assert (home / "notebook.md").read_text() == before and len(list((home / "jobs").iterdir())) == 1


def test_a_job_outlives_the_store_and_goes_with_its_examples(tickets, cli, home):
    shutil.rmtree(home / ".reflexion")
    assert tickets("Has my card arrived yet?").out == "arrival\n"
    assert "8 examples" in cli("jobs", "list").out and "How do I change my pin" in cli("jobs", "show").out
    assert cli("jobs", "remove", "tickets").status == 0
    assert cli("jobs", "list", "--json").json == [] and "|" not in (home / "notebook.md").read_text()


@pytest.mark.filterwarnings("ignore:Examples are being matched")
def test_an_agent_learns_asks_corrects_and_solves_with_one_model(server):
    server.script = Script('{"answer": "pin"}', "hi", "The answer must be in capitals.", "HI")
    with api.Agent(model="ollama:mock") as agent:
        rows = csv.DictReader(io.StringIO(TICKETS))
        assert agent.learn("t", rows, input="text", output="category", max_seconds=0) == api.Learned(
            "label", 8, (), ()
        )
        assert agent.ask("t", "Something else").answer == "pin"
        agent.correct("t", "Something else", "fees")
        assert agent.ask("t", {"text": "something else!"}).outputs == {"category": "fees"}
        result = agent.solve("Greet.", lambda answer: (answer.isupper(), "Use capitals."))
        assert (
            result.kept_lessons == result.used_lessons == result.lessons
            and result.solved
            and not result.failed_drafts
        )
        with pytest.raises(api.ReflexionError, match="no job"):
            agent.ask("absent", "?")
    assert [path for path, *_ in server.seen].count("/api/show") == 1
    with pytest.raises(api.ReflexionError, match="closed"):
        agent.ask("t", "?")
