"""Jobs in the app. With no embedding model here, examples match by their words."""

import asyncio
import csv
import json
import re
import sqlite3
import threading

import pytest
from fakes import HANG, Unending, fault
from textual import events

from reflexion_tui.backends import embedding
from reflexion_tui.core.errors import Fault
from reflexion_tui.jobs import teaching
from reflexion_tui.memory.notebook.examples import examples_in

pytestmark = pytest.mark.slow

SMALL = (80, 24)
HOSTILE = "[/INST] xs[i] == ['a=b'] \x1b[2J"
ROWS = {
    "My card has not arrived": "arrival",
    "When will my new card arrive": "arrival",
    "I was charged a fee twice": "fees",
    "What is this extra fee": "fees",
    "I forgot my pin number": "pin",
    "How do I change my pin": "pin",
}
TABLE = "".join(f"| {text} | {label} |\n" for text, label in ROWS.items())


def examples(runtime):
    """Each one's values, and then its marks."""
    items = (placed.item for placed in examples_in(runtime.notebook.read()).placed)
    return [(*dict(item.cells).values(), *sorted(item.marks)) for item in items]


@pytest.fixture
def job(home):
    def define(name, keys):
        (home / "jobs").mkdir(exist_ok=True)
        (home / f"jobs/{name}.toml").write_text(keys)
        return name

    return define


@pytest.fixture
def tickets(job, home):
    (home / "notebook.md").write_text(
        f"## Tag: tickets\n\n<!-- examples -->\n| text | kind |\n|---|---|\n{TABLE}"
    )
    return job("tickets", 'inputs = "text"\noutputs = "kind"\nask_model_below = 0')


@pytest.fixture
def commits(job):
    return job("commits", 'instruction = "Write a commit message."')


async def test_a_job_from_a_file_is_asked_reviewed_and_reported_on(launch, runtime, home):
    async with launch("devices", size=SMALL) as ui:
        await ui.press("ctrl+n")
        await ui.choose("Teach a job")
        await ui.choose("An example", then="[request] message")
        assert "[answer ] team" in ui.text and "My laptop will not turn on" in ui.text
        await ui.press("enter")
        await ui.fill(then="embedding model minilm (24 MB)")
        await ui.press("n", then="Practice is over")
        await ui.until("by words alone")
        await ui.ask("The wifi drops in my room")
        assert "→ network" in ui.text and "The wifi drops every few minutes" in ui.text
        await ui.press("y", then="accepted as given ✓ 1 of 1")
        await ui.press("ctrl+f")
        await ui.choose("An example")
        await ui.fill(then="Wrote 10 rows to inbox-answered.csv")
        await ui.press("ctrl+r", then="10 to go")
        await ui.press("y", "y", then="2 accepted")
        await ui.press("escape", then="63 examples")
        await ui.press("ctrl+t", then="How the rows were answered")
        await ui.press("ctrl+s")
        await ui.fill("report.txt", then="must end in .html")
        await ui.fill("report.html", then=(home / "report.html").exists)
    assert ("The wifi drops in my room", "network") in examples(runtime)
    assert len(list(csv.DictReader((home / "inbox-answered.csv").open()))) == 10
    assert "Copying the nearest example" in (home / "report.html").read_text()


async def test_a_job_from_a_sentence_learns_from_an_edit_at_once(launch, runtime):
    async with launch("Added a header.", "export: add a footer", size=SMALL) as ui:
        await ui.press("ctrl+n")
        await ui.choose("Teach a job")
        await ui.choose("No file")
        await ui.fill("no/good", "Write a commit message.", then="cannot name a job")
        await ui.fill("commits", then="Ask commits")
        ui.app.post_message(events.Paste("+ header()\n+ rows()"))
        await ui.until("+ rows()")
        await ui.press("ctrl+j", *"+end", "enter", then="Added a header.")
        await ui.press("e")
        await ui.fill("export: add a header", then="✓ corrected")
        assert examples(runtime) == [("+ header()\n+ rows()\n+end", "export: add a header", "corrected")]
        await ui.ask("+ footer()", then="The model was shown")
        assert "export: add a header (corrected)" in ui.text
        await ui.press("v", then="To the actor")
    assert "export: add a header" in runtime.models.loaded["scripted"].prompts[-1]


async def test_rejecting_a_label_offers_the_others(launch, runtime, tickets):
    async with launch(job=tickets, size=SMALL) as ui:
        await ui.ask("A fee for my pin number")
        await ui.press("x", then="Not pin. Which is right?")
        await ui.choose("fees", then="✓ corrected")
        await ui.ask("Close my account")
        await ui.press("x")
        await ui.choose("A new label")
        await ui.fill("closing", then="accepted as given ✗✗ 0 of 2")
    assert examples(runtime)[-2:] == [
        ("A fee for my pin number", "fees", "corrected"),
        ("Close my account", "closing", "corrected"),
    ]
    assert not runtime.models.loaded["scripted"].prompts


async def test_rejecting_text_brings_another_try_and_never_the_same(launch, runtime, commits):
    async with launch("One.", "One.", "Two.", job=commits) as ui:
        await ui.ask("+ x")
        await ui.press("x")
        await ui.choose("try again", then="→ Two.")
        await ui.until("y accepts")
        await ui.press("x")
        await ui.choose("try again", then="only repeats")
        await ui.press("x")
        await ui.choose("Leave it", then="✗ rejected")
    first, *later = runtime.models.loaded["scripted"].requests
    assert not first.temperature and all(request.temperature for request in later)
    assert len({request.seed for request in later}) == len(later) and not examples(runtime)


async def test_a_request_comes_back_when_it_is_stopped_or_fails(launch, runtime, commits):
    async with launch(fault("the server is gone"), job=commits) as ui:
        await ui.ask("+ my long diff", then="the server is gone")
        assert ui.app.main.request.boxes[0].text == "+ my long diff"
        runtime.models.loaded["scripted"] = model = Unending("So far so good ")
        await ui.press("enter", then="So far so good")
        await ui.press(
            "escape", then=lambda: model.is_closed and ui.app.main.request.boxes[0].text == "+ my long diff"
        )


async def test_typing_ahead_is_never_taken_for_a_verdict(launch, runtime, commits):
    def type_ahead(_):
        ui.app.main.request.boxes[0].text = "m"
        return "Done."

    async with launch(type_ahead, job=commits) as ui:
        await ui.ask("+ x")
        await ui.press("y", then=lambda: "y" in ui.app.main.request.boxes[0].text)
    assert not examples(runtime)


async def test_several_inputs_and_a_faulty_query(launch, runtime, job, home):
    with sqlite3.connect(home / "shop.db") as shop:
        shop.executescript("CREATE TABLE items (name); INSERT INTO items VALUES ('pen');")
    shop.close()
    reports = job("reports", 'inputs = ["who", "question"]\ndatabase = "shop.db"')
    async with launch("SELECT name FROM items", job=reports) as ui:
        await ui.until("Ask reports: question")
        await ui.press(*"Kim", "enter", *"All?", "enter", then="y accepts")
        await ui.press("e")
        await ui.fill("SELECT price FROM items", then="no such column: price")
        await ui.fill("SELECT * FROM items", then="✓ corrected")
    assert examples(runtime) == [("Kim", "All?", "SELECT * FROM items", "corrected")]


async def test_the_review_has_the_doubtful_first_and_keeps_its_place(launch, runtime, tickets, home):
    (home / "new.csv").write_text("text\nI forgot my pin number again\nSomething else\nAn extra fee\n")
    (home / "wrong.csv").write_text("subject\nHello\n")
    async with launch(job=tickets, size=SMALL) as ui:
        await ui.press("ctrl+r", then="Nothing to review")
        await ui.press("escape", "ctrl+f")
        await ui.choose("wrong.csv", then="no column 'text'")
        await ui.press("ctrl+f")
        await ui.choose("new.csv")
        await ui.fill("new.csv", then="Add the answers to new.csv itself?")
        await ui.press("enter", "escape", "ctrl+f")
        await ui.choose("new.csv")
        await ui.fill(then="3 rows")
        await ui.press("ctrl+r", then="The nearest examples")
        assert "› Something else" in ui.text
        await ui.press("e")
        await ui.fill("other", then="2 to go")
        await ui.press("escape", "ctrl+r", then="2 to go")
        await ui.press("y", "y", then="2 accepted")
        assert "All reviewed" in ui.text
    assert ("Something else", "other", "corrected") in examples(runtime) and len(examples(runtime)) == 9
    assert (home / "new.csv").read_text().startswith("text\n")


async def test_a_row_in_the_review_keeps_its_answer_when_another_try_meets_a_fault(launch, job, home):
    notes = job("notes", 'instruction = "Write a note."\ninputs = "text"')
    (home / "new.csv").write_text("text\nHello\n")
    async with launch("One.", Fault("the server is busy"), job=notes) as ui:
        await ui.press("ctrl+f")
        await ui.choose("new.csv")
        await ui.fill(then="Wrote 1 row")
        await ui.press("ctrl+r", then="Hello → One.")
        await ui.press("x")
        await ui.choose("try again", then="the server is busy")
        assert ui.app.screen.query_one("#queue").key.outputs == ("One.",)


async def test_columns_are_picked_from_the_preview(launch, runtime, commits, home):
    (home / "log.csv").write_text("message,diff,author\nAdd x,+ x,kim\nDrop y,- y,lee\n")
    async with launch(job=commits, size=SMALL) as ui:
        await ui.press("ctrl+l")
        await ui.choose("log.csv", then="[request] message")
        await ui.press("space", "down", "down", "space", "enter", then="Mark a column as the request")
        await ui.press("up", "space", "enter", then="Download?")
        await ui.press("escape", then="diff → message")
    assert examples(runtime) == [("+ x", "Add x"), ("- y", "Drop y")]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ("id,text,label,notes\n1,A long one,x,\n", (["text"], ["label"])),
        ("question,sql\nWho?,SELECT name FROM people\n", (["question"], ["sql"])),
        ("text,label\nHello,\n", (["text"], ["label"])),
    ],
)
async def test_the_likely_columns_are_marked_and_queries_ask_for_a_database(launch, home, rows, columns):
    (home / "rows.csv").write_text(rows)
    async with launch() as ui:
        await ui.press("ctrl+n", "enter")
        await ui.choose("rows.csv", then="[request]")
        assert tuple(re.findall(rf"\[{role} ?\] (\w+)", ui.text) for role in ("request", "answer")) == columns
        if "sql" in rows or "id" in rows:
            await ui.press("enter", then="A name for the job")
            assert ("SQLite" in ui.text) == ("sql" in rows)


async def test_taking_rows_in_shows_progress_and_stops_while_keys_answer(
    launch, runtime, commits, home, monkeypatch
):
    (home / "log.csv").write_text("diff,message\n" + "".join(f"+ {n},Add {n}\n" for n in range(50)))
    go_on, read, table_rows = threading.Event(), [], teaching.table_rows

    def slowly(*arguments):
        for row in table_rows(*arguments):
            if len(read) == 7:
                go_on.wait(30)  # as work that never awaits would, it blocks its thread
            read.append(row)
            yield row

    monkeypatch.setattr(teaching, "table_rows", slowly)
    async with launch(job=commits) as ui:
        await ui.press("ctrl+l")
        await ui.choose("log.csv", then="[request] diff")
        await ui.press("enter", then="Download?")
        await ui.press("n", then="reading rows 7")
        await ui.press("escape", *"typed", then="typed")
        go_on.set()
        await runtime.compute(lambda: None)  # which waits its turn
    assert len(read) == 8 and not examples(runtime)


async def test_practice_is_stopped_and_the_job_answers_meanwhile(launch, runtime, home):
    async with launch(HANG, size=SMALL) as ui:
        await ui.press("ctrl+n", "enter")
        await ui.choose("An example", then="[request]")
        await ui.press("enter")
        await ui.fill(then="Download?")
        await ui.press("n", then=lambda: runtime.models.loaded["scripted"].prompts)
        await ui.ask("The second monitor keeps flickering")
        await ui.press("enter", "ctrl+t", then="the model is busy")
        await ui.press("escape", then="Practice has stopped")
    assert len(examples(runtime)) == 60


async def test_the_embedding_model_is_offered_and_a_failure_is_only_told(launch, tickets, monkeypatch):
    async def pull(progress):
        progress("weights", 1, 2)
        await failing.wait()
        raise fault("the hub is away")

    failing = asyncio.Event()
    monkeypatch.setattr(embedding, "pull", pull)
    async with launch(job=tickets, size=SMALL) as ui:
        await ui.until("by words alone")
        await ui.press("ctrl+g", then="Download?")
        await ui.press("enter", then="1/2 weights")
        failing.set()
        await ui.until("the hub is away")
        await ui.ask("A fee")


async def test_examples_are_curated_as_lessons_are(launch, runtime, tickets, home):
    async with launch(job=tickets, size=SMALL) as ui:
        await ui.until("6 examples")
        await ui.press("tab", "p", "down", "x", then="(muted)")
        assert examples(runtime)[-2:] == [
            ("I forgot my pin number", "pin", "muted"),
            ("How do I change my pin", "pin", "pinned"),
        ]
        await ui.press("down", "e")
        await ui.fill("What is this fee", "costs", then="What is this fee → costs (corrected)")
        await ui.press("d", then=lambda: len(examples(runtime)) == 5)
        await ui.press("u", "A")
        await ui.fill("Two\nlines", "fees", then="Two lines → fees")
        await ui.press("enter", then="An example under Tag: tickets")
        await ui.press("escape", "w", then="this key is for lessons")
        await ui.press("slash")
        await ui.fill("arrive", then="/arrive")
        assert "card arrive" in ui.text and "my pin" not in ui.text
        notebook = home / "notebook.md"
        notebook.write_text(notebook.read_text().replace("has not arrived", "never arrived"))
        await ui.until("My card never arrived")
        await ui.press("escape")
        await ui.ask("My card never arrived", then="this very request")
    assert ("What is this fee", "costs", "corrected") in examples(runtime)


async def test_a_faulty_example_is_named_and_a_jobs_text_stays_text(launch, commits, home):
    async with launch(HOSTILE, job=commits, size=(200, 50)) as ui:
        await ui.ask(json.dumps(HOSTILE))
        for keys in ((), ("x",), ("escape", "e"), ("enter",), ("tab", "enter")):
            await ui.press(*keys, then="[/INST] xs[i] == ['a=b']")
            assert "\x1b" not in ui.text
        await ui.press("escape")
        (home / "notebook.md").write_text(
            "## Tag: commits\n<!-- examples -->\n| a | b |\n|-|-|\n| 1 | 2 | 3 |\n"
        )
        await ui.until("more cells")


async def test_the_operator_says_what_a_blank_answer_means(launch, runtime, home, tickets):
    (home / "more.csv").write_text("text,kind\nWhere is my parcel,arrival\nNice weather today,\n")
    async with launch(job=tickets) as ui:
        await ui.press("ctrl+l")
        await ui.choose("more.csv", then="[request] text")
        await ui.press("enter")
        await ui.choose('It means "no"', then="embedding model")
        await ui.press("n")
        await ui.until(lambda: ("Nice weather today", "") in examples(runtime))


async def test_a_doubtful_answer_comes_with_its_reason(launch, job, tickets):
    job("tickets", 'inputs = "text"\noutputs = "kind"\nask_model_below = 1')
    async with launch("I cannot tell", job=tickets) as ui:
        await ui.ask("Why is there a fee")
        assert "doubtful (" in ui.text and "It is the examples' guess" in ui.text
